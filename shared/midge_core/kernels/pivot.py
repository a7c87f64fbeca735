"""Where the camera is heading, and how it turns, from the tracker's vectors.

Less the rotation, everything that stands still flows straight away from one point, the pivot, whatever its depth. So
each vector's part across that direction is an equation for the rotation and the pivot. A single plane does not show
the pivot, and then any will do.
"""

from midge_core.kernels.affine_fit import (
    INLIERS,
    ROLL,
    SCATTER,
    SCATTER_BITS,
    SHEAR,
    SLANT_X,
    SLANT_Y,
    SLIDE_BITS,
    SLIDE_X,
    SLIDE_Y,
    SLOPE_BITS,
    STRETCH,
    VECTOR_WORDS,
    WEIGHT_XX,
    WEIGHT_XY,
    WEIGHT_YY,
    ZOOM,
    U,
    V,
    X,
    Y,
    flow_at,
)
from midge_core.kernels.fixed_point import FACTOR_ONE, clamped, quotient, shifted, times
from midge_core.kernels.least_squares import clear, solve
from midge_core.kernels.lucas_kanade import GAIN_BITS, PIXEL
from midge_core.kernels.tracks import NEW_LIGHT, OLD_LIGHT
from midge_core.kernels.zones import (
    BEND,
    CHORD,
    CURVE,
    GAIN,
    HAS_FIT,
    HOME_X,
    INTERVAL,
    IS_CLEAN,
    IS_FACING,
    IS_PLANE,
    KEEP,
    KEPT,
    MAIN_RATE,
    MAX_PIVOT_PX,
    MAX_RATE,
    MEMORY,
    PIVOT_AGE,
    PIVOT_X,
    PIVOT_Y,
    RATE_BITS,
    SAMPLES,
    SCRATCH,
    SHAPE,
    TURN_ROLL,
    TURN_U,
    TURN_V,
)
from midge_core.viper import const, ptr32, unrolled, viper

__all__ = ["find_pivot"]

# An equation is its factors for the slide's u and v, the roll and the pivot's x and y, and then these.
UNKNOWNS = const(5)
ACROSS = const(5)  # the flow across the way from the pivot, in Q8
VARIANCE = const(6)  # of that, in Q16
WEIGHT = const(7)
EQUATION_WORDS = const(8)
ROW = const(UNKNOWNS + 1)
TOTALS = const(SCRATCH + UNKNOWNS * ROW)  # the unknowns so far, in Q18, for a slide of 128 and a move of 4,096 pixels
ROUNDS = const(3)
NARROWER_BITS = const(3)  # from round to round

NEAR_PX = const(12)  # closer to the pivot, a vector's rate is too unsure to say where the pivot is
LEAST_VARIANCE = const(66)
SLIDE_PRIOR = const(3072)  # a slide is within 0.6 px of the main surface's
ROLL_PRIOR = const(188)
PIVOT_PRIOR = const(466_000)  # the pivot moves by 1.5 px a frame
SETTLING_FRAMES = const(8)  # and at first, by more
FIRST_REACH = const(20_000)  # px² in Q16: how wrong the main surface's slide may be
CLEAR_SLIDE = const(24)  # in Q4 pixels
HOMING = const(7)  # each frame the pivot goes 1 / 2^7 of the way back to the axis,
PLANE_HOMING = const(5)  # and faster where a plane leaves it free
FEW_INLIERS = const(14)
ROUGH_SCATTER = const(3000)
CLEAN_SCATTER = const(3 << (SCATTER_BITS - 2))
FAINT_SLANT = const(1 << (SLOPE_BITS - 10))
PLANE_SCATTER = const(3 << SCATTER_BITS)


