"""A gyro's bias, from the rotation that is left in the flow once the gyro's has been removed.

A wrong pan slides the picture just as moving sideways does, so the slide cannot measure it. A turn also curves
the flow:

    u = -pan + roll y + (tilt y - pan x) x
    v = tilt - roll x + (tilt y - pan x) y

A plane's flow has such terms only if the plane is slanted. Then they come with a zoom, or for the roll with a shear,
and those say how much to doubt them. A picture that stands still shows the bias exactly: the gyro reads it.

How the slide grows with the zoom is not used. A steady descent that brakes its drift mimics a bias exactly.
"""

import math

import numpy as np
from numpy.typing import NDArray

from midge_core._kernels import ROLL, SLIDE_BITS, SLIDE_X, SLIDE_Y, SLOPE_BITS, ZOOM
from midge_core.flow import OpticFlow

Floats = NDArray[np.float64]

MAX_BIAS_RAD_PER_S = 0.1  # more is a turn that the picture missed
MEMORY_S = 60.0  # a bias drifts with the temperature
MIN_VECTORS = 16
SIGMAS = 4  # a smaller estimate is not used, so that a good gyro is left alone
KEEP_SHARE = 0.5  # of that threshold, for one that is in use
LEAST_SLIDE_SHARE = 0.5
MAX_SLANT = 1.5  # the tangent of a surface's slant, and so the false turn for each unit of zoom
CURVE_SHARE = 0.2  # of a slide: the false turn that uneven ground or a poor calibration may make of it
SHAPE_SHARE = 2  # of a stretch or a shear: a slanted plane makes as much roll, and several surfaces make more
BEND_SHARE = 0.3
ROLL_SHARE = 0.03  # of the doubt that a zoom or a slide casts on the other axes
OUTLIER_MEDIANS = 6
LEAST_SIGMA_RAD_PER_S = 1e-3
REST_S, REST_PX = 0.5, 0.2  # a picture that moves no farther in this time stands still
REST_EVIDENCE = 6  # in variances

# The evidence has a column for each axis. Its rows are the bias by the curve and by the slide, and then the motions
# that could pass for one.
BIAS, BY_SLIDE, NEARING, SLIDES, SHAPES, BENDS = 0, 1, 2, slice(3, 5), slice(5, 7), slice(7, 9)
EVIDENCE_ROWS = 9


