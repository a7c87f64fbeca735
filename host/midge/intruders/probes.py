"""How well the edges of some cells match those of an earlier tick, at each of a square of shifts.

Probes are the cells that speak for the background: the strongest of each patch of the image, in the order of their
tiles. Each tile's say is capped, so that an intruder counts only for its area, however many events it makes.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from midge.intruders.grid import (
    BLOCK,
    CELL_DTYPE,
    TILE_COLUMNS,
    TILE_COUNT,
    TILE_ROWS,
    WINDOW_TICKS,
    Cells,
    Past,
    drift_at,
    gap,
    is_inside,
    larger,
    middle,
    slot,
    tiles_per_cell,
)
from midge.intruders.tracks import Tracks
from midge.jit import inline, kernel

REACH = 4  # cells; under a block, which is the grid's padding
SIDE = 2 * REACH + 1

Surface = NDArray[np.float64]  # SIDE by SIDE

PATCHES = 4  # on a tile's side
PER_TILE = PATCHES * PATCHES
MAX_SCORE = 4.0  # of a tile, in standard deviations of chance
MAX_AGREEMENT = 3  # of a tile, in probes
_MIN_VARIANCE = 16.0  # keeps a tile with a probe or two from looking sure
_WEAK_SEARCH = 4  # cells on a side, that are searched for a single event when a patch has no active cell


@inline
def vote(surface: NDArray[np.int32], past: Past, lag: int, point: complex, sign: int) -> None:
    """Add the products of one cell's sign with the earlier signs around `point`, which is inside the sensor."""
    then, left, top = slot(past, lag), int(point.real + 0.5) - REACH, int(point.imag + 0.5) - REACH
    for down in range(SIDE):
        for across in range(SIDE):
            surface[down, across] += sign * past.signs[then, np.uint64(top + down), np.uint64(left + across)]


@inline
def peak(surface: NDArray[Any]) -> complex:
    """The whole shift with the highest score."""
    best_down = best_across = REACH
    for down in range(SIDE):
        for across in range(SIDE):
            if surface[down, across] > surface[best_down, best_across]:
                best_down, best_across = down, across
    return complex(best_across - REACH, best_down - REACH)


@inline
def _spline(offset: float) -> tuple[float, float, float]:
    return (0.5 - offset) ** 2 / 2, 0.75 - offset**2, (0.5 + offset) ** 2 / 2


@inline
def smooth_at(surface: Surface, shift: complex) -> float:
    """The score at a fractional shift, by a quadratic spline. Past the square's edge, the score at the edge."""
    x, y = min(max(shift.real + REACH, 0.5), SIDE - 1.501), min(max(shift.imag + REACH, 0.5), SIDE - 1.501)
    column, row, total = int(x + 0.5), int(y + 0.5), 0.0
    across_weights, down_weights = _spline(x - column), _spline(y - row)
    for down in range(3):
        for across in range(3):
            score = surface[np.uint64(row - 1 + down), np.uint64(column - 1 + across)]
            total += down_weights[down] * across_weights[across] * score
    return total


def no_probes() -> Cells:
    """By tile, then patch. A probe whose sign is 0 is none."""
    return np.zeros((TILE_COUNT, PER_TILE), CELL_DTYPE)


