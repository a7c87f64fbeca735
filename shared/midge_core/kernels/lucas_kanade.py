"""Lucas-Kanade (section IV-A): on whole pixels in the pyramid, and between pixels on patches of the frame itself.

Every window loses its mean, so a step ignores a change of brightness. Places and flows are pixels in Q10.
"""

from midge_core.kernels.fixed_point import clamped, excess_bits, quotient, rounded, shifted
from midge_core.kernels.pyramid import LEVELS, area, halved
from midge_core.viper import const, ptr8, ptr32, unrolled

__all__ = ["PIXEL_BITS"]

PIXEL_BITS = const(10)
PIXEL = const(1 << PIXEL_BITS)
WINDOW = const(10)
SIDE = const(WINDOW + 2)  # of a patch, whose rim serves the gradients
SPAN = const(SIDE + 3)  # the pixels under a patch
PATCH_WORDS = const(SIDE * SIDE)  # grey levels in Q3
COARSE_WINDOW = const(6)
COARSE_STEPS = const(3)
GAIN_BITS = const(14)
WARP_BITS = const(GAIN_BITS - 1)  # as a difference is twice the gradient

# Offsets into a scratch area. First the sums over a window of the products of x, y and t, which are the differences
# across, down and in time. Across and down they are 4 times the gradient. A sum is under 2^30.
XX = const(0)
XY = const(1)
YY = const(2)
XT = const(3)
YT = const(4)
TT = const(5)
EFFORT = const(6)  # spent on this frame, counted in steps in the pyramid
TERMS = const(7)  # x, y and t for each pixel of a window; while sampling, the rows that are smoothed across
SCRATCH_WORDS = const(TERMS + 3 * WINDOW * WINDOW)


def patch_start(centre: int) -> int:
    return centre - (SPAN - 2) * PIXEL // 2


def patch_fits(x: int, y: int, size: int) -> int:
    left, top = patch_start(x) >> PIXEL_BITS, patch_start(y) >> PIXEL_BITS
    return int(min(min(left, top), min((size & 0xFFFF) - SPAN - left, (size >> 16) - SPAN - top)) >= 0)


def spline_weights(centre: int) -> tuple[int, int]:
    """A quadratic B-spline's outer weights. Rounding leaves their difference, and so the place, exact."""
    fraction = patch_start(centre) & (PIXEL - 1)
    after = rounded(fraction * fraction, PIXEL_BITS + 1)
    return after + PIXEL // 2 - fraction, after


def sample(frame: ptr8, width: int, x: int, y: int, work: ptr32, patch: int, scratch: int) -> tuple[int, int]:
    """Fill a patch, and return measures of its light and its contrast.

    The spline runs over sums of two neighbours. That blurs alike at every fraction of a pixel, which bilinear
    interpolation does not, and its bias there would swamp a slow approach.
    """
    before, after = spline_weights(x)
    at = (patch_start(y) >> PIXEL_BITS) * width + (patch_start(x) >> PIXEL_BITS)
    for row in range(scratch + TERMS, scratch + TERMS + SPAN * SIDE, SIDE):
        middle, rise = frame[at + 1] + frame[at + 2], frame[at + 2] - frame[at]
        for column in unrolled(SIDE):
            level = (middle << PIXEL_BITS) - before * rise
            rise = frame[at + column + 3] - frame[at + column + 1]
            work[row + column] = level + after * rise
            middle += rise
        at += width
    before, after = spline_weights(y)
    row = scratch + TERMS
    for line in range(patch, patch + PATCH_WORDS, SIDE):
        for column in unrolled(SIDE):
            upper, lower = work[row + column + SIDE], work[row + column + 2 * SIDE]
            level = ((upper + lower) << PIXEL_BITS) + before * (work[row + column] - lower)
            work[line + column] = (level + after * (work[row + column + 3 * SIDE] - upper)) >> (2 * PIXEL_BITS - 1)
        row += SIDE
    light, contrast, last = 0, 0, work[patch]
    for line in range(patch + SIDE + 1, patch + PATCH_WORDS, 3 * SIDE):
        for column in unrolled(0, WINDOW, 3):
            level = work[line + column]
            light, contrast, last = light + level, contrast + abs(level - last), level
    return light, contrast


def sum_products(work: ptr32, scratch: int, count: int, share_q16: int) -> None:
    """From `count` pixels' terms to their centred sums. `share_q16` is 1 / count."""
    first, end = scratch + TERMS, scratch + TERMS + 3 * count
    x_sum, y_sum, t_sum, xx, xy, yy, xt, yt, tt = 0, 0, 0, 0, 0, 0, 0, 0, 0
    for at in range(first, end, 12):
        for term in unrolled(0, 12, 3):
            x, y, t = work[at + term], work[at + term + 1], work[at + term + 2]
            x_sum, y_sum, t_sum = x_sum + x, y_sum + y, t_sum + t
            xx, xy, yy = xx + x * x, xy + x * y, yy + y * y
            xt, yt, tt = xt + x * t, yt + y * t, tt + t * t
    x_mean, y_mean, t_mean = x_sum * share_q16 >> 14, y_sum * share_q16 >> 14, t_sum * share_q16 >> 14  # Q2
    work[scratch + XX], work[scratch + XY] = xx - (x_sum * x_mean >> 2), xy - (x_sum * y_mean >> 2)
    work[scratch + YY], work[scratch + TT] = yy - (y_sum * y_mean >> 2), tt - (t_sum * t_mean >> 2)
    work[scratch + XT], work[scratch + YT] = xt - rounded(t_sum * x_mean, 2), yt - rounded(t_sum * y_mean, 2)