class Bias:
    """`rad_per_s` is to be taken from the gyro's rates. It is 0 about each axis until the flow shows otherwise."""

    def __init__(self) -> None:
        self.rad_per_s: Floats = np.zeros(3)
        self._sums, self._weights = np.zeros((EVIDENCE_ROWS, 3)), np.full(3, MAX_BIAS_RAD_PER_S**-2)
        self._at_rest_rad_per_s: Floats | None = None
        self._start_rest()

    def update(self, flow: OpticFlow, rays: Floats, rates_rad_per_s: Floats, span_s: float) -> None:
        """`rays` are the flow's vectors, as `Pinhole` has them after removing these rates less `rad_per_s`."""
        if len(rays) < MIN_VECTORS:
            return
        self._watch_for_rest(flow, rates_rad_per_s, span_s)
        evidence, variances = _left_over(rays, span_s)
        evidence[:NEARING] += self.rad_per_s
        weights = 1 / (variances + _doubt(evidence) ** 2 + LEAST_SIGMA_RAD_PER_S**2)
        kept = math.exp(-span_s / MEMORY_S)
        self._sums, self._weights = kept * self._sums + weights * evidence, kept * self._weights + weights

        mean = self._sums / self._weights
        bias, margin = mean[BIAS], SIGMAS / np.sqrt(self._weights) + _doubt(mean)
        is_clear = np.abs(bias) > margin * np.where(self.rad_per_s, KEEP_SHARE, 1)
        # Driving over a floor curves the flow as a tilt does, with no zoom at the horizon, but also with no slide.
        is_clear &= np.abs(mean[BY_SLIDE]) > LEAST_SLIDE_SHARE * np.abs(bias)
        self.rad_per_s = np.where(is_clear, bias.clip(-MAX_BIAS_RAD_PER_S, MAX_BIAS_RAD_PER_S), 0.0)
        at_rest = self._at_rest_rad_per_s
        if at_rest is not None and (np.abs(at_rest - bias) < margin).all():
            # A camera that circles what it looks at has a still picture too, so the curve must bear the reading out.
            gains = self._weights * (bias**2 - (bias - at_rest) ** 2)
            self.rad_per_s = np.where([gains[:2].sum() > REST_EVIDENCE] * 2 + [True], at_rest, self.rad_per_s)

    def _start_rest(self) -> None:
        self._rest_s, self._moved_px, self._read_rad = 0.0, np.zeros(4), np.zeros(3)

    def _watch_for_rest(self, flow: OpticFlow, rates_rad_per_s: Floats, span_s: float) -> None:
        state, slide_px, slope_px = flow.state, 2**-SLIDE_BITS, flow.radius * 2**-SLOPE_BITS
        self._moved_px += (
            state[SLIDE_X] * slide_px,
            state[SLIDE_Y] * slide_px,
            state[ROLL] * slope_px,
            state[ZOOM] * slope_px,
        )
        self._rest_s, self._read_rad = self._rest_s + span_s, self._read_rad + rates_rad_per_s * span_s
        if np.abs(self._moved_px).max() > REST_PX:
            self._start_rest()
        elif self._rest_s >= REST_S and np.abs(self._read_rad).max() < MAX_BIAS_RAD_PER_S * self._rest_s:
            self._at_rest_rad_per_s = self._read_rad / self._rest_s


def _doubt(evidence: Floats) -> Floats:
    """How much of the bias about each axis may be the camera's own motion."""
    curve = MAX_SLANT * np.abs(evidence[NEARING]) + CURVE_SHARE * np.hypot(*evidence[SLIDES])
    shape = SHAPE_SHARE * np.hypot(*evidence[SHAPES]) + BEND_SHARE * np.hypot(*evidence[BENDS])
    return np.asarray(shape + curve * (1, 1, ROLL_SHARE))


def _left_over(rays: Floats, span_s: float) -> tuple[Floats, Floats]:
    """One frame's evidence, and its bias's variances. The tracker's own fit holds so faint a curve at 0."""
    x, y, u, v, xx, xy, yy = rays.T
    one, zero = np.ones_like(x), np.zeros_like(x)
    # The unknowns are the bias about x, y and z, the zoom, two slides, the stretch, the shear and two bends.
    # A corridor or a ridge that slides past bends the flow along its own direction, and a turn also across it.
    across = np.array([-x * y, x * x, -y, x, one, zero, x, y, x * x, zero, u / span_s])
    down = np.array([-y * y, x * y, x, y, zero, one, -y, x, zero, y * y, v / span_s])
    weighed_across, weighed_down, say = xx * across + xy * down, xy * across + yy * down, one
    for _ in range(3):
        normal = (weighed_across * say) @ across.T + (weighed_down * say) @ down.T
        inverse = np.linalg.inv(normal[:-1, :-1] + 1e-6 * np.eye(len(normal) - 1))
        terms = np.append(inverse @ normal[:-1, -1], -1)
        errors = np.abs((terms @ across) * (terms @ weighed_across) + (terms @ down) * (terms @ weighed_down))
        median = np.sort(errors)[len(errors) // 2] + 1e-12
        say = 1 / (1 + (errors / (OUTLIER_MEDIANS * median)) ** 2)
    evidence = np.empty((EVIDENCE_ROWS, 3))
    evidence[BIAS], evidence[NEARING:] = terms[:3], terms[3:-1, None]
    evidence[BY_SLIDE] = -terms[5], terms[4], terms[2]
    return evidence, np.abs(inverse.diagonal()[:3]) * median
