"""The robust affine fit (section IV-B): RANSAC picks a start, and reweighted least squares finish it.

Eqs. 7 and 8 are written so that the divergence, eq. 5, is twice one unknown:

    u = SLIDE_X + (ZOOM + STRETCH) x + (SHEAR - ROLL) y
    v = SLIDE_Y + (SHEAR + ROLL) x + (ZOOM - STRETCH) y
"""

from midge_core.kernels.fixed_point import FACTOR_BITS, clamped, excess_bits, quotient, rounded, shifted, times
from midge_core.kernels.lucas_kanade import PIXEL, PIXEL_BITS
from midge_core.viper import const, ptr32, unrolled, viper

__all__ = [
    "INFORMATION",
    "INFORMATION_EXCESS",
    "INLIERS",
    "MAX_VECTORS",
    "MODEL_WORDS",
    "RESULT_WORDS",
    "SCATTER",
    "SCATTER_BITS",
    "SLIDE_BITS",
    "SLIDE_X",
    "SLIDE_Y",
    "SLOPE_BITS",
    "VECTOR_WORDS",
    "ZOOM",
    "fit_affine",
]

MAX_VECTORS = const(40)
MIN_INLIERS = const(4)
TRIES = const(12)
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

# Offsets into a model. The first six are a flow field.
SLIDE_X = const(0)
SLIDE_Y = const(1)
STRETCH = const(2)
SHEAR = const(3)
ROLL = const(4)
ZOOM = const(5)
UNKNOWNS = const(6)
INLIERS = const(6)  # 0 if there is no fit, and then the field is 0 too
SCATTER = const(7)  # the median of the vectors' squared errors, each in units of its own variance
INFORMATION = const(8)  # shifted left by the next word, this is 1 / the variance of ZOOM
INFORMATION_EXCESS = const(9)
RESULT_WORDS = const(10)
TRIAL = const(RESULT_WORDS)  # a field
BASIS = const(TRIAL + UNKNOWNS)  # how a vector's u, and then its v, depend on each unknown
ROW = const(UNKNOWNS + 1)
NORMAL = const(BASIS + 2 * ROW)  # the upper half of eq. 9's normal equations, each row with its right side
ERRORS = const(NORMAL + UNKNOWNS * ROW)
MODEL_WORDS = const(ERRORS + MAX_VECTORS)

SLOPE_BITS = const(20)
MAX_SLOPE = const(1 << (SLOPE_BITS - 1))
LEVER_BITS = const(7)  # a slide is a slope on a lever of 128 pixels, so all unknowns have like sizes
SLIDE_BITS = const(SLOPE_BITS - LEVER_BITS)
OFF_CENTRE_BITS = const(2)
SCATTER_BITS = const(10)
NORMAL_BITS = const(5)  # dropped from every product, so that no sum passes 2^28
CUTOFF = const(20)  # a vector whose error is this many times the median has no say
MIN_SCATTER = const(1 << SCATTER_BITS)
SHAPE_PRIOR = const(1 << 23)  # 1 / the variance of STRETCH and SHEAR before any vector is seen
CLEAR_SHAPE = const(1 << (SLOPE_BITS - 10))  # past this the vectors have shown a slanted surface, and it is let go


def flow_at(model: ptr32, field: int, x: int, y: int) -> tuple[int, int]:
    x, y = x >> (PIXEL_BITS - 2), y >> (PIXEL_BITS - 2)  # so a product with two slopes is under 2^31
    zoom, roll, stretch, shear = model[field + ZOOM], model[field + ROLL], model[field + STRETCH], model[field + SHEAR]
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


