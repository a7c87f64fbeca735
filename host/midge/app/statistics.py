"""Event density, and histograms of the intervals at each pixel. Equation numbers are Hofstetter's."""

import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from midge.copying import Copyable
from midge.errors import InputError
from midge.events import Events, as_events, check_sensor
from midge.jit import kernel

INTERVALS = ("on_to_off", "off_to_on", "rise_to_rise")
ON_TO_OFF, OFF_TO_ON, RISE_TO_RISE = range(len(INTERVALS))
SHORTEST_US, LONGEST_US = 10, 1_000_000
NOISE_US = 50  # t_noise of eq. 3.13
EDGES_US = np.unique(np.geomspace(SHORTEST_US, LONGEST_US, 301).round().astype(np.int64))  # each 4 % more
_BIN_WIDTHS = np.diff(np.log(EDGES_US))
_NEVER = -(2**62)
_PIXEL = np.dtype([("events", "i8"), ("last_us", "i8", 2), ("rise_us", "i8"), ("is_on", "i8")])


class Peak(NamedTuple):
    position_us: float  # eq. 3.13, refined to the mean of the highest bin and its neighbours
    width_us: int  # at half the maximum, eq. 3.16
    support: float  # its share of the intervals, eq. 3.17


class EventStatistics(Copyable):
    """Feed it packets. `roi` is x, y, width and height; events outside it count only toward the duration."""

    def __init__(self, width: int, height: int, roi: Sequence[int] | None = None) -> None:
        check_sensor(width, height)
        roi = (0, 0, width, height) if roi is None else tuple(roi)
        if len(roi) != 4 or not all(isinstance(number, numbers.Integral) for number in roi):
            raise InputError(f"a region is x, y, width and height in whole pixels, not {roi}")
        self.roi = left, top, across, down = tuple(map(int, roi))
        if not (0 <= left < left + across <= width and 0 <= top < top + down <= height):
            raise InputError(f"the region {left},{top},{across},{down} is not inside the {width}x{height} sensor")
        self._pixels = np.zeros((down, across), _PIXEL)
        self._pixels["last_us"] = self._pixels["rise_us"] = _NEVER
        self._bin_of = np.repeat(np.arange(len(_BIN_WIDTHS), dtype=np.int16), np.diff(EDGES_US))
        self._bins = np.zeros((len(INTERVALS), len(_BIN_WIDTHS), 2), np.int64)  # how many, and their sum
        self._start_us: int | None = None
        self.duration_us = 0

    def process(self, packet: Events) -> None:
        events = as_events(packet)
        if len(events):
            if self._start_us is None:
                self._start_us = int(events["t"][0])
            self.duration_us = int(events["t"][-1]) - self._start_us
            _count(events, self.roi[0], self.roi[1], self._pixels, self._bin_of, self._bins)

    def density(self) -> NDArray[np.float64]:
        """Events a second at each pixel of the region, by row and column (eq. 3.1)."""
        return np.asarray(self._pixels["events"] * (1e6 / max(self.duration_us, 1)))

    def counts(self, interval: str) -> NDArray[np.int64]:
        """How many of one of INTERVALS fell between each two of EDGES_US."""
        return np.array(self._bins[INTERVALS.index(interval), :, 0])

    def histogram(self, interval: str) -> NDArray[np.float64]:
        """Each bin's share (eq. 3.9), evened out where whole microseconds make the bins unequal."""
        counts = self.counts(interval)
        shares: NDArray[np.float64] = counts / max(counts.sum(), 1) * np.median(_BIN_WIDTHS) / _BIN_WIDTHS
        return shares

    def peak(self, interval: str) -> Peak | None:
        heights = self.histogram(interval) * (EDGES_US[:-1] >= NOISE_US)
        if not heights.any():
            return None
        top = int(heights.argmax())
        low = np.flatnonzero(np.r_[heights, 0] < heights[top] / 2)
        first, end = low[low < top].max() + 1, low[low > top].min()
        count, total_us = self._bins[INTERVALS.index(interval), top - 1 : top + 2].sum(axis=0).tolist()
        counts = self.counts(interval)
        return Peak(
            total_us / count, int(EDGES_US[end] - EDGES_US[first]), float(counts[first:end].sum() / counts.sum())
        )


@kernel
def _count(
    events: Events, left: int, top: int, pixels: NDArray[Any], bin_of: NDArray[np.int16], bins: NDArray[np.int64]
) -> None:
    def add(interval: int, span_us: int) -> None:
        if SHORTEST_US <= span_us < LONGEST_US:
            bins[interval, bin_of[span_us - SHORTEST_US], 0] += 1
            bins[interval, bin_of[span_us - SHORTEST_US], 1] += span_us

    for index in range(len(events)):
        event = events[index]
        row, column = event["y"] - top, event["x"] - left
        if not (0 <= row < pixels.shape[0] and 0 <= column < pixels.shape[1]):
            continue
        pixel, t_us, is_on = pixels[row, column], event["t"], 1 if event["p"] else 0
        # Eq. 3.7 and 3.8: since this pixel's latest event of the other polarity.
        add(OFF_TO_ON if is_on else ON_TO_OFF, t_us - pixel["last_us"][1 - is_on])
        if is_on and not pixel["is_on"]:
            add(RISE_TO_RISE, t_us - pixel["rise_us"])
            pixel["rise_us"] = t_us
        pixel["last_us"][is_on], pixel["is_on"] = t_us, is_on
        pixel["events"] += 1
