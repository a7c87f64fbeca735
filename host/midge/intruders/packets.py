"""What goes into the monitor and what comes out: packets, their sampling by γ (section III-C), and rows."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from midge.errors import InputError
from midge.events import Events, as_events
from midge.jit import kernel

TICK_US = 10_000
ROW_DTYPE = np.dtype(
    [("t_us", "<i8"), ("id", "<i8"), *((name, "<f4") for name in ("x", "y", "left", "top", "right", "bottom"))]
)

Rows = NDArray[Any]

MIN_GAMMA = 0.2  # keeping up goes no lower, as intruders would be missed
BUSY_SHARE = 0.8  # of real time, that the monitor aims to use at most
ADAPT_EVERY_US = 50_000
CATCH_UP_US = 200_000  # a backlog is to be worked off in this time


def on_sensor(packet: Events, width: int, height: int) -> Events:
    """The packet as EVENT_DTYPE. The loops after this one trust its coordinates."""
    events = as_events(packet)
    if (index := _first_outside(events, width, height)) >= 0:
        t_us, x, y, _ = events[index]
        raise InputError(f"the event at t={t_us} µs, x={x}, y={y} is outside the {width}x{height} sensor")
    return events


@kernel
def _first_outside(events: Events, width: int, height: int) -> int:
    for index in range(len(events)):
        if events[index]["x"] >= width or events[index]["y"] >= height:
            return index
    return -1


@kernel
def first_from(events: Events, start: int, t_us: int) -> int:
    """The index of the first event from `start` on that is at `t_us` or later, or else the packet's length."""
    rest = events[start:]
    for index in range(len(rest)):
        if rest[index]["t"] >= t_us:
            return start + index
    return len(events)


class Sampler:
    """Each event has its own draw, which depends only on the seed and on its place in the stream."""

    def __init__(self, gamma: float, seed: int) -> None:
        self.gamma = gamma
        self.offered = self.taken = 0
        self._key = int(np.random.SeedSequence(seed).generate_state(1)[0]) << 24

    def choose(self, count: int) -> NDArray[np.bool_]:
        """Which of the next `count` events to take."""
        chosen = np.empty(count, np.bool_)
        self.taken += _draw(self._key + self.offered, self.gamma, chosen)
        self.offered += count
        return chosen

    def thin(self, events: Events) -> Events:
        if self.gamma < 1:
            return events.compress(self.choose(len(events)))
        self.offered += len(events)
        self.taken += len(events)
        return events


@kernel
def _draw(first: int, gamma: float, chosen: NDArray[np.bool_]) -> int:
    """The draws are a multiply-and-shift hash of a counter."""
    limit, count = np.uint64(gamma * 2**32), 0
    for index in range(len(chosen)):
        bits = np.uint64(first + index) * np.uint64(0x9E3779B97F4A7C15)
        bits = (bits ^ bits >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
        chosen[index] = bits >> np.uint64(32) < limit
        count += chosen[index]
    return count


class Pacer:
    """Compares the time spent on the stream with the time that it spans, and scales γ to fit."""

    def __init__(self, clock: Callable[[], float] = time.perf_counter) -> None:
        """`clock` gives seconds."""
        self.clock = clock
        self._busy_s = 0.0
        self._since_us: int | None = None

    def adapt(self, gamma: float, max_gamma: float, busy_s: float, now_us: int, behind_us: int) -> float:
        """The next γ. `behind_us` is the backlog that the source reports, which counts as work still to do."""
        if self._since_us is None:
            self._since_us = now_us
            return gamma
        self._busy_s += busy_s
        if (span_us := now_us - self._since_us) < ADAPT_EVERY_US:
            return gamma
        load = self._busy_s * 1e6 / span_us * (1 + max(behind_us, 0) / CATCH_UP_US)
        self._busy_s, self._since_us = 0.0, now_us
        factor = min(max(BUSY_SHARE / max(load, 1e-3), 0.5), 1.1)  # quick to shed, slow to take back
        return min(max(gamma * factor, MIN_GAMMA), max_gamma)
