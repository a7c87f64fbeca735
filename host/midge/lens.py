"""Lens distortion on the normalised image plane (x/z, y/z), one point at a time, for other Numba code too.

`lens` is `Camera.lens`: fx, fy, cx, cy, 1 if equidistant, then eight coefficients in OpenCV's order.
"""

import math

import numpy as np
from numpy.typing import NDArray

from midge.jit import kernel, step

Floats = NDArray[np.float64]

FX, FY, CX, CY, EQUIDISTANT, COEFFICIENTS = range(6)
_NEWTON_STEPS = 30
_SETTLED = 1e-10
_NUDGE = 1e-7


@step
def distort(lens: Floats, x: float, y: float) -> tuple[float, float]:
    c = COEFFICIENTS
    r2 = x * x + y * y
    if lens[EQUIDISTANT]:
        r = math.sqrt(r2)
        angle = math.atan(r)
        a2 = angle * angle
        bent = angle * (1 + a2 * (lens[c] + a2 * (lens[c + 1] + a2 * (lens[c + 2] + a2 * lens[c + 3]))))
        return (x * bent / r, y * bent / r) if r > 0 else (x, y)
    k1, k2, p1, p2, k3 = lens[c], lens[c + 1], lens[c + 2], lens[c + 3], lens[c + 4]
    k4, k5, k6 = lens[c + 5], lens[c + 6], lens[c + 7]
    radial = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))
    return (
        x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x),
        y * radial + 2 * p2 * x * y + p1 * (r2 + 2 * y * y),
    )


@step
def _nudged(lens: Floats, x: float, y: float, seen: tuple[float, float]) -> tuple[float, float, float, float]:
    """The distortion's Jacobian by columns, times _NUDGE."""
    right, below = distort(lens, x + _NUDGE, y), distort(lens, x, y + _NUDGE)
    return right[0] - seen[0], right[1] - seen[1], below[0] - seen[0], below[1] - seen[1]


@step
def undistort(lens: Floats, u: float, v: float) -> tuple[float, float]:
    """The ray of a pixel, by Newton's method; NaN where the model has folded back on itself."""
    goal_x, goal_y = (u - lens[CX]) / lens[FX], (v - lens[CY]) / lens[FY]
    x, y = goal_x, goal_y
    for _ in range(_NEWTON_STEPS):
        seen_x, seen_y = distort(lens, x, y)
        miss_x, miss_y = goal_x - seen_x, goal_y - seen_y
        if abs(miss_x) + abs(miss_y) < _SETTLED:
            return x, y
        xx, yx, xy, yy = _nudged(lens, x, y, (seen_x, seen_y))
        determinant = (xx * yy - xy * yx) / _NUDGE
        if not (determinant > 0 and xx > 0):
            break
        x += (yy * miss_x - xy * miss_y) / determinant
        y += (xx * miss_y - yx * miss_x) / determinant
    return math.nan, math.nan


@kernel
def undistort_all(lens: Floats, pixels: Floats, rays: Floats) -> None:
    for i in range(len(pixels)):
        rays[i, 0], rays[i, 1] = undistort(lens, pixels[i, 0], pixels[i, 1])


@kernel
def project_all(lens: Floats, points: Floats, pixels: Floats) -> None:
    for i in range(len(points)):
        depth = points[i, 2] if points[i, 2] > 0 else math.nan
        x, y = distort(lens, points[i, 0] / depth, points[i, 1] / depth)
        pixels[i, 0], pixels[i, 1] = lens[FX] * x + lens[CX], lens[FY] * y + lens[CY]


@step
def magnification(lens: Floats, x: float, y: float) -> float:
    """Square pixels for each unit of area on the normalised plane, at this ray."""
    xx, yx, xy, yy = _nudged(lens, x, y, distort(lens, x, y))
    return float(lens[FX] * lens[FY] * (xx * yy - xy * yx) / _NUDGE**2)
