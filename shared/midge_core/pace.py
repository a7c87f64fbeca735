"""How long a motion took. Frames are dropped and repeated before they get their times, so the times may not say."""

from midge_core._kernels import MAX_STRIDE, STRIDE_ONE

TICKS_PERIOD_US = 1 << 30  # where MicroPython's ticks_us wraps
MAX_INTERVAL_RATIO = 16  # an interval this much longer or shorter than the last is a pause or a faulty clock
MAX_SKIP = 4
SKIP_TOLERANCE = 0.15
MAX_PERIOD = 50  # in steps, of the mends in a converted video


def interval_between(last_us: int, t_us: int) -> int:
    interval_us = t_us - last_us
    return interval_us + TICKS_PERIOD_US if -TICKS_PERIOD_US < interval_us < -TICKS_PERIOD_US // 2 else interval_us


def is_usable(interval_us: int, last_us: int) -> bool:
    """`last_us` is the interval before, or 0 if there is none to go by."""
    if last_us:
        return last_us // MAX_INTERVAL_RATIO < interval_us < last_us * MAX_INTERVAL_RATIO
    return interval_us > 0


def stride_between(interval_us: int, last_us: int) -> int:
    """Their ratio in Q14, in whole numbers that stay small: floats differ between the board and the host."""
    return min(((interval_us << 6) + last_us // 2) // last_us * (STRIDE_ONE >> 6), MAX_STRIDE)


class Pace:
    """Motion that is just 1, 2, 3 or 4 intervals' worth took that long, whatever the times say: its step is mended.

    Mends at an even pace are a video that was converted to another rate, whose times are right only on average. A step
    then took `stretch` times as long. `doubt` is the share by which a time may be wrong until that is clear.
    """

    def __init__(self) -> None:
        self.step_us, self.stretch, self.doubt = 0, 1.0, 0.0
        self._since = MAX_PERIOD  # steps since the last mend
        self._period = self._stepped_us = 0

    def step(self, span_us: int, interval_us: int, steps: "float | None") -> float:
        """`steps` is this motion over the last one, if that is clear. Returns this step's time over the last one's."""
        step_us = span_us
        if steps is not None and self.step_us and self._since:  # it is never believed twice in a row
            intervals = steps * self.step_us / interval_us
            whole = round(intervals)
            is_whole = whole <= MAX_SKIP and abs(intervals - whole) < SKIP_TOLERANCE * whole
            if is_whole and whole != round(span_us / interval_us):
                step_us = whole * interval_us
        self._note(span_us, step_us)
        stride, self.step_us = step_us / (self.step_us or step_us), step_us
        return stride

    def _note(self, span_us: int, step_us: int) -> None:
        if self._since < MAX_PERIOD:
            self._since, self._stepped_us = self._since + 1, self._stepped_us + step_us
        if step_us != span_us:
            if self._since < MAX_PERIOD:
                stretch = 1 + (span_us - step_us) / self._stepped_us
                is_even = abs(self._since - self._period) <= 1
                self.doubt = abs(stretch - self.stretch) / 2
                self.stretch, self._period = (stretch + self.stretch) / 2 if is_even else 1.0, self._since
                if is_even and abs(self.stretch - 1) < 2 * self.doubt:  # the first even pace has no past to average
                    self.stretch = stretch
            self._since = self._stepped_us = 0
        elif self._since > 2 * self._period or self._since == MAX_PERIOD:
            self.stretch, self.doubt = 1.0, 0.0
