"""Time to contact from frames: the ACT-CORNER paper's section IV for the main surface, and zones for what is nearer."""

import math
from collections import namedtuple

from midge_core._kernels import (
    INFORMATION,
    INFORMATION_EXCESS,
    INLIERS,
    MAIN_SURFACE,
    PIXEL_BITS,
    RATE_BITS,
    ROLL,
    SCATTER,
    SCATTER_BITS,
    SHEAR,
    SLIDE_BITS,
    SLIDE_X,
    SLIDE_Y,
    SLOPE_BITS,
    STRETCH,
    STRIDE_ONE,
    VECTOR_WORDS,
    ZOOM,
)
from midge_core.expansion import Expansion
from midge_core.pace import Pace, interval_between, is_usable, stride_between
from midge_core.weights import TRAINED
from midge_core.zones import AHEAD_SHARE, MAX_FOCAL_PX, ZonedFlow

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from collections.abc import Sequence

    from midge_core.flow import Roi

    Closing = tuple[float, float]  # 1 / the time to contact, which is 0 for a hover, and its sigma

# Flow is in pixels a second, at the centre of the region. A sigma is one standard deviation.
Estimate = namedtuple(
    "Estimate", ("ttc_s", "divergence_per_s", "flow_x", "flow_y", "points", "ttc_sigma_s", "divergence_sigma_per_s")
)
NAN, INFINITY = float("nan"), float("inf")
UNKNOWN = Estimate(NAN, NAN, NAN, NAN, 0, NAN, NAN)

SLOPE_UNIT, SLIDE_UNIT, SCATTER_UNIT = 1 / (1 << SLOPE_BITS), 1 / (1 << SLIDE_BITS), 1 / (1 << SCATTER_BITS)
RATE_UNIT = 1 / (1 << RATE_BITS)
MAX_JITTER = 0.4  # intervals that differ by less may be errors of timing, as when frames are timed on arrival
MIN_SCATTER = 0.25  # a few vectors may agree better than their noise allows, by luck
FEW_POINTS = 3  # the fit uses up this many, so the scatter of the rest understates its error
DEFORMATION = 0.1  # a fast zoom deforms the patches, and adds this error for each unit of its square
BIAS_SHARE = 2e-3  # of a zoom: the error that no filtering removes
SIGNIFICANT_SIGMAS = 3.5  # a smaller zoom is a hover, or else unknown
MAX_HOVER_SIGMA = 1e-3
UNCLEAR_SIGMAS = 5  # for a frame that is less precise than that, since much of its texture may be noise
MAX_REPEATS, MAX_EXACT_REPEATS = 2, 8  # after these, a picture that stands still is believed; the very same one is hung
CLEAR_MOTION_PX, CLEAR_SLIDE_PX, CLEAR_ZOOM_SIGMAS = 0.1, 0.5, 10
REPEAT_SHARE = 0.1
SHAPE_SHARE = 3  # of a squared stretch or shear: a slanted surface and a rolling shutter pass some off as zoom
SHAPE_MEMORY = 0.8
ZONE_SHARE = 0.07  # of a zone's rate: its cells lag, and may lie on more than one surface
ZONE_SIGMAS = 2  # its variance is cautious, so fewer are significant
MAX_FLOW_SIGMA = 4e-3  # of the zoom, by the texture alone; within it the flow is sure too
MAX_SLIDE_SIGMA_PX = 0.1
ONE_WAY_RATIO = 8  # texture that is this much weaker one way shows no flow that way
FAST_RATE = 0.05
SAME_SHARE = 0.05  # a zone that is this close to the main surface is that surface
NOT_CLOSING = NAN, NAN


