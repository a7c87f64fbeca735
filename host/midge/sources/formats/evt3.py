"""Prophesee's EVT 3.0: 16-bit words, each of which changes part of a state or gives events from it.

Decoded here and not by faery, which never lets time go back. Sensors do send TIME_LOW words out of order, so its
times are late on real files, and it stops time at a reset or at a wrap with a word missing.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from midge.events import EVENT_DTYPE, MAX_SENSOR_SIDE_PX, NO_EVENTS, Events
from midge.jit import inline, kernel
from midge.sources.base import MAX_PACKET_EVENTS

# A word's kind is its top four bits.
_ADDRESS_Y, _ADDRESS_X, _VECTOR_BASE_X, _VECTOR_12, _VECTOR_8, _TIME_LOW, _TIME_HIGH = 0, 2, 3, 4, 5, 6, 8
_RARE_KINDS = sum(1 << kind for kind in (_VECTOR_BASE_X, _VECTOR_12, _VECTOR_8, _TIME_HIGH))
_TIME_HIGH_PERIOD = 1 << 12  # in ticks of 4,096 µs: 16.8 s
_LATE_TICKS = 16  # a TIME_HIGH this far behind a wrap is late, not 16.8 s ahead
_MAX_WORD_EVENTS = 12
_NO_TIME_HIGH = -1
_STATE = np.dtype([(name, np.int64) for name in ("t", "high", "ticks", "x", "y", "p")])


def decode(blocks: Iterable[NDArray[np.uint16]], t0_us: int) -> Iterator[Events]:
    state = np.zeros(1, _STATE)
    state["t"], state["high"] = t0_us, _NO_TIME_HIGH
    for words in blocks:
        if not len(words):
            yield NO_EVENTS  # a camera's sign of a quiet scene
        while len(words):
            events = np.empty(MAX_PACKET_EVENTS, EVENT_DTYPE)
            used, count = _decode(words, t0_us, state, events)
            words = words[used:]
            yield events[:count]


def from_first_time(blocks: Iterator[NDArray[np.uint16]]) -> Iterator[NDArray[np.uint16]]:
    """For a stream joined in the middle: leave out the events before its first TIME_HIGH, which have no time."""
    for words in blocks:
        timed = words >> 12 == _TIME_HIGH
        first = int(timed.argmax()) if timed.any() else len(words)
        untimed = words[:first]
        yield untimed[~np.isin(untimed >> 12, (_ADDRESS_X, _VECTOR_12, _VECTOR_8))]
        if first < len(words):
            yield words[first:]
            yield from blocks


@inline
def _put(event: Any, t_us: int, x: int, y: int, polarity: int) -> None:
    event.t, event.x, event.y, event.p = t_us, x, y, polarity


@inline
def _ticks_between(previous: int, high: int) -> int:
    if previous == _NO_TIME_HIGH:
        return high
    step = high - previous
    if step < -_TIME_HIGH_PERIOD // 2:
        return step + _TIME_HIGH_PERIOD
    return step - _TIME_HIGH_PERIOD if step >= _TIME_HIGH_PERIOD - _LATE_TICKS else step


@kernel
def _decode(words: NDArray[np.uint16], t0_us: int, states: NDArray[Any], events: Events) -> tuple[int, int]:
    """Go on until the words end or `events` is full. Returns how many of each were used."""
    state = states[0]
    t_us, high, ticks, vector_x, y, polarity = state.t, state.high, state.ticks, state.x, state.y, state.p
    used = count = 0
    while used < len(words) and count <= len(events) - _MAX_WORD_EVENTS:
        word = int(words[used])
        used += 1
        kind, value, address, flag = word >> 12, word & 0xFFF, word & 0x7FF, word >> 11 & 1
        # The commonest words come in no order, so they are handled without branches.
        y = address if kind == _ADDRESS_Y else y
        t_us = t0_us + (ticks << 12) + value if kind == _TIME_LOW else t_us
        _put(events[count], t_us, address, y, flag)
        count += kind == _ADDRESS_X
        is_repeat = word == _TIME_HIGH << 12 | high
        if not _RARE_KINDS >> kind & (not is_repeat):
            continue
        if kind == _TIME_HIGH:
            ticks += _ticks_between(high, value)
            t_us, high = t0_us + (ticks << 12), value
        elif kind == _VECTOR_BASE_X:
            vector_x, polarity = address, flag
        else:
            width = 12 if kind == _VECTOR_12 else 8
            for bit in range(width):
                _put(events[count], t_us, vector_x + bit, y, polarity)
                count += value >> bit & 1
            vector_x = min(vector_x + width, MAX_SENSOR_SIDE_PX)
    state.t, state.high, state.ticks, state.x, state.y, state.p = t_us, high, ticks, vector_x, y, polarity
    return used, count