def accumulate(vectors: ptr32, at: int, model: ptr32, say: int) -> None:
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
    model[for_u + ROLL], model[for_v + ROLL] = -y, x
    model[for_u + ZOOM], model[for_v + ZOOM] = x, y
    model[for_u + UNKNOWNS], model[for_v + UNKNOWNS] = residual(vectors, at, model, 0)
    for row in unrolled(UNKNOWNS):
        across = rounded(xx * model[for_u + row] + xy * model[for_v + row], NORMAL_BITS)
        down = rounded(xy * model[for_u + row] + yy * model[for_v + row], NORMAL_BITS)
        for column in unrolled(ROW):
            if column >= row:
                model[NORMAL + row * ROW + column] += across * model[for_u + column] + down * model[for_v + column]


def reweigh(vectors: ptr32, count: int, model: ptr32, excess: int) -> None:
    """Fill the normal equations, with Tukey's weights."""
    for word in range(NORMAL, ERRORS):
        model[word] = 0
    cutoff, inliers = CUTOFF * min(max(model[SCATTER], MIN_SCATTER), 1 << 26), 0
    for index in range(count):
        if model[ERRORS + index] < cutoff:
            nearness = 128 - quotient(model[ERRORS + index], cutoff, 7, 0)
            accumulate(vectors, index * VECTOR_WORDS, model, (nearness * nearness << 4) >> (excess & 31))
            inliers += 1
    model[INLIERS] = inliers
    prior = (SHAPE_PRIOR >> (NORMAL_BITS - 4)) >> (excess & 31)
    for row in range(STRETCH, ROLL):
        if abs(model[row]) < CLEAR_SHAPE:
            model[NORMAL + row * (ROW + 1)] += prior
            model[NORMAL + row * ROW + UNKNOWNS] -= times(prior, model[row]) << 4


def solve(model: ptr32) -> None:
    """Gaussian elimination. It corrects the field, so the next round mends its rounding errors."""
    for pivot in range(UNKNOWNS):
        upper = NORMAL + pivot * ROW
        model[upper + pivot] = max(model[upper + pivot], 0) + (1 << 6)
        for row in range(pivot + 1, UNKNOWNS):
            factor = quotient(model[upper + row], model[upper + pivot], FACTOR_BITS, 2)
            for column in range(row, ROW):
                model[NORMAL + row * ROW + column] -= times(model[upper + column], factor)
    for pivot in range(UNKNOWNS - 1, -1, -1):
        upper = NORMAL + pivot * ROW
        excess = excess_bits(model[upper + pivot], 23)
        change = quotient(
            shifted(model[upper + UNKNOWNS], excess), shifted(model[upper + pivot], excess), PIXEL_BITS, 7
        )
        model[pivot] = clamped(model[pivot] + change, MAX_SLOPE)
        for row in range(pivot):
            model[NORMAL + row * ROW + UNKNOWNS] -= times(model[NORMAL + row * ROW + pivot], change) << 4


@viper
def fit_affine(vectors: ptr32, count: int, model: ptr32) -> int:
    """Returns how many of the vectors agree with the field."""
    model[INLIERS] = 0
    if count >= MIN_INLIERS:
        total = 0
        for at in range(0, count * VECTOR_WORDS, VECTOR_WORDS):
            total += vectors[at + WEIGHT_XX] + vectors[at + WEIGHT_YY]
        excess = excess_bits(total << 4, 16)
        ransac(vectors, count, model)
        for _ in range(ROUNDS):
            measure_errors(vectors, count, model)
            reweigh(vectors, count, model, excess)
            # A patch's texture may lie some pixels off its centre, so levers that short say nothing, as on one edge.
            unfounded = (model[NORMAL] + model[NORMAL + ROW + 1]) >> (2 * (LEVER_BITS - OFF_CENTRE_BITS))
            solve(model)
            model[INFORMATION] = model[NORMAL + ZOOM * (ROW + 1)] - unfounded
        model[INFORMATION_EXCESS] = excess + NORMAL_BITS - 4
    if model[INLIERS] < MIN_INLIERS or model[INFORMATION] <= 0:
        for word in range(RESULT_WORDS):
            model[word] = 0
    return model[INLIERS]