def write_equation(state: ptr32, vectors: ptr32, at: int, equation: int) -> None:
    x, y = (vectors[at + X] - state[PIVOT_X]) >> 10, (vectors[at + Y] - state[PIVOT_Y]) >> 10
    length = max(max(abs(x), abs(y)) + (3 * min(abs(x), abs(y)) >> 3), 2)
    inverse = quotient(1, length, 15, 0)
    cosine, sine = x * inverse >> 8, y * inverse >> 8  # Q7
    u = vectors[at + U] - state[TURN_U] + (state[TURN_ROLL] * y >> 8)
    v = vectors[at + V] - state[TURN_V] - (state[TURN_ROLL] * x >> 8)
    outward = clamped((cosine * u + sine * v) >> 9, 1 << 13)
    rate = outward * inverse >> 11 if length > NEAR_PX else 0  # Q12
    xx, xy, yy = vectors[at + WEIGHT_XX], vectors[at + WEIGHT_XY], vectors[at + WEIGHT_YY]
    along = (xx * cosine * cosine + 2 * xy * cosine * sine + yy * sine * sine) >> 14
    variance = quotient(along + 1, max(xx * yy - xy * xy, 1), 16, 0) + LEAST_VARIANCE + (outward * outward >> 11)
    state[equation], state[equation + 1], state[equation + 2] = -sine, cosine, min(length, 255)
    state[equation + 3], state[equation + 4] = clamped(rate * sine >> 7, 255), clamped(-rate * cosine >> 7, 255)
    state[equation + ACROSS] = (cosine * v - sine * u) >> 9
    state[equation + VARIANCE], state[equation + WEIGHT] = variance, quotient(1, variance, 16, 0)


def add_equation(state: ptr32, equation: int, reach: int) -> None:
    """With Tukey's weights."""
    explained = 0
    for unknown in unrolled(UNKNOWNS):
        explained += state[equation + unknown] * state[TOTALS + unknown]
    left = clamped(state[equation + ACROSS] - (explained >> 10), 1 << 10)
    nearness = 127 - quotient(left * left, 16 * state[equation + VARIANCE] + reach, 7, 0)
    weight = state[equation + WEIGHT] * nearness * nearness >> 14
    if weight:
        for row in unrolled(UNKNOWNS):
            factor = weight * state[equation + row] >> 4
            for column in unrolled(UNKNOWNS):
                if column >= row:
                    state[SCRATCH + row * ROW + column] += factor * state[equation + column]
            state[SCRATCH + row * ROW + UNKNOWNS] += factor * left


def fit(state: ptr32, end: int) -> None:
    for unknown in range(UNKNOWNS):
        state[TOTALS + unknown] = 0
    looser = max(SETTLING_FRAMES - state[PIVOT_AGE], 0) >> 1
    for narrower in range(0, ROUNDS * NARROWER_BITS, NARROWER_BITS):
        clear(state, SCRATCH, UNKNOWNS)
        for equation in range(state[SAMPLES], end, EQUATION_WORDS):
            add_equation(state, equation, FIRST_REACH >> (narrower & 31))
        for unknown in range(UNKNOWNS):
            prior = SLIDE_PRIOR if unknown < 2 else ROLL_PRIOR if unknown == 2 else PIVOT_PRIOR >> (looser & 31)
            state[SCRATCH + unknown * (ROW + 1)] += prior
            state[SCRATCH + unknown * ROW + UNKNOWNS] -= times(prior, state[TOTALS + unknown]) << 4
        solve(state, SCRATCH, UNKNOWNS, 1)
        for unknown in range(UNKNOWNS):
            total = state[TOTALS + unknown] + state[SCRATCH + unknown * ROW + UNKNOWNS]
            state[TOTALS + unknown] = clamped(total, 1 << 16)


