"""The events that the background does not explain.

The paper's attention map counts every event. Here a cell counts only for what exceeds noise, changing light, flicker,
and the events that the same spot of background made a moment ago.
"""

import math

import numpy as np
from numpy.typing import NDArray

from midge.intruders.grid import (
    BLOCK,
    TILE_COUNT,
    WINDOW_TICKS,
    Cells,
    Past,
    drift_at,
    is_inside,
    length,
    longest_lag,
    middle,
    slot,
    tile_of,
    tiles_per_cell,
)
from midge.jit import inline, kernel, signed

MAX_LAG_TICKS, MAX_TRAVEL = 27, 12.0  # the longest look back, and the most cells that the background may move in it
MARGIN, SMOOTH_MARGIN, RECENT_MARGIN = 1.3, 1.18, 1.5  # a cell may have this many times the events expected of it
NOISE_DEVIATIONS, LIGHT_MARGIN = 2.5, 1.5
SMOOTH_REACH = 3  # cells
FLICKER_LAG_TICKS = 9
# The camera has changed its speed or direction if more tiles than intruders would cover have this much excess.
CLUTTER_TILES, CLUTTER_WEIGHT = 15, 20.0
RECENT_LAGS_TICKS = (8, 5, 3)  # then these are looked at too, in turn, until the clutter is explained
_UNKNOWN = 255
_AS_FLOAT = np.arange(256, dtype=np.float32)  # the larger of two floats takes no branch; of two bytes it does

Floats = NDArray[np.float32]


@inline
def _quiet_level(block_sums: NDArray[np.int32], histogram: NDArray[np.int64]) -> float:
    """The noise in a cell, judged by the quietest third of the blocks."""
    rows, columns = block_sums.shape[1:]
    for row in range(1, rows - 1):
        for column in range(1, columns - 1):
            histogram[min(block_sums[0, row, column], block_sums[1, row, column], len(histogram) - 1)] += 1
    level, blocks = 0, histogram[0]
    while 3 * blocks < (rows - 2) * (columns - 2):
        level += 1
        blocks += histogram[level]
    return level / BLOCK**2