class TimeToContact:
    """For grey frames of one size. `roi` is the x, y, width and height of the part to watch.

    After `update`, `sectors_s` has the soonest contact in each of `sectors` equal columns. A gyro needs `focal_px`.
    """

    def __init__(
        self,
        width: int,
        height: int,
        roi: "Roi | None" = None,
        weights: "Sequence[int]" = TRAINED,
        *,
        sectors: int = 0,
        focal_px: "float | None" = None,
    ) -> None:
        if focal_px is not None and not 1 <= focal_px <= MAX_FOCAL_PX:
            raise ValueError(f"focal_px is the focal length in pixels, not {focal_px}")
        self._start(ZonedFlow(width, height, roi, weights, sectors, round(focal_px or 0)))
        self._focal_px = focal_px

    def _start(self, flow: ZonedFlow) -> None:
        self.flow = flow
        self._unknown_sectors = (NAN,) * len(flow.sector_verdicts)
        self._t_us: int | None = None
        self._interval_us = 0  # between the last two calls, or 0 if there is none to go by
        self._repeats = self._repeated_us = 0
        self._stuck = 0  # calls since the time last moved
        self._rates_rad_per_s: Sequence[float] | None = None
        self._zoom = self._slide_x = self._slide_y = 0.0  # of the last motion
        self._lose_surface()
        self._report(UNKNOWN)

    def update(
        self, frame: "bytes | bytearray | memoryview", t_us: int, gyro_rad_per_s: "Sequence[float] | None" = None
    ) -> Estimate:
        """`frame` is one byte a pixel. `t_us` is when it was taken, and may come straight from time.ticks_us().

        `gyro_rad_per_s` is a gyro's mean about x, y and z since the last frame.
        """
        interval_us, last_us = -1 if self._t_us is None else interval_between(self._t_us, t_us), self._interval_us
        self._stuck = 0 if interval_us else self._stuck + 1
        if self._stuck:
            return self._report(UNKNOWN) if self._stuck > MAX_REPEATS else self.estimate
        usable, self._rates_rad_per_s = is_usable(interval_us, last_us), gyro_rad_per_s
        self._track(frame, stride_between(interval_us, last_us) if usable and last_us else STRIDE_ONE)
        self._t_us, self._interval_us = t_us, interval_us if usable else 0
        is_same = self.flow.verdicts[-1]
        allowed = MAX_EXACT_REPEATS if is_same else MAX_REPEATS if self._has_stopped() else 0
        if usable and self._pace.step_us and self._repeats < allowed:
            self._repeats, self._repeated_us = self._repeats + 1, self._repeated_us + interval_us
            return self.estimate
        if not usable or is_same:
            self._lose_surface()
            return self._report(UNKNOWN)
        return self._estimate(interval_us)

    def _track(self, frame: "bytes | bytearray | memoryview", stride: int) -> None:
        self.flow.track(frame, stride)

    def _model(self, span_us: int) -> "Sequence[int] | None":
        """The fit to the last `span_us` of flow, less the gyro's rotation. The host also corrects it for the lens."""
        return self.flow.state

    def _report(self, estimate: Estimate, sectors_s: "tuple[float, ...] | None" = None) -> Estimate:
        self.estimate, self.sectors_s = estimate, sectors_s or self._unknown_sectors
        return estimate

    def _lose_surface(self) -> None:
        self._expansion, self._pace = Expansion(), Pace()
        self._repeats = self._repeated_us = 0
        self._last_motion_px = self._shape = 0.0

    def _motion_px(self) -> float:
        state = self.flow.state
        slide_px = (abs(state[SLIDE_X]) + abs(state[SLIDE_Y])) * SLIDE_UNIT
        return slide_px + abs(state[ZOOM]) * SLOPE_UNIT * self.flow.radius

    def _has_stopped(self) -> bool:
        """A picture that stops dead is a frame given twice, even if a codec has changed its pixels a little."""
        last_px = self._last_motion_px
        return last_px > CLEAR_MOTION_PX and self.flow.state[INLIERS] > 0 and self._motion_px() < REPEAT_SHARE * last_px

    def _estimate(self, interval_us: int) -> Estimate:
        span_us, flow = self._repeated_us + interval_us, self.flow
        model = self._model(span_us) if flow.state[INLIERS] else flow.state
        if model and model[INLIERS]:
            main, x, y, points = self._follow_surface(model, span_us, interval_us)
        else:
            self._lose_surface()
            main, x, y, points = NOT_CLOSING, NAN, NAN, 0
        # With no flow, the camera's rotation is not known, and only a fast approach stands out from it.
        if not model or (flow.state[INLIERS] and not points and flow.verdicts[0] * RATE_UNIT < FAST_RATE):
            return self._report(UNKNOWN)
        per_s = 1e6 / (interval_us * self._pace.stretch)
        closing, sigma = self._in_zone(0, main, per_s) if flow.is_wide else main
        if closing:
            estimate = Estimate(1 / closing, 2 * closing, x, y, points, sigma / (closing * closing), 2 * sigma)
        else:
            estimate = Estimate(INFINITY, 0.0, x, y, points, INFINITY, 2 * sigma)
        return self._report(estimate, self._sectors_s(main, per_s) if flow.sector_verdicts else None)

    def _sectors_s(self, main: "Closing", per_s: float) -> "tuple[float, ...]":
        closings = [self._in_zone(at, main, per_s)[0] for at in self.flow.sector_verdicts]
        if len(closings) % 2 and len(closings) < AHEAD_SHARE:  # it holds the zone ahead, which has more cells
            middle, ahead = len(closings) // 2, self._in_zone(0, main, per_s)[0]
            closings[middle] = ahead if ahead > closings[middle] or math.isnan(closings[middle]) else closings[middle]
        return tuple([1 / closing if closing else INFINITY for closing in closings])

    def _in_zone(self, at: int, main: "Closing", per_s: float) -> "Closing":
        verdicts = self.flow.verdicts
        variance = verdicts[at + 1]
        if variance <= 0:
            return main if variance == MAIN_SURFACE else NOT_CLOSING
        zoom, own_sigma = verdicts[at] / ((1 << RATE_BITS) - verdicts[at]), math.sqrt(variance) * RATE_UNIT
        sigma = math.sqrt(own_sigma * own_sigma + ((ZONE_SHARE + self._pace.doubt) * zoom) ** 2)
        if abs(zoom * per_s - main[0]) < SAME_SHARE * main[0]:
            return main
        if abs(zoom) > ZONE_SIGMAS * own_sigma:
            return zoom * per_s, sigma * per_s
        return (0.0, sigma * per_s) if own_sigma < MAX_HOVER_SIGMA and not math.isnan(main[0]) else NOT_CLOSING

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
        vectors, count = self.flow.vectors, self.flow.count
        x, y, _, _, xx, xy, yy = [sum(vectors[at * VECTOR_WORDS + word] for at in range(count)) for word in range(7)]
        weaker = (xx + yy) / 2 - math.sqrt((xx - yy) ** 2 / 4 + xy * xy)
        if weaker * ONE_WAY_RATIO <= xx + yy:
            return INFINITY
        return 1 / weaker + zoom_variance * ((x / count) ** 2 + (y / count) ** 2) / (1 << PIXEL_BITS) ** 2

    def _follow_surface(
        self, model: "Sequence[int]", span_us: int, interval_us: int
    ) -> "tuple[Closing, float, float, int]":
        """How fast the main surface closes, its flow, and how many points that rests on."""
        points, pace = model[INLIERS], self._pace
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
        self._repeats, self._repeated_us, self._last_motion_px = 0, 0, self._motion_px()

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
        return closing, x * self.flow.scale * per_s, y * self.flow.scale * per_s, points
