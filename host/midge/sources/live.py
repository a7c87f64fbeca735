"""What all live sources share, and the ones that are devices: cameras, webcams and boards. See docs/live.md."""

import math
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from midge.events import Events, from_columns
from midge.sources.base import MAX_PACKET_EVENTS
from midge.sources.clock import Clock
from midge.sources.pixels import to_grey
from midge.sources.recording import Frame, Recording

TRANSIT_US = 20_000  # a device's events may still be on their way for this long
_MAX_DRIFT = 5e-4  # between a device's clock and the host's; crystals differ by a tenth of this


class LiveRecording(Recording):
    """A source that runs by the wall clock."""

    live = True
    _zero_s = math.nan  # when the source's clock read 0, by time.perf_counter

    def lag_s(self, t_us: int) -> float:
        return time.perf_counter() - self._zero_s - t_us / 1e6

    def warm_up(self, make_process: Callable[[], Callable[[Any], object]], *, frames: bool = False) -> None:
        process = make_process()
        if frames or not self.has_events:
            pixels = np.random.default_rng(0).integers(0, 256, (self.height, self.width), np.uint8)
            process(pixels)
            process(np.roll(pixels, 1, axis=1))
            return
        for edge in range(40):  # of a small LED in the middle, at 1 kHz
            spot = np.arange(25)
            x, y = (self.width // 2 + spot % 5) % self.width, (self.height // 2 + spot // 5) % self.height
            process(from_columns(500 * edge + spot, x, y, np.full(len(spot), edge % 2)))


class DeviceRecording(LiveRecording):
    """Each iteration opens the device, and its time counts from then."""

    def __iter__(self) -> Iterator[Events]:
        self.require_events()
        return self._followed_packets()

    def origin_us(self) -> int:
        return 0

    def _followed_packets(self) -> Iterator[Events]:
        self._start_clock()
        for packet in Clock(self._source.wrap_us).mend(self._checked_packets(), live=True):
            if len(packet):
                packet["t"] += self._arrived(packet["t"].item(0), packet["t"].item(-1))
            else:
                self.now_us = max(self.now_us, self._latest_us + self._since_arrival_us() - TRANSIT_US)
            first, last = self._window_in(packet)
            for start in range(first, max(last, first + 1), MAX_PACKET_EVENTS):
                yield packet[start : min(start + MAX_PACKET_EVENTS, last)]
            if self._is_over():
                return

    def _windowed_frames(self) -> Iterator[Frame]:
        self._start_clock()
        for index, (stamp_us, pixels) in enumerate(self._stored_pictures()):
            stamp_us = round(time.perf_counter() * 1e6) if stamp_us is None else stamp_us
            self._arrived(stamp_us, stamp_us)
            if self._is_over():
                return
            if self.now_us >= (self._start_us or 0):
                yield Frame(index, self.now_us, to_grey(pixels, self._resize))

    def _is_over(self) -> bool:
        return self._stopped or (self._end_us is not None and self.now_us >= self._end_us)

    def _start_clock(self) -> None:
        self.now_us = self._latest_us = 0
        self._arrival_s: float | None = None
        self._shift_us: int | None = None

    def _since_arrival_us(self) -> int:
        if self._arrival_s is None:  # the device has only now opened, which can take seconds
            self._zero_s = self._arrival_s = time.perf_counter()
            return 0
        return round((time.perf_counter() - self._arrival_s) * 1e6)

    def _arrived(self, first_stamp_us: int, last_stamp_us: int) -> int:
        """Tie the clocks by the least delay seen, allowing for drift. Returns the shift from stamps to our time."""
        waited_us = self._since_arrival_us()
        if self._shift_us is None:
            self._shift_us = max(waited_us - last_stamp_us, self.now_us - first_stamp_us)
        self._arrival_s, self._latest_us = time.perf_counter(), last_stamp_us + self._shift_us
        self._zero_s = min(self._zero_s + _MAX_DRIFT * waited_us / 1e6, self._arrival_s - self._latest_us / 1e6)
        self.now_us = max(self.now_us, self._latest_us)
        return self._shift_us
