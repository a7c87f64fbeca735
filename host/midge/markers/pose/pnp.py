"""Perspective-n-point with both answers.

From afar, three LEDs fit two poses, mirror images in depth. Both are refined on all the LEDs, so that the caller sees
how much better one fits than the other. Nothing is carried over from the last pose, so no mistake lasts.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from midge.jit import step
from midge.lens import Floats

# Tuples, which Numba keeps in registers. A quaternion is w, x, y, z, and of length 1.
Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]

# An LED's place on the body, its ray, the inverse variance of that ray (0 leaves it out), and its pixel.
POINT = np.dtype([(name, "f8") for name in ("x", "y", "z", "ray_x", "ray_y", "weight", "u", "v")])
Points = NDArray[Any]
Pose = tuple[Quaternion, Vector]

UNKNOWNS = 6  # a small rotation, then a shift
# Scratch memory: the normal equations' lower triangle with the gradient as one more row, and their Cholesky factor.
WORK_SHAPE = (2, UNKNOWNS + 1, UNKNOWNS)
_MOST_STEPS = 40
_SETTLED_COST = 1e-3


@step
def plus(a: Vector, b: Vector, times: float) -> Vector:
    return a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2]


@step
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@step
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@step
def unit(a: Vector) -> Vector:
    return plus((0.0, 0.0, 0.0), a, 1 / math.sqrt(dot(a, a)))


@step
def rotate(q: Quaternion, a: Vector) -> Vector:
    axis = (q[1], q[2], q[3])
    side = cross(axis, a)
    return plus(plus(a, side, 2 * q[0]), cross(axis, side), 2.0)


@step
def inverse(q: Quaternion) -> Quaternion:
    return q[0], -q[1], -q[2], -q[3]


@step
def compose(second: Quaternion, first: Quaternion) -> Quaternion:
    a, b = (second[1], second[2], second[3]), (first[1], first[2], first[3])
    x, y, z = plus(plus(cross(a, b), b, second[0]), a, first[0])
    return second[0] * first[0] - dot(a, b), x, y, z


@step
def normalised(w: float, x: float, y: float, z: float) -> Quaternion:
    scale = math.copysign(1 / math.sqrt(w * w + x * x + y * y + z * z), w)
    return w * scale, x * scale, y * scale, z * scale


@step
def from_axes(x: Vector, y: Vector) -> Quaternion:
    """The rotation that takes the x and y axes to these. Shepperd's method: it starts from the largest component."""
    z = cross(x, y)
    trace = x[0] + y[1] + z[2]
    largest = max(trace, x[0], y[1], z[2])
    if largest == trace:
        return normalised(1 + trace, y[2] - z[1], z[0] - x[2], x[1] - y[0])
    if largest == x[0]:
        return normalised(y[2] - z[1], 1 + 2 * x[0] - trace, x[1] + y[0], z[0] + x[2])
    if largest == y[1]:
        return normalised(z[0] - x[2], x[1] + y[0], 1 + 2 * y[1] - trace, y[2] + z[1])
    return normalised(x[1] - y[0], z[0] + x[2], y[2] + z[1], 1 + 2 * z[2] - trace)


@step
def on_body(point: Any) -> Vector:
    return point["x"], point["y"], point["z"]


@step
def miss(point: Any, pose: Pose) -> float:
    """One point's share of the cost, which is chi-squared."""
    x, y, z = plus(rotate(pose[0], on_body(point)), pose[1], 1.0)
    if not z > 0:
        return math.inf if point["weight"] else 0.0
    return float(point["weight"] * ((x / z - point["ray_x"]) ** 2 + (y / z - point["ray_y"]) ** 2))


@step
def _cost(points: Points, pose: Pose) -> float:
    total = 0.0
    for index in range(len(points)):
        total += miss(points[index], pose)
    return total


@step
def _farthest(points: Points, origin: Vector, along: Vector) -> int:
    """From the line through `origin` along a unit vector, or from `origin` itself if that is zero."""
    farthest, most = 0, -1.0
    for index in range(len(points)):
        offset = plus(on_body(points[index]), origin, -1.0)
        distance2 = dot(offset, offset) - dot(offset, along) ** 2
        if points[index]["weight"] and distance2 > most:
            farthest, most = index, distance2
    return farthest


@step
def _seen_from(view: Quaternion, point: Any) -> Vector:
    x, y, z = rotate(inverse(view), (point["ray_x"], point["ray_y"], 1.0))
    return x / z, y / z, 1.0


