"""Time to contact from frames: the ACT-CORNER paper's section IV."""

import math
from collections import namedtuple

from midge_core._kernels import (
    INFORMATION,
    INFORMATION_EXCESS,
    INLIERS,
    MAX_STRIDE,
    ROLL,
    SCATTER,
    SCATTER_BITS,
    SLIDE_BITS,
    SLIDE_X,
    SLIDE_Y,
    SLOPE_BITS,
    STRIDE_ONE,
    ZOOM,
)
from midge_core.expansion import Expansion
from midge_core.flow import OpticFlow
from midge_core.weights import TRAINED

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from collections.abc import Sequence

    from midge_core.flow import Roi

# Flow is in pixels a second, at the centre of the region. A sigma is one standard deviation.
Estimate = namedtuple(
    "Estimate", ("ttc_s", "divergence_per_s", "flow_x", "flow_y", "points", "ttc_sigma_s", "divergence_sigma_per_s")
)
NAN, INFINITY = float("nan"), float("inf")
UNKNOWN = Estimate(NAN, NAN, NAN, NAN, 0, NAN, NAN)

SLOPE_UNIT, SLIDE_UNIT, SCATTER_UNIT = 1 / (1 << SLOPE_BITS), 1 / (1 << SLIDE_BITS), 1 / (1 << SCATTER_BITS)
TICKS_PERIOD_US = 1 << 30  # where MicroPython's ticks_us wraps
MAX_INTERVAL_RATIO = 16  # an interval this much longer or shorter than the last is a pause or a faulty clock
MAX_JITTER = 0.4  # intervals that differ by less may be errors of timing, as when frames are timed on arrival
MIN_SCATTER = 0.25  # a few vectors may agree better than their noise allows, by luck
FEW_POINTS = 3  # the fit uses up this many, so the scatter of the rest understates its error
DEFORMATION = 0.1  # a fast zoom deforms the patches, and adds this error for each unit of its square
BIAS_SHARE = 2e-3  # of a zoom: the error that no filtering removes
SIGNIFICANT_SIGMAS = 3.5  # a smaller zoom is a hover, or else unknown
MAX_HOVER_SIGMA = 1e-3
UNCLEAR_SIGMAS = 5  # for a frame that is less precise than that, since much of its texture may be noise
MAX_REPEATS, MAX_EXACT_REPEATS = 2, 8  # after these, a picture that stands still is believed
MAX_SKIP = 4
CLEAR_MOTION_PX, CLEAR_SLIDE_PX, CLEAR_ZOOM_SIGMAS = 0.1, 0.5, 10
REPEAT_SHARE, SKIP_TOLERANCE = 0.1, 0.15


