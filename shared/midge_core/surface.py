"""How fast the surface that most points lie on closes and slides: the ACT-CORNER paper's section IV."""

import math

from midge_core._kernels import (
    INFORMATION,
    INFORMATION_EXCESS,
    INLIERS,
    PIXEL_BITS,
    ROLL,
    SCATTER,
    SCATTER_BITS,
    SHEAR,
    SLIDE_BITS,
    SLIDE_X,
    SLIDE_Y,
    SLOPE_BITS,
    STRETCH,
    VECTOR_WORDS,
    ZOOM,
)
from midge_core.expansion import Expansion
from midge_core.pace import Pace

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from collections.abc import Sequence

    from midge_core.flow import OpticFlow

    Closing = tuple[float, float]  # 1 / the time to contact, which is 0 for a hover, and its sigma

NAN, INFINITY = float("nan"), float("inf")
NOT_CLOSING = NAN, NAN
SLOPE_UNIT, SLIDE_UNIT, SCATTER_UNIT = 1 / (1 << SLOPE_BITS), 1 / (1 << SLIDE_BITS), 1 / (1 << SCATTER_BITS)
MAX_JITTER = 0.4  # intervals that differ by less may be errors of timing, as when frames are timed on arrival
MIN_SCATTER = 0.25  # a few vectors may agree better than their noise allows, by luck
FEW_POINTS = 3  # the fit uses up this many, so the scatter of the rest understates its error
DEFORMATION = 0.1  # a fast zoom deforms the patches, and adds this error for each unit of its square
BIAS_SHARE = 2e-3  # of a zoom: the error that no filtering removes
SIGNIFICANT_SIGMAS = 3.5  # a smaller zoom is a hover, or else unknown
MAX_HOVER_SIGMA = 1e-3
UNCLEAR_SIGMAS = 5  # for a frame that is less precise than that, since much of its texture may be noise
CLEAR_MOTION_PX, CLEAR_SLIDE_PX, CLEAR_ZOOM_SIGMAS = 0.1, 0.5, 10
REPEAT_SHARE = 0.1
SHAPE_SHARE = 3  # of a squared stretch or shear: a slanted surface and a rolling shutter pass some off as zoom
SHAPE_MEMORY = 0.8
MAX_FLOW_SIGMA = 4e-3  # of the zoom, by the texture alone; within it the flow is sure too
MAX_SLIDE_SIGMA_PX = 0.1
ONE_WAY_RATIO = 8  # texture that is this much weaker one way shows no flow that way


class MainSurface:
    """It lasts for as long as the tracker has a fit."""

    def __init__(self, flow: "OpticFlow") -> None:
        self._flow, self._expansion, self.pace = flow, Expansion(), Pace()
        self._zoom = self._slide_x = self._slide_y = self._last_motion_px = 0.0  # of the last motion
        self._shape = 0.0  # the squared stretch and shear of late

    def _motion_px(self) -> float:
        state = self._flow.state
        slide_px = (abs(state[SLIDE_X]) + abs(state[SLIDE_Y])) * SLIDE_UNIT
        return slide_px + abs(state[ZOOM]) * SLOPE_UNIT * self._flow.radius

    def has_stopped(self) -> bool:
        """A picture that stops dead is a frame given twice, even if a codec has changed its pixels a little."""
        last_px = self._last_motion_px
        return (
            last_px > CLEAR_MOTION_PX and self._flow.state[INLIERS] > 0 and self._motion_px() < REPEAT_SHARE * last_px
        )

    def _steps(self, zoom: float, sigma: float, x: float, y: float) -> "float | None":
        """This motion over the last one, if that was clear."""
        last_x, last_y = self._slide_x, self._slide_y
        if abs(self._zoom) > CLEAR_ZOOM_SIGMAS * sigma:
            return zoom / (1 + zoom) / self._zoom
        if abs(last_x) + abs(last_y) > CLEAR_SLIDE_PX:
            return (x * last_x + y * last_y) / (last_x * last_x + last_y * last_y)
        return None

    def _slide_variance(self, zoom_variance: float) -> float:
        """In px², at the centre, from points that lie too close together to show the zoom."""
        vectors, count = self._flow.vectors, self._flow.count
        x, y, _, _, xx, xy, yy = [sum(vectors[at * VECTOR_WORDS + word] for at in range(count)) for word in range(7)]
        weaker = (xx + yy) / 2 - math.sqrt((xx - yy) ** 2 / 4 + xy * xy)
        if weaker * ONE_WAY_RATIO <= xx + yy:
            return INFINITY
        return 1 / weaker + zoom_variance * ((x / count) ** 2 + (y / count) ** 2) / (1 << PIXEL_BITS) ** 2

    def follow(self, model: "Sequence[int]", span_us: int, interval_us: int) -> "tuple[Closing, float, float, int]":
        """How fast the main surface closes, its flow, and how many points that rests on."""
        points, pace = model[INLIERS], self.pace
        zoom, x, y = model[ZOOM] * SLOPE_UNIT, model[SLIDE_X] * SLIDE_UNIT, model[SLIDE_Y] * SLIDE_UNIT
        zoom += (model[ROLL] * SLOPE_UNIT) ** 2 / (2 + 2 * zoom)  # a roll's chord runs inward, but nothing recedes
        scatter = max(model[SCATTER] * SCATTER_UNIT, MIN_SCATTER) * points / (points - FEW_POINTS)
        fit_variance = 1 / model[INFORMATION] / (1 << model[INFORMATION_EXCESS])
        variance = scatter * fit_variance
        shape = (model[STRETCH] * SLOPE_UNIT) ** 2 + (model[SHEAR] * SLOPE_UNIT) ** 2 - 4 * variance
        self._shape = max(shape, SHAPE_MEMORY * self._shape, 0.0)
        variance += (DEFORMATION * zoom * zoom) ** 2
        own_zoom, own_sigma = zoom, math.sqrt(variance)
        stride = pace.step(span_us, interval_us, self._steps(zoom, own_sigma, x, y))
        if abs(stride - 1) < MAX_JITTER:
            variance += (zoom * (stride - 1)) ** 2 / 2
        zoom, variance = self._expansion.update(zoom, variance, stride)
        self._zoom, self._slide_x, self._slide_y = zoom, x, y
        self._last_motion_px = self._motion_px()

        variance = max(variance, 0.0) + (BIAS_SHARE * zoom) ** 2
        per_s = 1e6 / (pace.step_us * pace.stretch)
        sigma = math.sqrt(variance + SHAPE_SHARE * self._shape + (pace.doubt * zoom) ** 2) * per_s
        clear = own_sigma < MAX_HOVER_SIGMA  # filtering alone must not make something of frames that show nothing
        if zoom * zoom > SIGNIFICANT_SIGMAS**2 * variance and (clear or abs(own_zoom) > UNCLEAR_SIGMAS * own_sigma):
            closing = zoom * per_s, sigma  # eq. 6
        elif fit_variance < MAX_FLOW_SIGMA**2 or self._slide_variance(fit_variance) < MAX_SLIDE_SIGMA_PX**2:
            closing = (0.0, sigma) if clear else NOT_CLOSING
        else:
            return NOT_CLOSING, NAN, NAN, 0
        return closing, x * self._flow.scale * per_s, y * self._flow.scale * per_s, points