@inline
def _probe_of(probes: Cells, row: int, column: int) -> Any:
    return probes[row // PATCHES * TILE_COLUMNS + column // PATCHES, row % PATCHES * PATCHES + column % PATCHES]


@inline
def _find_weak(probe: Any, past: Past, left: int, top: int) -> None:
    now, found = slot(past, 0), 0
    for place in range(_WEAK_SEARCH**2):
        sign = past.signs[now, np.uint64(top + place // _WEAK_SEARCH), np.uint64(left + place % _WEAK_SEARCH)]
        found = place if abs(sign) == 1 else found
    probe["x"], probe["y"] = left + found % _WEAK_SEARCH, top + found // _WEAK_SEARCH
    probe["sign"] = past.signs[now, probe["y"], probe["x"]]


@kernel
def choose(probes: Cells, active: Cells, past: Past, tracks: Tracks) -> None:
    """Hot pixels and known intruders are left out."""
    scale, signs = tiles_per_cell(past.extent) * PATCHES, past.signs[slot(past, 0)]
    for probe in probes.reshape(-1):
        probe["sign"] = 0
    for cell in active:
        x, y = cell["x"], cell["y"]
        probe = _probe_of(probes, int((y - BLOCK) * scale.imag), int((x - BLOCK) * scale.real))
        if (
            abs(cell["sign"]) > abs(probe["sign"])
            and signs[y, x - 1] | signs[y, x + 1] | signs[y - 1, x] | signs[y + 1, x]
        ):
            probe["x"], probe["y"], probe["sign"] = x, y, cell["sign"]
    for row in range(TILE_ROWS * PATCHES):
        for column in range(TILE_COLUMNS * PATCHES):
            probe = _probe_of(probes, row, column)
            if probe["sign"] == 0:
                _find_weak(probe, past, int(column / scale.real) + BLOCK, int(row / scale.imag) + BLOCK)
    for track in tracks:
        if track["confirmed"] and track["unseen_ticks"] < WINDOW_TICKS:
            for probe in probes.reshape(-1):
                probe["sign"] *= not _is_on(track, probe)


@inline
def _is_on(track: Any, probe: Any) -> bool:
    return larger(gap(track["centre"], track["size"], complex(probe["x"], probe["y"]), 0j)) < 4


@inline
def _standardise(votes: NDArray[np.int32], scores: Surface) -> None:
    total = squares = top = 0
    for down in range(SIDE):
        for across in range(SIDE):
            value = votes[down, across]
            total, squares, top = total + value, squares + value * value, max(top, value)
    mean = total / SIDE**2
    scale = 1 / max(math.sqrt(squares / SIDE**2 - mean * mean + _MIN_VARIANCE), (top - mean) / MAX_SCORE)
    for down in range(SIDE):
        for across in range(SIDE):
            scores[down, across], votes[down, across] = (votes[down, across] - mean) * scale, 0


@kernel
def score_tiles(probes: Cells, past: Past, lag: int, scores: Surface, places: NDArray[np.complex128]) -> int:
    """For each tile with probes, its scores around the assumed motion and its place. Returns how many."""
    votes, count = np.zeros((SIDE, SIDE), np.int32), 0
    for tile in range(TILE_COUNT):
        voters, total = 0, 0j
        for patch in range(PER_TILE):
            probe = probes[tile, patch]
            point = complex(probe["x"], probe["y"])
            before = point - drift_at(past, lag, point)
            if probe["sign"] and is_inside(before, past.extent):
                # The probes round their places differently, so that together they keep the fraction of a cell.
                dither = complex((patch + tile) % 4 - 1.5, (patch // 4 + tile // 4) % 4 - 1.5) * 0.25
                vote(votes, past, lag, before + dither, probe["sign"])
                voters, total = voters + 1, total + point
        if voters:
            _standardise(votes, scores[count])
            places[count] = total * (1 / voters) - middle(past.extent)
            count += 1
    return count


@inline
def agreement(probes: Cells, past: Past, lag: int, moved: complex, track: Any) -> tuple[int, int]:
    """If the probes off `track` had all `moved` since `lag` ticks ago: how many more match than clash, of how many."""
    then, total, count = slot(past, lag), 0, 0
    for tile in range(TILE_COUNT):
        in_tile = 0
        for patch in range(PER_TILE):
            probe = probes[tile, patch]
            before = complex(probe["x"], probe["y"]) - moved
            if probe["sign"] and is_inside(before, past.extent) and not _is_on(track, probe):
                product = probe["sign"] * past.signs[then, np.uint64(before.imag + 0.5), np.uint64(before.real + 0.5)]
                in_tile, count = in_tile + (product > 0) - (product < 0), count + (product != 0)
        total += min(max(in_tile, -MAX_AGREEMENT), MAX_AGREEMENT)
    return total, count