class TimeToContact:
    """For grey frames of one size. `roi` is the x, y, width and height of the part to watch."""

    def __init__(self, width: int, height: int, roi: "Roi | None" = None, weights: "Sequence[int]" = TRAINED) -> None:
        self._start(OpticFlow(width, height, roi, weights))

    def _start(self, flow: OpticFlow) -> None:
        self.flow = flow
        self.estimate = UNKNOWN
        self._expansion = Expansion()
        self._t_us: int | None = None
        self._interval_us = 0  # between the last two calls, or 0 if there is none to go by
        self._repeats = self._repeated_us = 0
        self._step_us = 0  # the time that the last motion took
        self._step_mended = False
        self._zoom = self._slide_x = self._slide_y = self._last_motion_px = 0.0  # of the last motion

    def update(self, frame: "bytes | bytearray | memoryview", t_us: int) -> Estimate:
        """`frame` is one byte a pixel. `t_us` is when it was taken, and may come straight from time.ticks_us()."""
        interval_us, last_us = -1 if self._t_us is None else t_us - self._t_us, self._interval_us
        if interval_us == 0:
            return self.estimate
        if -TICKS_PERIOD_US < interval_us < -TICKS_PERIOD_US // 2:
            interval_us += TICKS_PERIOD_US
        usable = interval_us > 0
        if last_us:
            usable = last_us // MAX_INTERVAL_RATIO < interval_us < last_us * MAX_INTERVAL_RATIO
        self._track(frame, stride_between(interval_us, last_us) if usable and last_us else STRIDE_ONE)
        self._t_us, self._interval_us = t_us, interval_us if usable else 0
        if not usable or not self.flow.state[INLIERS]:
            self.estimate = self._lost()
        elif last_us and self._is_repeat():
            self._repeats, self._repeated_us = self._repeats + 1, self._repeated_us + interval_us
        else:
            self.estimate = self._estimate(interval_us)
        return self.estimate

    def _track(self, frame: "bytes | bytearray | memoryview", stride: int) -> None:
        self.flow.track(frame, stride)

    def _model(self, span_us: int) -> "Sequence[int]":
        """The fit to the last `span_us` of flow. The host corrects it for the lens and the gyro."""
        return self.flow.state

    def _lost(self) -> Estimate:
        self._expansion.forget()
        self._repeats = self._repeated_us = self._step_us = 0
        self._last_motion_px = 0.0
        return UNKNOWN

    def _motion_px(self) -> float:
        state = self.flow.state
        slide_px = (abs(state[SLIDE_X]) + abs(state[SLIDE_Y])) * SLIDE_UNIT
        return slide_px + abs(state[ZOOM]) * SLOPE_UNIT * self.flow.radius

    def _is_repeat(self) -> bool:
        """A picture that stops dead is a frame given twice, even if a codec has changed its pixels a little."""
        last_px = self._last_motion_px
        stopped = last_px > CLEAR_MOTION_PX and self._motion_px() < REPEAT_SHARE * last_px
        allowed = MAX_EXACT_REPEATS if self.flow.is_unchanged() else MAX_REPEATS if stopped else 0
        return self._repeats < allowed

    def _true_step_us(self, span_us: int, interval_us: int, zoom: float, sigma: float, x: float, y: float) -> int:
        """Motion that is just 1, 2, 3 or 4 intervals' worth took that long, whatever the times say.

        Frames were then dropped or repeated before they got their times. It is never believed twice in a row.
        """
        mended, self._step_mended = self._step_mended, False
        if mended or not self._step_us:
            return span_us
        last_x, last_y = self._slide_x, self._slide_y
        if abs(self._zoom) > CLEAR_ZOOM_SIGMAS * sigma:
            steps = zoom / (1 + zoom) / self._zoom
        elif abs(last_x) + abs(last_y) > CLEAR_SLIDE_PX:
            steps = (x * last_x + y * last_y) / (last_x * last_x + last_y * last_y)
        else:
            return span_us
        intervals = steps * self._step_us / interval_us
        whole = round(intervals)
        if (
            whole <= MAX_SKIP
            and abs(intervals - whole) < SKIP_TOLERANCE * whole
            and whole != round(span_us / interval_us)
        ):
            self._step_mended = True
            return whole * interval_us
        return span_us

    def _estimate(self, interval_us: int) -> Estimate:
        span_us = self._repeated_us + interval_us
        model = self._model(span_us)
        points = model[INLIERS]
        if not points:
            return self._lost()
        zoom, x, y = model[ZOOM] * SLOPE_UNIT, model[SLIDE_X] * SLIDE_UNIT, model[SLIDE_Y] * SLIDE_UNIT
        zoom += (model[ROLL] * SLOPE_UNIT) ** 2 / (2 + 2 * zoom)  # a roll's chord runs inward, but nothing recedes
        scatter = max(model[SCATTER] * SCATTER_UNIT, MIN_SCATTER) * points / (points - FEW_POINTS)
        variance = scatter / model[INFORMATION] / (1 << model[INFORMATION_EXCESS])
        variance += (DEFORMATION * zoom * zoom) ** 2
        own_sigma = math.sqrt(variance)
        step_us = self._true_step_us(span_us, interval_us, zoom, own_sigma, x, y)
        stride = step_us / (self._step_us or step_us)
        if abs(stride - 1) < MAX_JITTER:
            variance += (zoom * (stride - 1)) ** 2 / 2
        own_zoom = zoom
        zoom, variance = self._expansion.update(zoom, variance, stride)
        self._zoom, self._slide_x, self._slide_y, self._step_us = zoom, x, y, step_us
        self._repeats, self._repeated_us, self._last_motion_px = 0, 0, self._motion_px()

        sigma, per_s = math.sqrt(max(variance, 0.0) + (BIAS_SHARE * zoom) ** 2), 1e6 / step_us
        x, y = x * self.flow.scale * per_s, y * self.flow.scale * per_s
        clear = own_sigma < MAX_HOVER_SIGMA  # filtering alone must not make something of frames that show nothing
        if abs(zoom) > SIGNIFICANT_SIGMAS * sigma and (clear or abs(own_zoom) > UNCLEAR_SIGMAS * own_sigma):
            ttc_s = 1 / (zoom * per_s)  # eq. 6
            return Estimate(ttc_s, 2 / ttc_s, x, y, points, ttc_s * sigma / zoom, 2 * sigma * per_s)
        if clear:
            return Estimate(INFINITY, 0.0, x, y, points, INFINITY, 2 * sigma * per_s)
        return UNKNOWN


def stride_between(interval_us: int, last_us: int) -> int:
    """Their ratio in Q14, in whole numbers that stay small: floats differ between the board and the host."""
    return min(((interval_us << 6) + last_us // 2) // last_us * (STRIDE_ONE >> 6), MAX_STRIDE)
