"""Sampling by γ (section III-C), and the choice of γ that keeps up with a live source."""

import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from midge.events import Events
from midge.jit import kernel

MIN_GAMMA = 0.2  # keeping up goes no lower, as intruders would be missed
BUSY_SHARE = 0.8  # of real time, that the monitor aims to use at most
ADAPT_EVERY_US = 50_000
CATCH_UP_US = 200_000  # a backlog is to be worked off in this time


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
