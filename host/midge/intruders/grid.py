"""The grid of cells, a few pixels each: its points and boxes, and the last third of a second of events counted on it.

A point is complex, x + iy, in cells of the padded grid, and a velocity is in cells per tick. A box is a centre and a
size. The `extent` is the sensor's size in cells.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from midge.events import EVENT_DTYPE, Events
from midge.jit import inline, kernel, signed

BLOCK = 8  # cells on a block's side, and in one 64-bit word. The grid is padded by a block all round
ORIGIN = complex(BLOCK, BLOCK)  # the sensor's first cell
TILE_COLUMNS, TILE_ROWS = 8, 6  # whatever the sensor's size
TILE_COUNT = TILE_COLUMNS * TILE_ROWS

WINDOW_TICKS = 3  # a cell's level is its count over this time: three periods of a 100 Hz lamp
DEPTH_TICKS = 32
MAX_SIGN = 3  # a cell's sign is ON less OFF, clipped to this, so that no one edge or hot pixel outvotes the rest
SHIFT, TWIST = 0, 1  # the background at the point z moves by shift + twist·z; the complex twist is zoom and roll
_MAX_COUNT = 255 // WINDOW_TICKS
_CELL_PX_BY_AREA = ((200_000, 2), (600_000, 3), (1_300_000, 4), (1 << 22, 6))
_PIXELS_PER_WATCHED_EVENT = 4  # at least, in a tick; bounds the memory and the time of the corner test
_EVEN_BYTES, _LANE_ONES = np.uint64(0x00FF00FF00FF00FF), np.uint64(0x0001000100010001)
_ABOVE_ONE = np.uint64(0xFEFEFEFEFEFEFEFE)

CELL_DTYPE = np.dtype([("x", "i2"), ("y", "i2"), ("sign", "i2"), ("label", "i2"), ("weight", "f4")], align=True)
Cells = NDArray[Any]
Bytes = NDArray[np.uint8]
Motion = NDArray[np.complex128]  # by ticks ago, then SHIFT or TWIST


@inline
def is_inside(point: complex, extent: complex) -> bool:
    """Whether the nearest cell is on the sensor."""
    x, y = point.real + (0.5 - BLOCK), point.imag + (0.5 - BLOCK)
    return (x >= 0) & (x < extent.real) & (y >= 0) & (y < extent.imag)


@inline
def middle(extent: complex) -> complex:
    return ORIGIN + extent * 0.5


@inline
def tiles_per_cell(extent: complex) -> complex:
    return complex(TILE_COLUMNS / math.ceil(extent.real), TILE_ROWS / math.ceil(extent.imag))


@inline
def tile_of(x: int, y: int, scale: complex) -> int:
    """`scale` is from `tiles_per_cell`."""
    return int((y - BLOCK) * scale.imag) * TILE_COLUMNS + int((x - BLOCK) * scale.real)


@inline
def length(point: complex) -> float:
    """Several times faster than abs()."""
    return math.sqrt(point.real**2 + point.imag**2)


@inline
def larger(point: complex) -> float:
    return max(point.real, point.imag)


@inline
def smaller(point: complex) -> float:
    return min(point.real, point.imag)


@inline
def lowest(point: complex, other: complex) -> complex:
    return complex(min(point.real, other.real), min(point.imag, other.imag))


@inline
def highest(point: complex, other: complex) -> complex:
    return complex(max(point.real, other.real), max(point.imag, other.imag))


@inline
def squared(point: complex) -> complex:
    """Each coordinate by itself."""
    return complex(point.real**2, point.imag**2)


@inline
def gap(centre: complex, size: complex, other_centre: complex, other_size: complex) -> complex:
    """Between two boxes, along each axis; negative where they overlap."""
    return highest(centre - other_centre, other_centre - centre) - (size + other_size) * 0.5


class Past(NamedTuple):
    """What the kernels need of the history, at the end of one tick."""

    tick: int
    extent: complex
    levels: Bytes  # by slot, polarity, row and column
    signs: NDArray[np.int8]  # by slot, row and column
    drift: Motion  # how far the background has moved since that many ticks ago


@inline
def slot(past: Past, lag: int) -> Any:
    """Where the levels and signs of `lag` ticks ago are. Unsigned, so that Numba skips its test for a minus."""
    return np.uint64((past.tick - lag) % DEPTH_TICKS)


@inline
def longest_lag(past: Past) -> int:
    """To the first window that was full."""
    return past.tick + 1 - WINDOW_TICKS


@inline
def drift_at(past: Past, lag: int, point: complex) -> complex:
    """How far the background that is now at `point` has moved in `lag` ticks."""
    moved: complex = past.drift[np.uint64(lag), SHIFT] + past.drift[np.uint64(lag), TWIST] * point
    return moved


class History:
    def __init__(self, width: int, height: int) -> None:
        self.cell_px = next(side for area, side in _CELL_PX_BY_AREA if width * height <= area)
        self.extent = complex(width, height) / self.cell_px
        block_rows, block_columns = (-(-side // (self.cell_px * BLOCK)) + 2 for side in (height, width))
        self.shape = block_rows * BLOCK, block_columns * BLOCK
        self.block_sums = np.zeros((2, block_rows, block_columns), np.int32)  # of the latest levels
        self.watched = np.zeros(self.shape, np.uint8)  # cells whose events go on to the corner test
        self._tick = 0  # the open one
        self._levels = np.zeros((DEPTH_TICKS, 2, *self.shape), np.uint8)
        self._signs = np.zeros((DEPTH_TICKS, *self.shape), np.int8)
        self._drift = np.zeros((DEPTH_TICKS, 2), np.complex128)
        self._columns = (np.arange(width) // self.cell_px + BLOCK).astype(np.uint32)
        self._row_starts = ((np.arange(height) // self.cell_px + BLOCK) * self.shape[1]).astype(np.uint32)
        self._counts = [np.zeros(2 * self.watched.size, np.uint8) for _ in range(WINDOW_TICKS)]  # the open tick first
        self._active = np.zeros(self.watched.size, CELL_DTYPE)
        self._kept, self._kept_count = np.empty(width * height // _PIXELS_PER_WATCHED_EVENT + 1, EVENT_DTYPE), 0

    def count(self, events: Events) -> None:
        self._kept_count = _count(
            events, self._columns, self._row_starts, self._counts[0], self.watched, self._kept, self._kept_count
        )

    def close_tick(self) -> tuple[Past, Cells, Events]:
        """Also gives the active cells, which have two events or more of a polarity, and the watched cells' events."""
        past = Past(self._tick, self.extent, self._levels, self._signs, self._drift)
        newest, middle, oldest = self._counts
        count = _close(newest, middle, oldest, past, self.block_sums, self._active)
        kept = self._kept[: self._kept_count]
        self._tick, self._counts, self._kept_count = self._tick + 1, [oldest, newest, middle], 0
        return past, self._active[:count], kept


