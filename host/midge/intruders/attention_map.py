"""The attention priority map Ω (section III-C, equation 2)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from midge.events import Events
from midge.jit import inline, kernel, signed

BUFFER_LENGTH = 100  # m
WINDOW_PX = 11  # l
THRESHOLD = 0.5  # ω
_REACH_PX = WINDOW_PX // 2
_DISTANCES = abs(np.arange(WINDOW_PX) - _REACH_PX)
_WEIGHTS = (WINDOW_PX - np.add.outer(_DISTANCES, _DISTANCES) + 1).astype(np.int16)
_STATE = np.dtype([("count", "i8"), ("best_row", "i8"), ("x", "i8", BUFFER_LENGTH), ("y", "i8", BUFFER_LENGTH)])

Map = NDArray[np.int16]


class AttentionMap:
    """Remembers the last m events that it was given."""

    def __init__(self, width: int, height: int) -> None:
        self._padded = np.zeros((height + 2 * _REACH_PX, width + 2 * _REACH_PX), np.int16)
        self._row_bounds = np.zeros(len(self._padded), np.int16)  # no value in the row is higher
        self._state = np.zeros(1, _STATE)

    def attend(self, events: Events, chosen: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Add the chosen events, and say which of them attract attention."""
        attended = np.zeros(len(events), np.bool_)
        _attend(events, chosen, self._padded, self._row_bounds, self._state, attended)
        return attended


@inline
def _stamp(padded: Map, row_bounds: Map, x: int, y: int, sign: int) -> None:
    for down in range(WINDOW_PX):
        highest = row_bounds[y + down]
        for across in range(WINDOW_PX):
            padded[y + down, np.uint64(x + across)] += sign * _WEIGHTS[down, across]
            highest = max(highest, padded[y + down, np.uint64(x + across)])
        row_bounds[y + down] = highest


@inline
def _exceeds(padded: Map, row_bounds: Map, state: Any, limit: float) -> bool:
    """Whether the map's maximum is above `limit`. Only rows whose bound leaves that open are searched."""
    for turn in range(_REACH_PX - 1, len(padded) - _REACH_PX):
        row = turn if turn >= _REACH_PX else state["best_row"]
        if row_bounds[row] > limit:
            values, highest = padded[row, _REACH_PX:-_REACH_PX], np.int16(0)
            for column in range(len(values)):
                highest = max(highest, values[column])
            row_bounds[row] = highest
            if highest > limit:
                state["best_row"] = row
                return True
    return False


@kernel
def _attend(
    events: Events, chosen: NDArray[np.bool_], padded: Map, row_bounds: Map, states: Any, attended: NDArray[np.bool_]
) -> None:
    state = states[0]
    for index in range(len(events)):
        if chosen[index]:
            x, y, slot = signed(events[index]["x"]), signed(events[index]["y"]), state["count"] % BUFFER_LENGTH
            if state["count"] >= BUFFER_LENGTH:
                _stamp(padded, row_bounds, state["x"][slot], state["y"][slot], -1)
            state["x"][slot], state["y"][slot], state["count"] = x, y, state["count"] + 1
            _stamp(padded, row_bounds, x, y, 1)
            attended[index] = not _exceeds(padded, row_bounds, state, padded[y + _REACH_PX, x + _REACH_PX] / THRESHOLD)
