"""`--realtime`: a file played at the speed at which it was recorded."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from midge.errors import InputError
from midge.events import NO_EVENTS, Events
from midge.sources.live import LiveRecording
from midge.sources.recording import Frame

PACKET_US = 500
SETTLING_US = 5000  # for this long after an event, empty packets keep that pace, so that a job can finish its rows
QUIET_PACKET_US = 5000
_LONGEST_SLEEP_S = 0.05  # so that `stop` is noticed
_READ_AHEAD_PACKETS = 4

_Timed = tuple[Events, NDArray[np.int64]]  # with their times aligned, or each search would copy them


class Replay(LiveRecording):
    """Nothing is dropped. The clock waits for the first packet or frame to be processed, as that loads a job's code."""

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
                raise InputError(f"{self.path}: images have no times, so --realtime needs their rate; give --fps N")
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