@kernel
def _count(
    events: Events,
    columns: NDArray[np.uint32],
    row_starts: NDArray[np.uint32],
    counts: Bytes,
    watched: Bytes,
    kept: Events,
    kept_count: int,
) -> int:
    watched_cells = watched.reshape(-1)
    for index in range(len(events)):
        event = events[index]
        cell = row_starts[event["y"]] + columns[event["x"]]
        place = np.uint64(signed(cell) + (event["p"] != 0) * len(watched_cells))
        counts[place] = min(signed(counts[place]) + 1, _MAX_COUNT)
        kept[np.uint64(kept_count)] = event  # written always and kept sometimes, which spares a branch
        kept_count = min(kept_count + signed(watched_cells[cell]), len(kept) - 1)
    return kept_count


@inline
def _byte_sum(word: Any) -> Any:
    return ((word & _EVEN_BYTES) + (word >> np.uint64(8) & _EVEN_BYTES)) * _LANE_ONES >> np.uint64(48)


@kernel
def _close(newest: Bytes, middle: Bytes, oldest: Bytes, past: Past, block_sums: Any, active: Cells) -> int:
    level, sign = past.levels[slot(past, 0)].reshape(-1), past.signs[slot(past, 0)].reshape(-1)
    for cell in range(len(level)):
        level[cell] = newest[cell] + middle[cell] + oldest[cell]
        oldest[cell] = 0
    off, on = level[: len(sign)], level[len(sign) :]
    for cell in range(len(sign)):
        sign[cell] = min(max(np.int16(np.int16(on[cell]) - off[cell]), np.int16(-MAX_SIGN)), np.int16(MAX_SIGN))

    off_words, on_words, count = off.view(np.uint64), on.view(np.uint64), 0
    block_rows, block_columns = block_sums.shape[1:]
    for row in range(1, block_rows - 1):
        for column in range(1, block_columns - 1):
            off_sum = on_sum = np.uint64(0)
            for down in range(BLOCK):
                word = np.uint64((row * BLOCK + down) * block_columns + column)
                off_sum, on_sum = off_sum + _byte_sum(off_words[word]), on_sum + _byte_sum(on_words[word])
                if (off_words[word] | on_words[word]) & _ABOVE_ONE:
                    for across in range(BLOCK):
                        at, listed = word * np.uint64(BLOCK) + np.uint64(across), active[np.uint64(count)]
                        listed["x"], listed["y"], listed["sign"] = column * BLOCK + across, row * BLOCK + down, sign[at]
                        count += (off[at] | on[at]) > 1
            block_sums[0, row, column], block_sums[1, row, column] = off_sum, on_sum
    return count
