"""How well the edges of some cells match the edges of an earlier tick, at each of a square of shifts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from midge.intruders.history import Past, slot
from midge.jit import inline

REACH = 4  # cells; under a block, which is the grid's padding
SIDE = 2 * REACH + 1

Surface = NDArray[np.float64]  # SIDE by SIDE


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