def note_main_surface(state: ptr32, tracker: ptr32, count: int) -> None:
    state[GAIN] = quotient(tracker[NEW_LIGHT], max(tracker[OLD_LIGHT], 1), GAIN_BITS, 1) if count else FACTOR_ONE
    state[IS_PLANE] = int(8 * tracker[INLIERS] > 6 * count) & int(tracker[SCATTER] <= PLANE_SCATTER)
    state[IS_CLEAN] = int(16 * tracker[INLIERS] > 15 * count) & int(tracker[SCATTER] <= CLEAN_SCATTER)
    state[KEPT] = KEEP if min(state[HAS_FIT], tracker[INLIERS]) else 0
    state[HAS_FIT], state[IS_FACING] = tracker[INLIERS], int(abs(tracker[SLANT_Y]) <= abs(tracker[ZOOM]) + FAINT_SLANT)
    shape = (abs(tracker[STRETCH]) + abs(tracker[SHEAR])) >> (SLOPE_BITS - RATE_BITS)
    shape *= state[IS_PLANE] & state[IS_FACING]
    state[SHAPE] = max(shape * int(4 * shape > abs(state[MAIN_RATE])), state[SHAPE] * 3 >> 2)
    state[MEMORY] = 256 + (state[MEMORY] * state[KEPT] >> 8)
    rate, last = tracker[ZOOM] >> (SLOPE_BITS - RATE_BITS), clamped(times(state[MAIN_RATE], state[INTERVAL]), MAX_RATE)
    state[CHORD] = times(tracker[ROLL] >> 3, tracker[ROLL] >> (SLOPE_BITS - 14))
    rate += state[CHORD]
    rate = quotient(rate, (1 << RATE_BITS) + rate, RATE_BITS, 0)  # the cells count from where a flow ends
    state[MAIN_RATE] = last + times(rate - last, quotient(255, state[MEMORY], 14, 0))


def turning_share(state: ptr32, tracker: ptr32) -> int:
    """How much of the slide is a turn, in Q8. A plane's fast slide is one only as far as its field bends like one."""
    u, v = tracker[SLIDE_X] >> (SLIDE_BITS - 4), tracker[SLIDE_Y] >> (SLIDE_BITS - 4)
    if not state[IS_PLANE] or abs(u) + abs(v) < CLEAR_SLIDE:
        return 256
    shown = (tracker[SLANT_X] >> 4) * u + (tracker[SLANT_Y] >> 4) * v
    return quotient(max(shown, 0), ((u * u + v * v) >> 5) * state[CURVE] + 1, 8, 0)


@viper
def find_pivot(state: ptr32, tracker: ptr32, vectors: ptr32, count: int) -> int:
    """`tracker` is the tracker's state, which starts with its fit to `count` vectors."""
    note_main_surface(state, tracker, count)
    if not tracker[INLIERS]:
        state[TURN_U], state[TURN_V], state[TURN_ROLL] = 0, 0, 0
        return 0
    # A wobble carries the pivot along, and a wheeled robot's turn does not.
    share, homing = turning_share(state, tracker), PLANE_HOMING if state[IS_PLANE] else HOMING
    for axis in unrolled(2):
        homeward = shifted(state[HOME_X + axis] - state[PIVOT_X + axis], homing)
        state[PIVOT_X + axis] += (state[TURN_U + axis] * share >> 9) + homeward
    state[BEND] = state[CURVE] * share >> 8
    if tracker[INLIERS] >= FEW_INLIERS or tracker[SCATTER] <= ROUGH_SCATTER:  # else the last turn is a better start
        state[TURN_U], state[TURN_V] = flow_at(tracker, 0, state[PIVOT_X], state[PIVOT_Y])
        state[TURN_ROLL] = tracker[ROLL] >> (SLOPE_BITS - RATE_BITS)
    equation = state[SAMPLES]
    for at in range(0, count * VECTOR_WORDS, VECTOR_WORDS):
        write_equation(state, vectors, at, equation)
        equation += EQUATION_WORDS
    fit(state, equation)
    state[TURN_U] = clamped(state[TURN_U] + (state[TOTALS] >> 1), 32 * PIXEL)
    state[TURN_V] = clamped(state[TURN_V] + (state[TOTALS + 1] >> 1), 32 * PIXEL)
    state[TURN_ROLL] = clamped(state[TURN_ROLL] + state[TOTALS + 2], MAX_RATE)
    state[PIVOT_X] = clamped(state[PIVOT_X] + (state[TOTALS + 3] << 4), MAX_PIVOT_PX * PIXEL)
    state[PIVOT_Y] = clamped(state[PIVOT_Y] + (state[TOTALS + 4] << 4), MAX_PIVOT_PX * PIXEL)
    state[PIVOT_AGE] = min(state[PIVOT_AGE] + 1, SETTLING_FRAMES)
    return 0
