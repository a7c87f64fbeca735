"""Time to contact from frames: the main surface, or a sooner one where a zone has found that."""

import math
from collections import namedtuple

from midge_core._kernels import INLIERS, MAIN_SURFACE, RATE_BITS, STRIDE_ONE
from midge_core.pace import interval_between, is_usable, stride_between
from midge_core.rotation import Rotation
from midge_core.surface import INFINITY, MAX_HOVER_SIGMA, NAN, NOT_CLOSING, MainSurface
from midge_core.weights import TRAINED
from midge_core.zones import AHEAD_SHARE, MAX_FOCAL_PX, ZonedFlow

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from collections.abc import Sequence

    from midge_core.flow import Roi
    from midge_core.surface import Closing


# Flow is in pixels a second, at the centre of the region. A sigma is one standard deviation.
Estimate = namedtuple(
    "Estimate", ("ttc_s", "divergence_per_s", "flow_x", "flow_y", "points", "ttc_sigma_s", "divergence_sigma_per_s")
)
UNKNOWN = Estimate(NAN, NAN, NAN, NAN, 0, NAN, NAN)

RATE_UNIT = 1 / (1 << RATE_BITS)
MAX_REPEATS, MAX_EXACT_REPEATS = 2, 8  # after these, a picture that stands still is believed; the very same one is hung
ZONE_SHARE = 0.07  # of a zone's rate: its cells lag, and may lie on more than one surface
ZONE_SIGMAS = 2  # its variance is cautious, so fewer are significant
FAST_RATE = 0.05
SAME_SHARE = 0.05  # a zone that is this close to the main surface is that surface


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
        x, y = self.flow.centre
        self._rotation = Rotation(self.flow, focal_px, (width - 1) / 2 - x, (height - 1) / 2 - y) if focal_px else None

    def _start(self, flow: ZonedFlow) -> None:
        self.flow = flow
        self._unknown_sectors = (NAN,) * len(flow.sector_verdicts)
        self._t_us: int | None = None
        self._interval_us = 0  # between the last two calls, or 0 if there is none to go by
        self._repeats = self._repeated_us = 0
        self._stuck = 0  # calls since the time last moved
        self._rates_rad_per_s: Sequence[float] | None = None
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
        allowed = MAX_EXACT_REPEATS if is_same else MAX_REPEATS if self._surface.has_stopped() else 0
        if usable and self._surface.pace.step_us and self._repeats < allowed:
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
        if self._rates_rad_per_s is None:
            return self.flow.state
        if not self._rotation:
            raise ValueError("a gyro needs the focal length, to turn rotation into pixels; give TimeToContact focal_px")
        return self._rotation.fit(self.flow.vectors, self.flow.count, self._rates_rad_per_s, span_us)

    def _report(self, estimate: Estimate, sectors_s: "tuple[float, ...] | None" = None) -> Estimate:
        self.estimate, self.sectors_s = estimate, sectors_s or self._unknown_sectors
        return estimate

    def _lose_surface(self) -> None:
        self._surface = MainSurface(self.flow)
        self._repeats = self._repeated_us = 0

    def _estimate(self, interval_us: int) -> Estimate:
        span_us, flow = self._repeated_us + interval_us, self.flow
        model = self._model(span_us) if flow.state[INLIERS] else flow.state
        if model and model[INLIERS]:
            main, x, y, points = self._surface.follow(model, span_us, interval_us)
            self._repeats = self._repeated_us = 0
        else:
            self._lose_surface()
            main, x, y, points = NOT_CLOSING, NAN, NAN, 0
        # With no flow, the camera's rotation is not known, and only a fast approach stands out from it.
        if not model or (not points and flow.verdicts[0] * RATE_UNIT < FAST_RATE):
            return self._report(UNKNOWN)
        per_s = 1e6 / (interval_us * self._surface.pace.stretch)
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
        sigma = math.sqrt(own_sigma * own_sigma + ((ZONE_SHARE + self._surface.pace.doubt) * zoom) ** 2)
        if abs(zoom * per_s - main[0]) < SAME_SHARE * main[0]:
            return main
        if abs(zoom) > ZONE_SIGMAS * own_sigma:
            return zoom * per_s, sigma * per_s
        return (0.0, sigma * per_s) if own_sigma < MAX_HOVER_SIGMA and not math.isnan(main[0]) else NOT_CLOSING
