"""The robust affine fit (section IV-B): RANSAC picks a start, and reweighted least squares finish it.

Eqs. 7 and 8 are written so that the divergence, eq. 5, is twice one unknown:

    u = SLIDE_X + (zoom + STRETCH) x + (SHEAR - ROLL) y
    v = SLIDE_Y + (SHEAR + ROLL) x + (zoom - STRETCH) y
    zoom = ZOOM + SLANT_X x + SLANT_Y y

The slant is not in the paper. With it the field is that of any plane in any motion: the near side of a slanted surface
expands faster than the far side, and so does the side of the image that a camera turns away from.
"""

from midge_core.kernels.fixed_point import (
    FACTOR_BITS,
    clamped,
    eigenvalue_bound,
    excess_bits,
    quotient,
    rounded,
    shifted,
    times,
)
from midge_core.kernels.least_squares import clear, solve
from midge_core.kernels.lucas_kanade import PIXEL, PIXEL_BITS
from midge_core.viper import const, ptr32, shared, unrolled, viper

__all__ = [
    "INFORMATION",
    "INFORMATION_EXCESS",
    "INLIERS",
    "MAX_VECTORS",
    "MODEL_WORDS",
    "RESULT_WORDS",
    "ROLL",
    "SCATTER",
    "SCATTER_BITS",
    "SHEAR",
    "SLIDE_BITS",
    "SLIDE_X",
    "SLIDE_Y",
    "SLOPE_BITS",
    "STRETCH",
    "VECTOR_WORDS",
    "ZOOM",
    "fit_affine",
]

