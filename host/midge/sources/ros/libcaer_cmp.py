"""The ROS libcaer driver's compressed encoding: like EVT 3.0, but by columns, and timed from each message's base."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from midge.events import EVENT_DTYPE, MAX_SENSOR_SIDE_PX, Events
from midge.jit import kernel

# A word's kind is its top four bits.
_TIME_HIGH, _TIME_LOW, _ADDRESS_X, _ADDRESS_Y, _VECTOR_BASE_Y, _VECTOR_8 = range(6)
_VECTOR_ROWS = 8


def decode(messages: Iterable[tuple[NDArray[np.uint16], int]]) -> Iterator[Events]:
    """Each message is its words and its time base in µs."""
    column = 0, 0, 0
    for words, base_us in messages:
        events = np.empty(_count(words) + 1, EVENT_DTYPE)
        column = _decode(words, base_us, column, events)
        yield events[:-1]


@kernel
def _count(words: NDArray[np.uint16]) -> int:
    count = 0
    for word in words:
        count += word >> 12 == _ADDRESS_Y
        if word >> 12 == _VECTOR_8:
            for bit in range(_VECTOR_ROWS):
                count += word >> bit & 1
    return count


@kernel
def _decode(words: NDArray[np.uint16], base_us: int, column: tuple[int, ...], events: Events) -> tuple[int, int, int]:
    """`column` is the x, and the vector's y and polarity, that carry over. `events` has one spare place."""
    x, vector_y, polarity = column
    high = low = count = 0
    for index in range(len(words)):
        word = int(words[index])
        kind, value, address, flag = word >> 12, word & 0xFFF, word & 0x7FF, word >> 11 & 1
        high = value << 12 if kind == _TIME_HIGH else high
        low = value if kind == _TIME_LOW else low
        x = address if kind == _ADDRESS_X else x
        event = events[count]
        event.t, event.x, event.y, event.p = base_us + high + low, x, address, flag
        count += kind == _ADDRESS_Y
        if kind == _VECTOR_BASE_Y:
            vector_y, polarity = address, flag
        elif kind == _VECTOR_8:
            for bit in range(_VECTOR_ROWS):
                event = events[count]
                event.t, event.x, event.y, event.p = base_us + high + low, x, vector_y + bit, polarity
                count += value >> bit & 1
            vector_y = min(vector_y + _VECTOR_ROWS, MAX_SENSOR_SIDE_PX)
    return x, vector_y, polarity