def compare_patches(work: ptr32, old: int, new: int, gain: int, zoom: int, scratch: int) -> None:
    """`gain` is the change of exposure, and `zoom` the expansion that is expected inside the window."""
    at = scratch + TERMS
    left = zoom * (1 - WINDOW) >> 1
    v = left
    for _ in range(WINDOW):
        u = left
        for column in unrolled(1, SIDE - 1):
            x = work[old + column + SIDE + 1] - work[old + column + SIDE - 1]
            y = work[old + column + 2 * SIDE] - work[old + column]
            work[at], work[at + 1] = x, y
            expected = work[old + column + SIDE] * gain - x * u - y * v
            work[at + 2] = (work[new + column + SIDE] - (expected >> GAIN_BITS)) >> 1
            at, u = at + 3, u + zoom
        old, new, v = old + SIDE, new + SIDE, v + zoom
    sum_products(work, scratch, WINDOW * WINDOW, 65536 // (WINDOW * WINDOW))


def compare_pixels(pyramids: ptr8, old: int, new: int, width: int, work: ptr32, scratch: int) -> None:
    """`old` and `new` are the windows' top-left pixels."""
    for at in range(scratch + TERMS, scratch + TERMS + 3 * COARSE_WINDOW * COARSE_WINDOW, 3 * COARSE_WINDOW):
        for column in unrolled(COARSE_WINDOW):
            here, there = old + column, new + column
            x = pyramids[here + 1] + pyramids[there + 1] - pyramids[here - 1] - pyramids[there - 1]
            y = pyramids[here + width] + pyramids[there + width] - pyramids[here - width] - pyramids[there - width]
            term = at + 3 * column
            work[term], work[term + 1], work[term + 2] = x, y, pyramids[there] - pyramids[here]
        old, new = old + width, new + width
    sum_products(work, scratch, COARSE_WINDOW * COARSE_WINDOW, 65536 // (COARSE_WINDOW * COARSE_WINDOW))


def step(work: ptr32, scratch: int, damping_bits: int) -> tuple[int, int]:
    """The shift that best explains the sums, under 2 pixels. Damping keeps a point on an edge from running along it."""
    xx, yy = work[scratch + XX], work[scratch + YY]
    damping = ((xx + yy) >> (damping_bits & 31)) + 1
    excess = excess_bits(xx + yy + 2 * damping, 14)
    xx, xy, yy = shifted(xx + damping, excess), shifted(work[scratch + XY], excess), shifted(yy + damping, excess)
    xt, yt = (
        clamped(shifted(work[scratch + XT], excess), 1 << 14),
        clamped(shifted(work[scratch + YT], excess), 1 << 14),
    )
    determinant = max(xx * yy - xy * xy, 1)
    right = quotient(4 * (xy * yt - yy * xt), determinant, PIXEL_BITS, 1)
    return right, quotient(4 * (xy * xt - xx * yt), determinant, PIXEL_BITS, 1)


def window_start(centre: int, shift: int, length: int) -> int:
    """Where a coarse window starts so that it also fits once shifted, or under 1. Near the border it moves inward."""
    start = max(centre - COARSE_WINDOW // 2 + 1, 1 + max(-shift, 0))
    start = min(start, length - COARSE_WINDOW - 1 - max(shift, 0))
    return min(start, 0) if start + shift < 1 else start


def search(
    pyramids: ptr8, old: int, new: int, size: int, x: int, y: int, u: int, v: int, work: ptr32, scratch: int
) -> tuple[int, int]:
    """Improve the flow u, v of a point, from the top of the pyramids at `old` and `new` down to their level 1."""
    for level in range(LEVELS, 0, -1):
        first, level_size, bits = 0, halved(size), PIXEL_BITS + level
        for _ in range(level - 1):
            first, level_size = first + area(level_size), halved(level_size)
        width = level_size & 0xFFFF
        for _ in range(COARSE_STEPS):
            right, down = rounded(u, bits), rounded(v, bits)
            left, top = (
                window_start(shifted(x, bits), right, width),
                window_start(shifted(y, bits), down, level_size >> 16),
            )
            if min(left, top) < 1:
                break
            at = first + top * width + left
            compare_pixels(pyramids, old + at, new + at + down * width + right, width, work, scratch)
            work[scratch + EFFORT] += 1
            more_right, more_down = step(work, scratch, 5)
            more_right, more_down = clamped(more_right, 5 * PIXEL // 4), clamped(more_down, 5 * PIXEL // 4)
            u = ((right << PIXEL_BITS) + more_right) << (level & 31)
            v = ((down << PIXEL_BITS) + more_down) << (level & 31)
            if max(abs(more_right), abs(more_down)) < 5 * PIXEL // 8:
                break
    return u, v