MAX_VECTORS = const(40)
MIN_INLIERS = const(4)
TRIES = const(12)
CLOSE_ENOUGH = const(PIXEL // 6)  # a mean error that ends the tries
ROUNDS = const(2)

# Offsets into a vector. Its place is where it starts, from the frame's centre, and within 256 pixels of that.
X = const(0)
Y = const(1)
U = const(2)
V = const(3)
WEIGHT_XX = const(4)  # the inverse of the flow's covariance in px², with a trace of at most 2^MAX_WEIGHT_BITS
WEIGHT_XY = const(5)
WEIGHT_YY = const(6)
VECTOR_WORDS = const(7)
MAX_WEIGHT_BITS = const(11)
MAX_RESIDUAL = const(2 * PIXEL)

# Offsets into a model. The first eight are a flow field.
SLIDE_X = const(0)
SLIDE_Y = const(1)
STRETCH = const(2)
SHEAR = const(3)
SLANT_X = const(4)
SLANT_Y = const(5)
ROLL = const(6)
ZOOM = const(7)
UNKNOWNS = const(8)
INLIERS = const(8)  # 0 if there is no fit, and then the field is 0 too
SCATTER = const(9)  # the median of the vectors' squared errors, each in units of its own variance
INFORMATION = const(10)  # shifted left by the next word, this is 1 / the variance of ZOOM
INFORMATION_EXCESS = const(11)
RESULT_WORDS = const(12)
TRIAL = const(RESULT_WORDS)  # a field
BASIS = const(TRIAL + UNKNOWNS)  # how a vector's u, and then its v, depend on each unknown
ROW = const(UNKNOWNS + 1)
NORMAL = const(BASIS + 2 * ROW)  # the upper half of eq. 9's normal equations, each row with its right side
ERRORS = const(NORMAL + UNKNOWNS * ROW)
MODEL_WORDS = const(ERRORS + MAX_VECTORS)

SLOPE_BITS = const(20)
MAX_SLOPE = const(1 << (SLOPE_BITS - 1))
LEVER_BITS = const(7)  # a slide is a slope on a lever of 128 pixels, and a slant is a slope's change along one
SLIDE_BITS = const(SLOPE_BITS - LEVER_BITS)
OFF_CENTRE_BITS = const(2)
ONE_WAY_BITS = const(9)  # 128² over the square of the further lever that an edge lends its patches
ONE_WAY_RATIO = const(16)  # texture runs one way if it is this much weaker in the other
SCATTER_BITS = const(10)
NORMAL_BITS = const(5)  # dropped from every product, so that no sum passes 2^28
MIN_PIVOT = const(1 << 6)
CUTOFF = const(20)  # a vector whose error is this many times the median has no say
MIN_SCATTER = const(1 << SCATTER_BITS)
SHAPE_PRIOR = const(1 << 23)  # 1 / the variance of STRETCH and SHEAR before any vector is seen
CLEAR_SHAPE = const(1 << (SLOPE_BITS - 10))  # past this the vectors have shown a slanted surface, and it is let go
TIGHT_BITS = const(4)  # the slant's prior is so much tighter than that
LOOSE_BITS = const(10)  # or so much looser, once the slant has shown
SLANT_EVIDENCE = const(8)  # in variances
SLIGHT_BITS = const(3)  # a slant that changes the zoom by under 1/8 across the points is left out


@shared
def flow_at(model: ptr32, field: int, x: int, y: int) -> tuple[int, int]:
    x, y = x >> (PIXEL_BITS - 2), y >> (PIXEL_BITS - 2)  # so a product with two slopes is under 2^31
    zoom, roll, stretch, shear = model[field + ZOOM], model[field + ROLL], model[field + STRETCH], model[field + SHEAR]
    zoom += (model[field + SLANT_X] * x + model[field + SLANT_Y] * y) >> (LEVER_BITS + 2)
    u = (model[field + SLIDE_X] << 1) + (((zoom + stretch) * x) >> 8) + (((shear - roll) * y) >> 8)
    v = (model[field + SLIDE_Y] << 1) + (((shear + roll) * x) >> 8) + (((zoom - stretch) * y) >> 8)
    return rounded(u, 4), rounded(v, 4)


def residual(vectors: ptr32, at: int, model: ptr32, field: int) -> tuple[int, int]:
    u, v = flow_at(model, field, vectors[at + X], vectors[at + Y])
    return clamped(vectors[at + U] - u, MAX_RESIDUAL), clamped(vectors[at + V] - v, MAX_RESIDUAL)


def propose(vectors: ptr32, first: int, second: int, model: ptr32) -> None:
    """Make the trial field the slide, roll and zoom that two vectors fix."""
    x, y = (
        (vectors[second + X] - vectors[first + X]) >> PIXEL_BITS,
        (vectors[second + Y] - vectors[first + Y]) >> PIXEL_BITS,
    )
    u, v = vectors[second + U] - vectors[first + U], vectors[second + V] - vectors[first + V]
    squared = max(x * x + y * y, 1) << (PIXEL_BITS - 1)
    for unknown in range(UNKNOWNS):
        model[TRIAL + unknown] = 0
    model[TRIAL + ZOOM] = quotient(x * u + y * v, squared, 13, 0) << (SLOPE_BITS - 14)
    model[TRIAL + ROLL] = quotient(x * v - y * u, squared, 13, 0) << (SLOPE_BITS - 14)
    u, v = flow_at(model, TRIAL, vectors[first + X], vectors[first + Y])
    model[TRIAL + SLIDE_X] = (vectors[first + U] - u) << (SLIDE_BITS - PIXEL_BITS)
    model[TRIAL + SLIDE_Y] = (vectors[first + V] - v) << (SLIDE_BITS - PIXEL_BITS)


def ransac(vectors: ptr32, count: int, model: ptr32) -> None:
    """Keep the trial with the lowest error on all vectors. The pairs are drawn alike every time."""
    lowest, seed = count * PIXEL + 1, 1
    for _ in range(TRIES):
        seed = seed * 1664525 + 1013904223
        first = (seed >> 24 & 255) * count >> 8
        second = (seed >> 16 & 255) * (count - 1) >> 8
        propose(vectors, first * VECTOR_WORDS, (second + int(second >= first)) * VECTOR_WORDS, model)
        error = 0
        for at in range(0, count * VECTOR_WORDS, VECTOR_WORDS):
            u, v = flow_at(model, TRIAL, vectors[at + X], vectors[at + Y])
            error += min(abs(vectors[at + U] - u) + abs(vectors[at + V] - v), PIXEL)
            if error >= lowest:
                break
        if error < lowest:
            lowest = error
            for unknown in range(UNKNOWNS):
                model[unknown] = model[TRIAL + unknown]
            if error < count * CLOSE_ENOUGH:
                break


def measure_errors(vectors: ptr32, count: int, model: ptr32) -> None:
    """Each vector's squared error, and their median to within a quarter."""
    for index in range(count):
        at = index * VECTOR_WORDS
        u, v = residual(vectors, at, model, 0)
        across = rounded(vectors[at + WEIGHT_XX] * u + vectors[at + WEIGHT_XY] * v, 8)
        down = rounded(vectors[at + WEIGHT_XY] * u + vectors[at + WEIGHT_YY] * v, 8)
        model[ERRORS + index] = max((across * u + down * v) >> (2 * PIXEL_BITS - 8 - SCATTER_BITS), 0)
    low, high = 0, 4 * 24
    while low < high:  # bisect a scale with four steps to an octave
        middle, under = (low + high) >> 1, 0
        bound = (4 + (middle & 3)) << (middle >> 2 & 31)
        for index in range(count):
            under += int(model[ERRORS + index] <= bound)
        low, high = low if 2 * under > count else middle + 1, middle if 2 * under > count else high
    model[SCATTER] = (4 + (low & 3)) << (low >> 2 & 31)


def accumulate(vectors: ptr32, at: int, model: ptr32, say: int, reach_bits: int) -> None:
    """Add a vector to the normal equations, with its weights times `say` (Q14)."""
    xx = rounded(vectors[at + WEIGHT_XX] * say, FACTOR_BITS)
    xy = rounded(vectors[at + WEIGHT_XY] * say, FACTOR_BITS)
    yy = rounded(vectors[at + WEIGHT_YY] * say, FACTOR_BITS)
    x, y = rounded(vectors[at + X], PIXEL_BITS), rounded(vectors[at + Y], PIXEL_BITS)
    for_u, for_v = BASIS, BASIS + ROW
    model[for_u + SLIDE_X], model[for_v + SLIDE_X] = 1 << LEVER_BITS, 0
    model[for_u + SLIDE_Y], model[for_v + SLIDE_Y] = 0, 1 << LEVER_BITS
    model[for_u + STRETCH], model[for_v + STRETCH] = x, -y
    model[for_u + SHEAR], model[for_v + SHEAR] = y, x
    both = rounded(x * y, reach_bits)
    model[for_u + SLANT_X], model[for_v + SLANT_X] = rounded(x * x, reach_bits), both
    model[for_u + SLANT_Y], model[for_v + SLANT_Y] = both, rounded(y * y, reach_bits)
    model[for_u + ROLL], model[for_v + ROLL] = -y, x
    model[for_u + ZOOM], model[for_v + ZOOM] = x, y
    model[for_u + UNKNOWNS], model[for_v + UNKNOWNS] = residual(vectors, at, model, 0)
    for row in unrolled(UNKNOWNS):
        across = rounded(xx * model[for_u + row] + xy * model[for_v + row], NORMAL_BITS)
        down = rounded(xy * model[for_u + row] + yy * model[for_v + row], NORMAL_BITS)
        for column in unrolled(ROW):
            if column >= row:
                model[NORMAL + row * ROW + column] += across * model[for_u + column] + down * model[for_v + column]


def reweigh(vectors: ptr32, count: int, model: ptr32, excess: int, reach_bits: int) -> None:
    """Fill the normal equations, with Tukey's weights."""
    clear(model, NORMAL, UNKNOWNS)
    cutoff, inliers = CUTOFF * min(max(model[SCATTER], MIN_SCATTER), 1 << 26), 0
    for index in range(count):
        if model[ERRORS + index] < cutoff:
            nearness = 128 - quotient(model[ERRORS + index], cutoff, 7, 0)
            accumulate(vectors, index * VECTOR_WORDS, model, (nearness * nearness << 4) >> (excess & 31), reach_bits)
            inliers += 1
    model[INLIERS] = inliers


def hold(model: ptr32, row: int, value: int, prior: int) -> None:
    """Draw an unknown toward 0."""
    model[NORMAL + row * (ROW + 1)] += prior
    model[NORMAL + row * ROW + UNKNOWNS] -= times(prior, value) << 4


def slant_at_reach(model: ptr32, row: int, reach_bits: int) -> int:
    return (model[row] << (reach_bits & 31)) >> LEVER_BITS


def is_slanted(model: ptr32, excess: int, reach_bits: int) -> int:
    """Whether the slant that was just solved for is large enough to matter, and too large to be noise."""
    size, evidence = 0, 0
    for row in range(SLANT_X, ROLL):
        slant = abs(slant_at_reach(model, row, reach_bits))
        coarse = min(slant >> 6, 1 << 8)  # Q14, so the evidence is in SCATTER's units, shifted right by `excess`
        size, evidence = size + slant, evidence + (times(model[NORMAL + row * (ROW + 1)], coarse * coarse) >> 3)
    noise = shifted(min(max(model[SCATTER], MIN_SCATTER), 1 << 20) * SLANT_EVIDENCE, excess)
    return int(evidence > noise) & int(size > abs(model[ZOOM]) >> SLIGHT_BITS)


def add_priors(model: ptr32, excess: int, reach_bits: int, slanted: int) -> None:
    """Take the surface to face the camera, until the vectors show that it does not."""
    prior = (SHAPE_PRIOR >> (NORMAL_BITS - 4)) >> (excess & 31)
    for row in range(STRETCH, SLANT_X):
        if abs(model[row]) < CLEAR_SHAPE:
            hold(model, row, model[row], prior)
    prior = prior >> LOOSE_BITS if slanted else prior << TIGHT_BITS
    for row in range(SLANT_X, ROLL):
        hold(model, row, slant_at_reach(model, row, reach_bits), prior)


def correct(model: ptr32, reach_bits: int) -> None:
    """The equations are for a change to the field, so the next round mends their rounding errors."""
    solve(model, NORMAL, UNKNOWNS, MIN_PIVOT)
    for row in range(UNKNOWNS):
        change = model[NORMAL + row * ROW + UNKNOWNS]
        scaled = shifted(change << LEVER_BITS, reach_bits) if row >= SLANT_X and row < ROLL else change
        model[row] = clamped(model[row] + scaled, MAX_SLOPE)


def unfounded_information(model: ptr32) -> int:
    """A patch's texture may lie some pixels off its centre, so levers that short say nothing.

    Patches on both sides of one edge all see that edge, so where the texture runs one way, longer levers say nothing.
    """
    xx, xy, yy = model[NORMAL], model[NORMAL + 1], model[NORMAL + ROW + 1]
    excess = excess_bits(xx + yy, 15)
    weaker = eigenvalue_bound(shifted(xx, excess), shifted(xy, excess), shifted(yy, excess)) << (excess & 31)
    one_way = max(xx + yy - ONE_WAY_RATIO * weaker, 0)
    return ((xx + yy) >> (2 * (LEVER_BITS - OFF_CENTRE_BITS))) + (one_way >> ONE_WAY_BITS)


@viper
def fit_affine(vectors: ptr32, count: int, model: ptr32) -> int:
    """Returns how many of the vectors agree with the field."""
    model[INLIERS] = 0
    if count >= MIN_INLIERS:
        total, reach = 0, 2 * PIXEL
        for at in range(0, count * VECTOR_WORDS, VECTOR_WORDS):
            total += vectors[at + WEIGHT_XX] + vectors[at + WEIGHT_YY]
            reach |= abs(vectors[at + X]) | abs(vectors[at + Y])
        # In the normal equations a slant's lever is the points' own reach, so that all unknowns have like sizes.
        excess, reach_bits = excess_bits(total << 4, 16), excess_bits(reach, PIXEL_BITS)
        ransac(vectors, count, model)
        for refining in range(ROUNDS):
            measure_errors(vectors, count, model)
            slanted = 1  # at first, to see what the vectors say
            if refining:
                slanted = is_slanted(model, excess, reach_bits)
            reweigh(vectors, count, model, excess, reach_bits)
            add_priors(model, excess, reach_bits, slanted)
            unfounded = unfounded_information(model)
            correct(model, reach_bits)
            model[INFORMATION] = model[NORMAL + ZOOM * (ROW + 1)] - unfounded
        model[INFORMATION_EXCESS] = excess + NORMAL_BITS - 4
    if model[INLIERS] < MIN_INLIERS or model[INFORMATION] <= 0:
        for word in range(RESULT_WORDS):
            model[word] = 0
    return model[INLIERS]
