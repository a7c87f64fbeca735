"""A zone's cells, made ready for fitting, and the floor that some of them lie on.

The floor's rate grows with each row below the horizon. Costs are in Q4.
"""

from midge_core.kernels.affine_fit import VECTOR_WORDS, WEIGHT_XX, WEIGHT_XY, WEIGHT_YY, U, V, X, Y
from midge_core.kernels.fixed_point import clamped, ratio, rounded
from midge_core.kernels.zones import (
    AT_X,
    AT_Y,
    CELL,
    CELL_U,
    CELL_V,
    CELL_WORDS,
    CELL_XX,
    CELL_XY,
    CELL_YY,
    CELLS,
    CENTRE_X,
    CENTRE_Y,
    COLUMNS,
    FLOOR,
    FLOOR_COST,
    FLOW_U,
    FLOW_V,
    KNOWN_COST,
    LEFT,
    MAX_COST,
    MAX_RATE,
    PITCH,
    PIVOT_X,
    PIVOT_Y,
    ROWS,
    SAMPLE_WORDS,
    SAMPLES,
    SCRATCH,
    SURE_XX,
    SURE_XY,
    SURE_YY,
    SURFACE_WORDS,
    TOP,
    WEIGHT_BITS,
    cost,
    from_pivot,
    own_rate,
    turn_at,
)
from midge_core.viper import const, ptr32

# Offsets into the state: a fit's normal equations, a rectangle of cells, and a surface that is not tied to the pivot.
FIT_ROW = const(4)
FIRST_ROW = const(SCRATCH + 3 * FIT_ROW)
UNTIED = const(FIRST_ROW + 4)
BEST = const(UNTIED + SURFACE_WORDS)  # the best surface so far
VOTES = const(BEST + SURFACE_WORDS)  # for each floor, or for each rung in each of a zone's three parts

FLOORS = const(28)
SLOWEST_FLOOR = const(48)
LEAST_DEPTH = const(6)  # in half pixels below the horizon, for a vote on the floor
OUTLIER = const(130)  # a cell costs no more than this
FLOW_DOUBT = const(15)  # in Q8, of a flow: the error that no texture removes
FLOOR_TOLL = const(18)  # so that a cell at a surface's foot, which fits both, counts for the surface
FLOOR_SLACK = const(38)  # in Q8, of its rate
HORIZON_SLACK = const(5)  # in half pixels


def write_sample(state: ptr32, sample: int, u: int, v: int, xx: int, xy: int, yy: int) -> None:
    """The flow is in Q8. The faster it is, the less its weight."""
    doubt = min(max(abs(u), abs(v)) + (min(abs(u), abs(v)) >> 1), 1 << 12) * FLOW_DOUBT >> 8
    share = ratio(1 << 12, (1 << 12) + 1 + ((xx + yy) * min(doubt * doubt + 32, 1 << 13) >> 8))
    state[sample + FLOW_U], state[sample + FLOW_V] = u, v
    state[sample + SURE_XX], state[sample + SURE_XY] = rounded(xx * share, 14), rounded(xy * share, 14)
    state[sample + SURE_YY] = rounded(yy * share, 14)
    state[sample + KNOWN_COST] = OUTLIER if xx + yy >= 2 << WEIGHT_BITS else -1
    state[sample + FLOOR_COST] = own_rate(state, sample) if state[sample + AT_Y] > 0 and xx + yy > 0 else 0


def gather(state: ptr32, zone: int, vectors: ptr32, count: int) -> int:
    """Make samples of a zone's cells, and then of `count` vectors. Returns where they end.

    Until `charge_floor`, each has its own rate in place of its cost as floor.
    """
    first_x = from_pivot(2 * state[zone + LEFT] + CELL - 1, state[CENTRE_X], state[PIVOT_X])
    x, y = first_x, from_pivot(2 * state[zone + TOP] + CELL - 1, state[CENTRE_Y], state[PIVOT_Y])
    sample, cell, at = state[SAMPLES], state[zone + CELLS], 0
    for index in range(-state[zone + ROWS] * state[zone + COLUMNS], count):
        if index < 0:
            state[sample + AT_X], state[sample + AT_Y] = x, y
            u, v = state[cell + CELL_U], state[cell + CELL_V]
            xx, xy, yy = state[cell + CELL_XX], state[cell + CELL_XY], state[cell + CELL_YY]
            cell, x = cell + CELL_WORDS, x + 2 * CELL
            if x == first_x + 2 * CELL * state[zone + COLUMNS]:
                x, y = first_x, y + 2 * state[zone + PITCH]
        else:
            x, y = (
                (vectors[at + X] + vectors[at + U] - state[PIVOT_X]) >> 9,
                (vectors[at + Y] + vectors[at + V] - state[PIVOT_Y]) >> 9,
            )
            state[sample + AT_X], state[sample + AT_Y] = x, y
            u, v = turn_at(state, x, y)
            u, v = vectors[at + U] - u, vectors[at + V] - v
            xx, xy = vectors[at + WEIGHT_XX] << WEIGHT_BITS, vectors[at + WEIGHT_XY] << WEIGHT_BITS
            yy, at = vectors[at + WEIGHT_YY] << WEIGHT_BITS, at + VECTOR_WORDS
            if y <= LEAST_DEPTH:
                continue
        write_sample(state, sample, rounded(u, 2), rounded(v, 2), xx, xy, yy)
        sample += SAMPLE_WORDS
    return sample


def find_floor(state: ptr32, end: int) -> None:
    """The samples below the horizon that clearly move vote for the floors that they could lie on."""
    for floor in range(FLOORS):
        state[VOTES + floor] = 0
    for sample in range(state[SAMPLES], end, SAMPLE_WORDS):
        y, rate = state[sample + AT_Y], state[sample + FLOOR_COST]
        if y > LEAST_DEPTH and rate > 0 and state[sample + KNOWN_COST] >= 0:
            say, slope, reach = (
                min(cost(state, sample, 0, 0, 0), 2 * OUTLIER) * min(y, 24),
                SLOWEST_FLOOR,
                (y >> 2) + HORIZON_SLACK,
            )
            for votes in range(VOTES, VOTES + FLOORS):
                if slope * (y + reach) > rate << 4:
                    miss, slack = abs((rate << 4) - slope * y), slope * reach
                    if miss >= slack:  # and so do all faster floors
                        break
                    state[votes] += say * (1 + int(2 * miss < slack) + int(4 * miss < slack))
                slope += slope >> 2
    most, slope, state[FLOOR] = 0, SLOWEST_FLOOR, 0
    for floor in range(FLOORS):
        if state[VOTES + floor] > most:
            most, state[FLOOR] = state[VOTES + floor], slope
        slope += slope >> 2


def charge_floor(state: ptr32, end: int) -> None:
    for sample in range(state[SAMPLES], end, SAMPLE_WORDS):
        y, as_floor = state[sample + AT_Y], MAX_COST
        if y > 0 and state[sample + KNOWN_COST] >= 0:
            slack = (y * FLOOR_SLACK >> 8) + HORIZON_SLACK
            rate = min(
                max(state[sample + FLOOR_COST], state[FLOOR] * (y - slack) >> 4), state[FLOOR] * (y + slack) >> 4
            )
            as_floor = cost(state, sample, 0, 0, clamped(rate, MAX_RATE)) + FLOOR_TOLL
            state[sample + KNOWN_COST] = min(as_floor, OUTLIER)
        state[sample + FLOOR_COST] = as_floor
