"""Sources that run by the wall clock: devices, and files that are paced. See docs/live.md."""

import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from midge.errors import InputError
from midge.events import NO_EVENTS, Events, made_up_events
from midge.sources.base import MAX_PACKET_EVENTS
from midge.sources.clock import Clock
from midge.sources.pixels import to_grey
from midge.sources.recording import Frame, Recording

TRANSIT_US = 20_000  # a device's events may still be on their way for this long
_MAX_DRIFT = 5e-4  # between a device's clock and the host's; crystals differ by a tenth of this
PACKET_US = 500
SETTLING_US = 5000  # for this long after an event, empty packets keep that pace, so that a job can finish its rows
QUIET_PACKET_US = 5000
_LONGEST_SLEEP_S = 0.05  # so that `stop` is noticed
_READ_AHEAD_PACKETS = 4

_Timed = tuple[Events, NDArray[np.int64]]  # with their times aligned, or each search would copy them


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
        for packet in made_up_events(self.width, self.height):
            process(packet)


class DeviceRecording(LiveRecording):
    """Each iteration opens the device, and its time counts from then."""

    is_device = True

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
                yield Frame(index, self.now_us, to_grey(pixels, self.resize))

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


class Replay(LiveRecording):
    """`--realtime`. Nothing is dropped. The clock waits for the first packet or frame, as that loads a job's code."""

    def __iter__(self) -> Iterator[Events]:
        return self._paced(_read_ahead(super().__iter__()))

    def _paced(self, blocks: Iterator[_Timed]) -> Iterator[Events]:
        latest_us = None
        for events, t_us in blocks:
            done = 0
            if latest_us is None:
                latest_us = t_us.item(0)
                done = int(t_us.searchsorted(latest_us + PACKET_US))
                self._set_clock(t_us.item(done - 1))
                yield events[:done]
                self._set_clock(self.now_us)
            while done < len(events):
                due_us = self.now_us + PACKET_US
                if self.now_us - latest_us > SETTLING_US:
                    due_us = min(max(due_us, t_us.item(done)), self.now_us + QUIET_PACKET_US)
                # The next block may hold events that are due already, so the clock must not pass this one's end.
                self.now_us = min(self._wait_for(min(due_us, t_us.item(-1))), t_us.item(-1))
                if self._stopped:
                    return
                first, done = done, int(t_us.searchsorted(self.now_us, "right"))
                latest_us = t_us.item(done - 1) if done > first else latest_us
                yield events[first:done] if done > first else NO_EVENTS

    def _windowed_frames(self) -> Iterator[Frame]:
        for count, frame in enumerate(super()._windowed_frames()):
            if frame.t_us is None:
                raise InputError(f"{self.path}: images have no times, and playing them needs their rate; give --fps N")
            if not count:
                self._set_clock(frame.t_us)
            self._wait_for(frame.t_us)
            if self._stopped:
                return
            self.now_us = frame.t_us
            yield frame
            if not count:
                self._set_clock(frame.t_us)

    def _set_clock(self, t_us: int) -> None:
        self.now_us, self._zero_s = t_us, time.perf_counter() - t_us / 1e6

    def _wait_for(self, t_us: int) -> int:
        """Returns the time on waking."""
        while (lag_s := self.lag_s(t_us)) < 0 and not self._stopped:
            time.sleep(min(-lag_s, _LONGEST_SLEEP_S))
        return t_us + int(lag_s * 1e6)


def _read_ahead(packets: Iterator[Events]) -> Iterator[_Timed]:
    """In a thread, because inflating one block takes longer than a row may be late."""

    def read() -> _Timed | None:
        events = next(packets, None)
        return None if events is None else (events, events["t"].copy())

    with ThreadPoolExecutor(1) as reader:
        pending = [reader.submit(read) for _ in range(_READ_AHEAD_PACKETS)]
        pending[-1].exception()  # start with a full queue
        while block := pending.pop(0).result():
            pending.append(reader.submit(read))
            yield block
