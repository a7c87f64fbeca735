"""The fit of an upright surface, which has one rate from its foot to its top, to a rectangle of a zone's samples."""

from midge_core.kernels.fixed_point import clamped, excess_bits, quotient, shifted
from midge_core.kernels.least_squares import clear, solve
from midge_core.kernels.samples import (
    FIRST_ROW,
    FIT_ROW,
    FLOOR_TOLL,
)
from midge_core.kernels.zones import (
    AT_X,
    AT_Y,
    COLUMNS,
    COST,
    FLOOR_COST,
    KNOWN_COST,
    MAX_RATE,
    SAMPLE_WORDS,
    SAMPLES,
    SCRATCH,
    SLIDE_U,
    SLIDE_V,
    SURE_XX,
    SURE_XY,
    SURE_YY,
    SURFACE_RATE,
    SURFACE_WORDS,
    WEIGHT_BITS,
    error,
    pull,
)
from midge_core.viper import const, ptr32, unrolled

END_ROW = const(FIRST_ROW + 1)
FIRST_COLUMN = const(FIRST_ROW + 2)
END_COLUMN = const(FIRST_ROW + 3)
LEVER = const(64)  # in a fit, a slide is a rate on a lever of this many pixels
UNSURE = const(1 << 28)  # as a variance
FIT_CUTOFF = const(128)
SLIDE_PULL = const(6)  # in Q8: how far a fit draws a slide toward 0, for a surface may move by itself
SLIDE_DOUBT = const(20)  # in Q10 pixels: of the camera's rotation
PIVOT_DOUBT = const(24)  # in Q4 pixels
UNTIED_COST = const(95)  # for a surface that moves by itself


def slide_variance(state: ptr32, surface: int) -> int:
    """In Q20: how far a surface that stands still may seem to slide, since the pivot and the rotation are not exact."""
    off = min(abs(state[surface + SURFACE_RATE]) * PIVOT_DOUBT >> 12, 1 << 12)
    return SLIDE_DOUBT * SLIDE_DOUBT + off * off


def squared_slide(state: ptr32, surface: int) -> int:
    u, v = clamped(state[surface + SLIDE_U], 1 << 13), clamped(state[surface + SLIDE_V], 1 << 13)
    return u * u + v * v


def slide_cost(state: ptr32, surface: int) -> int:
    return min(quotient(squared_slide(state, surface), slide_variance(state, surface), 4, 5), UNTIED_COST)


def refit(state: ptr32, zone: int, surface: int, variance: int) -> int:
    """Fit a surface to the rectangle's cells, with Tukey's weights. Returns its rate's variance.

    `variance` is that of its slide, which is drawn toward 0.
    """
    slide_u, slide_v, rate = state[surface + SLIDE_U], state[surface + SLIDE_V], state[surface + SURFACE_RATE]
    prior, row_words = quotient(1, variance, 20 + WEIGHT_BITS, 0), state[zone + COLUMNS] * SAMPLE_WORDS
    first = state[SAMPLES] + state[FIRST_ROW] * row_words + state[FIRST_COLUMN] * SAMPLE_WORDS
    end, span = (
        first + (state[END_ROW] - state[FIRST_ROW]) * row_words,
        (state[END_COLUMN] - state[FIRST_COLUMN]) * SAMPLE_WORDS,
    )
    total, row, per_cost = prior, first, quotient(1, FIT_CUTOFF, 14, 0)
    while row < end:
        for sample in range(row, row + span, SAMPLE_WORDS):
            if state[sample + KNOWN_COST] >= 0 and state[sample + COST] < FIT_CUTOFF:
                total += state[sample + SURE_XX] + state[sample + SURE_YY]
        row += row_words
    excess, row = excess_bits(total, 11), first
    clear(state, SCRATCH, 3)
    while row < end:
        for sample in range(row, row + span, SAMPLE_WORDS):
            if state[sample + KNOWN_COST] >= 0 and state[sample + COST] < min(
                FIT_CUTOFF, state[sample + FLOOR_COST] + 2 * FLOOR_TOLL
            ):
                nearness = 128 - (max(state[sample + COST], 0) * per_cost >> 7)
                add_sample(state, sample, nearness * nearness >> 9, excess, slide_u, slide_v, rate)
        row += row_words
    prior = shifted(prior * LEVER, excess)
    for axis in unrolled(2):
        state[SCRATCH + axis * (FIT_ROW + 1)] += prior * LEVER
        state[SCRATCH + axis * FIT_ROW + 3] -= prior * (clamped(state[surface + axis], 1 << 13) * SLIDE_PULL >> 8)
    solve(state, SCRATCH, 3, 1)
    for axis in unrolled(2):
        state[surface + axis] = clamped(state[surface + axis] + (state[SCRATCH + axis * FIT_ROW + 3] >> 2), 1 << 15)
    state[surface + SURFACE_RATE] = clamped(rate + state[SCRATCH + 2 * FIT_ROW + 3], MAX_RATE)
    information, spare_bits = state[SCRATCH + 2 * FIT_ROW + 2], max(12 - excess, 0)
    return min(quotient(1 << (spare_bits & 31), information, 40 - excess - spare_bits, 0) + 1, UNSURE)


def add_sample(state: ptr32, sample: int, say: int, excess: int, slide_u: int, slide_v: int, rate: int) -> None:
    """`say` is in Q5."""
    x, y = state[sample + AT_X], state[sample + AT_Y]
    u, v = error(state, sample, slide_u, slide_v, rate)
    u, v = pull(state, sample, u, v)
    u, v = shifted((u >> 5) * say, excess), shifted((v >> 5) * say, excess)
    across, down = pull(state, sample, x, y)
    across, down = shifted(across * say, excess + 6), shifted(down * say, excess + 6)
    state[SCRATCH] += shifted(state[sample + SURE_XX] * say << 7, excess)
    state[SCRATCH + 1] += shifted(state[sample + SURE_XY] * say << 7, excess)
    state[SCRATCH + FIT_ROW + 1] += shifted(state[sample + SURE_YY] * say << 7, excess)
    state[SCRATCH + 2] += across * LEVER
    state[SCRATCH + FIT_ROW + 2] += down * LEVER
    state[SCRATCH + 2 * FIT_ROW + 2] += (across * x + down * y) >> 1
    state[SCRATCH + 3] += u * LEVER
    state[SCRATCH + FIT_ROW + 3] += v * LEVER
    state[SCRATCH + 2 * FIT_ROW + 3] += (u * x + v * y) >> 1


def copy_surface(state: ptr32, target: int, source: int) -> None:
    for word in unrolled(SURFACE_WORDS):
        state[target + word] = state[source + word]