@inline
def _set_floors(floors: Floats, block_sums: NDArray[np.int32], quiet: float, extent: complex) -> None:
    """For each polarity and block, the level that noise and changing light can reach.

    Light shows as a surplus of one polarity over a wide area. A passing object gives as many ON events as OFF.
    """
    for row in range(1, block_sums.shape[1] - 1):
        down = min((row + 1) * BLOCK, extent.imag) - max(row - 2, 0) * BLOCK
        for column in range(1, block_sums.shape[2] - 1):
            across, surplus = min((column + 1) * BLOCK, extent.real) - max(column - 2, 0) * BLOCK, 0
            for near in range(9):
                y, x = np.uint64(row - 1 + near // 3), np.uint64(column - 1 + near % 3)
                surplus += block_sums[1, y, x] - block_sums[0, y, x]
            lit = quiet + LIGHT_MARGIN * abs(surplus) / (across * down)
            floors[int(surplus > 0), row, column], floors[int(surplus <= 0), row, column] = _reach(lit), _reach(quiet)


@inline
def _reach(mean: float) -> float:
    return max(1.0, 0.5 + mean + NOISE_DEVIATIONS * math.sqrt(mean))


@inline
def _level(past: Past, lag: int, polarity: int, x: int, y: int) -> int:
    return signed(past.levels[slot(past, lag), np.uint64(polarity), np.uint64(y), np.uint64(x)])


@inline
def _level_before(past: Past, lag: int, polarity: int, x: int, y: int) -> int:
    """The highest level within a cell of where this spot of background was."""
    before = complex(x, y) - drift_at(past, lag, complex(x, y))
    if lag > longest_lag(past) or not is_inside(before, past.extent):
        return _UNKNOWN
    level, left, top = np.float32(0), int(before.real - 0.5), int(before.imag - 0.5)
    for down in range(3):
        for across in range(3):
            near = _AS_FLOAT[np.uint64(_level(past, lag, polarity, left + across, top + down))]
            level = near if near > level else level
    return int(level)


@inline
def _usual_level(past: Past, lag: int, polarity: int, x: int, y: int, enough: float) -> int:
    """The median of three earlier levels, since an intruder's trail is in only one. Stops early at `enough`."""
    first, second = _level_before(past, lag, polarity, x, y), _level_before(past, 2 * lag, polarity, x, y)
    low, high = min(first, second), max(first, second)
    if low >= enough or high == _UNKNOWN:
        return low
    third = _level_before(past, 3 * lag, polarity, x, y)
    return low if third == _UNKNOWN else max(low, min(high, third))


@inline
def _smooth_level(past: Past, polarity: int, x: int, y: int) -> float:
    """What the cells on either side imply. A patch of light is smooth both ways; an edge is not."""
    across = _level(past, 0, polarity, x - SMOOTH_REACH, y) + _level(past, 0, polarity, x + SMOOTH_REACH, y)
    down = _level(past, 0, polarity, x, y - SMOOTH_REACH) + _level(past, 0, polarity, x, y + SMOOTH_REACH)
    return min(across, down) / 2


@inline
def _flicker(past: Past, x: int, y: int) -> int:
    """The level that both polarities have kept up in this cell."""
    level = _UNKNOWN
    for turn in range(3):
        if level:
            lag = turn * FLICKER_LAG_TICKS
            level = min(level, _level(past, lag, 0, x, y), _level(past, lag, 1, x, y))
    return level


@inline
def _excess(past: Past, lag: int, floors: Floats, x: int, y: int) -> float:
    total = 0.0
    for polarity in range(2):
        level = _level(past, 0, polarity, x, y)
        floor = floors[polarity, np.uint64(y // BLOCK), np.uint64(x // BLOCK)]
        if level > floor:
            allowed = max(floor, SMOOTH_MARGIN * _smooth_level(past, polarity, x, y) + 0.5)
            if level > allowed:
                usual = _usual_level(past, lag, polarity, x, y, (level - 0.5) * (1 / MARGIN))
                total += max(level - max(allowed, MARGIN * usual + 0.5), 0.0)
    return total - 4 * _flicker(past, x, y) if total > 0 else 0.0


@inline
def _recent_excess(past: Past, lag: int, x: int, y: int) -> float:
    total = 0.0
    for polarity in range(2):
        level = _level(past, 0, polarity, x, y)
        if level > 2:
            total += max(level - 2 - RECENT_MARGIN * _level_before(past, lag, polarity, x, y), 0.0)
    return total


@inline
def _is_cluttered(cells: Cells, extent: complex, weights: NDArray[np.float64]) -> bool:
    scale, count = tiles_per_cell(extent), 0
    for cell in cells:
        weights[tile_of(cell["x"], cell["y"], scale)] += cell["weight"]
    for tile in range(TILE_COUNT):
        count, weights[tile] = count + (weights[tile] >= CLUTTER_WEIGHT), 0
    return count >= CLUTTER_TILES


@inline
def _discount_loners(cells: Cells, scratch: Floats) -> None:
    """An excess counts only as far as the neighbours have one too, which a hot pixel's do not."""
    for cell in cells:
        scratch[cell["y"], cell["x"]] = cell["weight"]
    for cell in cells:
        around = -cell["weight"]
        for near in range(9):
            around += scratch[np.uint64(cell["y"] - 1 + near // 3), np.uint64(cell["x"] - 1 + near % 3)]
        cell["weight"] = min(cell["weight"], around) if around > 1e-3 else 0
    for cell in cells:
        scratch[cell["y"], cell["x"]] = 0


@kernel
def weigh(cells: Cells, past: Past, block_sums: NDArray[np.int32], max_weight: float, scratch: Floats) -> int:
    """Move the cells that have an excess to the front, with it as their weight, and return how many.

    `scratch` is a grid of zeros, and is left so.
    """
    floors, tile_weights = np.empty(block_sums.shape, np.float32), np.zeros(TILE_COUNT)
    _set_floors(floors, block_sums, _quiet_level(block_sums, np.zeros(256, np.int64)), past.extent)
    lag = max(min(MAX_LAG_TICKS, longest_lag(past)) // 3, WINDOW_TICKS)
    while lag > WINDOW_TICKS and length(drift_at(past, 3 * lag, middle(past.extent))) > MAX_TRAVEL:
        lag -= 1
    count = 0
    for index in range(len(cells)):
        cell = cells[index]
        cell["weight"] = min(_excess(past, lag, floors, signed(cell["x"]), signed(cell["y"])), max_weight)
        cells[np.uint64(count)] = cell
        count += cell["weight"] > 0
    for lag in RECENT_LAGS_TICKS:
        if lag <= longest_lag(past) and _is_cluttered(cells[:count], past.extent, tile_weights):
            cluttered, count = cells[:count], 0
            for cell in cluttered:
                cell["weight"] = min(_recent_excess(past, lag, signed(cell["x"]), signed(cell["y"])), cell["weight"])
                cells[np.uint64(count)] = cell
                count += cell["weight"] > 0
    _discount_loners(cells[:count], scratch)
    return count