@step
def _first_guess(points: Points, mirror: float) -> Pose:
    """Weak perspective on a large triangle of the points, in a camera turned to look at it. `mirror` is ±1."""
    zero = (0.0, 0.0, 0.0)
    a = points[_farthest(points, zero, zero)]
    b = points[_farthest(points, on_body(a), zero)]
    ab = plus(on_body(b), on_body(a), -1.0)
    c = points[_farthest(points, on_body(a), unit(ab))]
    ac = plus(on_body(c), on_body(a), -1.0)
    along = unit(ab)
    across = unit(plus(ac, along, -dot(ac, along)))

    ahead = unit((a["ray_x"] + b["ray_x"] + c["ray_x"], a["ray_y"] + b["ray_y"] + c["ray_y"], 3.0))
    view = normalised(1 + ahead[2], -ahead[1], ahead[0], 0.0)
    seen = _seen_from(view, a)
    # The images of the two unit vectors. Their longest stretch is the scale; the rest of their length is in depth.
    first = plus(zero, plus(_seen_from(view, b), seen, -1.0), 1 / dot(ab, along))
    second = plus(zero, plus(plus(_seen_from(view, c), seen, -1.0), first, -dot(ac, along)), 1 / dot(ac, across))
    ff, ss, fs = dot(first, first), dot(second, second), dot(first, second)
    scale2 = (ff + ss + math.sqrt((ff - ss) ** 2 + 4 * fs * fs)) / 2
    first = unit((first[0], first[1], mirror * math.sqrt(max(scale2 - ff, 0.0))))
    second = unit((second[0], second[1], mirror * math.copysign(math.sqrt(max(scale2 - ss, 0.0)), -fs)))

    turn = compose(view, compose(from_axes(first, second), inverse(from_axes(along, across))))
    middle = plus(plus(on_body(a), ab, 1 / 3), ac, 1 / 3)
    return turn, plus(plus(zero, ahead, 1 / math.sqrt(scale2)), rotate(turn, middle), -1.0)


@step
def _linearise(points: Points, pose: Pose, work: Floats) -> None:
    for row in range(UNKNOWNS + 1):
        for column in range(UNKNOWNS):
            work[0, row, column] = 0.0
    for index in range(len(points)):
        point = points[index]
        arm = rotate(pose[0], on_body(point))
        x, y, z = plus(arm, pose[1], 1.0)
        by_x, by_y = (1 / z, 0.0, -x / (z * z)), (0.0, 1 / z, -y / (z * z))
        across = (*cross(arm, by_x), *by_x, point["ray_x"] - x / z)
        down = (*cross(arm, by_y), *by_y, point["ray_y"] - y / z)
        for row in range(UNKNOWNS + 1):
            for column in range(min(row + 1, UNKNOWNS)):
                work[0, row, column] += point["weight"] * (across[row] * across[column] + down[row] * down[column])


@step
def _solve(work: Floats, damping: float) -> float:
    """Leaves the step in the factor's last row, and returns the fall in cost that it promises; NaN if singular."""
    for row in range(UNKNOWNS + 1):
        for column in range(min(row + 1, UNKNOWNS)):
            rest = work[0, row, column] * (1 + damping * (row == column))
            for k in range(column):
                rest -= work[1, row, k] * work[1, column, k]
            work[1, row, column] = 1 / math.sqrt(rest) if row == column else rest * work[1, column, column]
    promise = 0.0
    for row in range(UNKNOWNS - 1, -1, -1):
        rest = work[1, UNKNOWNS, row]
        promise += rest * rest
        for k in range(row + 1, UNKNOWNS):
            rest -= work[1, k, row] * work[1, UNKNOWNS, k]
        work[1, UNKNOWNS, row] = rest * work[1, row, row]
    return promise


@step
def _refine(points: Points, pose: Pose, work: Floats) -> tuple[Pose, float]:
    """Levenberg-Marquardt."""
    cost, damping, moved = _cost(points, pose), 1e-5, True
    for _ in range(_MOST_STEPS):
        if moved:
            _linearise(points, pose, work)
        if not _solve(work, damping) > _SETTLED_COST * (1 + cost):
            break
        move = work[1, UNKNOWNS]
        turn = compose(normalised(2.0, move[0], move[1], move[2]), pose[0])
        trial = turn, plus(pose[1], (move[3], move[4], move[5]), 1.0)
        trial_cost = _cost(points, trial)
        moved = trial_cost < cost
        if moved:
            pose, cost, damping = trial, trial_cost, damping / 4
        else:
            damping = max(damping * 10, 1e-3)
    return pose, cost


@step
def both_poses(points: Points, work: Floats) -> tuple[Pose, float, Pose, float]:
    """The better pose and its cost, then the other. They may be the same. A cost is infinite where none was found."""
    one, one_cost = _refine(points, _first_guess(points, 1.0), work)
    other, other_cost = _refine(points, _first_guess(points, -1.0), work)
    return (one, one_cost, other, other_cost) if one_cost <= other_cost else (other, other_cost, one, one_cost)


@step
def rotation_variance(points: Points, pose: Pose, work: Floats) -> float:
    """In rad², summed over the three axes; NaN if the points leave the pose free."""
    _linearise(points, pose, work)
    variance = 0.0
    for axis in range(3):
        for column in range(UNKNOWNS):
            work[0, UNKNOWNS, column] = column == axis
        variance += _solve(work, 0.0)
    return variance
