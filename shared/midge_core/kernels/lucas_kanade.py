"""Lucas-Kanade (section IV-A): on whole pixels in the pyramid, and between pixels on patches of the frame itself.

Every window loses its mean, so a step ignores a change of brightness. Places and flows are pixels in Q10.
"""

from midge_core.kernels.fixed_point import FACTOR_BITS, clamped, excess_bits, quotient, ratios, rounded, shifted
from midge_core.kernels.pyramid import area, halved
from midge_core.viper import const, ptr8, ptr16, ptr32, shared, uint, unrolled

__all__ = ["PIXEL_BITS"]

PIXEL_BITS = const(10)
PIXEL = const(1 << PIXEL_BITS)
WINDOW = const(10)
SIDE = const(WINDOW + 2)  # of a patch, whose rim serves the gradients
SPAN = const(SIDE + 3)  # the pixels under a patch
PATCH_PIXELS = const(SIDE * SIDE)  # grey levels in Q3, in half words
COARSE_WINDOW = const(6)
COARSE_PIXELS = const(COARSE_WINDOW * COARSE_WINDOW)
COARSE_STEPS = const(3)
MAX_ALIAS = const(18 * PIXEL)  # about the longest flow that the pyramid finds
MAX_FINE_ALIAS = const(4 * PIXEL)  # a pattern too fine for level 1 always has an alias this short
ELSEWHERE_PX2 = const(4)  # the square of a shift across an edge; it is about 3 pixels at a corner
SHIFTS_AN_EFFORT_BITS = const(4)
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
SHAPE = const(7)  # XX, XY and YY of a match, scaled to a trace under 2^10
TERMS = const(10)  # x, y and t for each pixel of a window; while sampling, the rows that are smoothed across
SCRATCH_WORDS = const(TERMS + 3 * WINDOW * WINDOW)


def patch_start(centre: int) -> int:
    return centre - (SPAN - 2) * PIXEL // 2


def patch_fits(x: int, y: int, size: int) -> int:
    left, top = patch_start(x) >> PIXEL_BITS, patch_start(y) >> PIXEL_BITS
    return int(min(min(left, top), min((size & 0xFFFF) - SPAN - left, (size >> 16) - SPAN - top)) >= 0)


def has_room(x: int, y: int, margin: int, size: int) -> int:
    return patch_fits(x - margin, y - margin, size) & patch_fits(x + margin, y + margin, size)


def spline_weights(centre: int) -> tuple[int, int]:
    """A quadratic B-spline's outer weights. Rounding leaves their difference, and so the place, exact."""
    fraction = patch_start(centre) & (PIXEL - 1)
    after = rounded(fraction * fraction, PIXEL_BITS + 1)
    return after + PIXEL // 2 - fraction, after


@shared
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
    patches = ptr16(work)
    for line in range(patch, patch + PATCH_PIXELS, SIDE):
        for column in unrolled(SIDE):
            upper, lower = work[row + column + SIDE], work[row + column + 2 * SIDE]
            level = ((upper + lower) << PIXEL_BITS) + before * (work[row + column] - lower)
            patches[line + column] = (level + after * (work[row + column + 3 * SIDE] - upper)) >> (2 * PIXEL_BITS - 1)
        row += SIDE
    light, contrast, last = 0, 0, patches[patch]
    for line in range(patch + SIDE + 1, patch + PATCH_PIXELS, 3 * SIDE):
        for column in unrolled(0, WINDOW, 3):
            level = patches[line + column]
            light, contrast, last = light + level, contrast + abs(level - last), level
    return light, contrast


@shared
def sum_products(work: ptr32, scratch: int, count: int, share_q16: int) -> None:
    """From `count` pixels' terms to their centred sums. `share_q16` is 1 / count."""
    first, end = scratch + TERMS, scratch + TERMS + 3 * count
    x_sum, y_sum, t_sum, xx, xy, yy, xt, yt, tt = 0, 0, 0, 0, 0, 0, 0, 0, 0
    for at in range(first, end, 12):  # three loops, since a Cortex-M0+ has registers for only three sums
        for term in unrolled(0, 12, 3):
            x = work[at + term]
            x_sum, xx, xy = x_sum + x, xx + x * x, xy + x * work[at + term + 1]
    for at in range(first, end, 12):
        for term in unrolled(0, 12, 3):
            y = work[at + term + 1]
            y_sum, yy, yt = y_sum + y, yy + y * y, yt + y * work[at + term + 2]
    for at in range(first, end, 12):
        for term in unrolled(0, 12, 3):
            t = work[at + term + 2]
            t_sum, tt, xt = t_sum + t, tt + t * t, xt + t * work[at + term]
    x_mean, y_mean, t_mean = x_sum * share_q16 >> 14, y_sum * share_q16 >> 14, t_sum * share_q16 >> 14  # Q2
    work[scratch + XX], work[scratch + XY] = xx - (x_sum * x_mean >> 2), xy - (x_sum * y_mean >> 2)
    work[scratch + YY], work[scratch + TT] = yy - (y_sum * y_mean >> 2), tt - (t_sum * t_mean >> 2)
    work[scratch + XT], work[scratch + YT] = xt - rounded(t_sum * x_mean, 2), yt - rounded(t_sum * y_mean, 2)


def compare_patches(work: ptr32, old: int, new: int, gain: int, zoom: int, scratch: int) -> None:
    """`gain` is the change of exposure, and `zoom` the expansion that is expected inside the window."""
    at = scratch + TERMS
    patches = ptr16(work)
    left = zoom * (1 - WINDOW) >> 1
    v = left
    for _ in range(WINDOW):
        u = left
        for column in unrolled(1, SIDE - 1):
            x = patches[old + column + SIDE + 1] - patches[old + column + SIDE - 1]
            y = patches[old + column + 2 * SIDE] - patches[old + column]
            work[at], work[at + 1] = x, y
            expected = patches[old + column + SIDE] * gain - x * u - y * v
            work[at + 2] = (patches[new + column + SIDE] - (expected >> GAIN_BITS)) >> 1
            at, u = at + 3, u + zoom
        old, new, v = old + SIDE, new + SIDE, v + zoom
    sum_products(work, scratch, WINDOW * WINDOW, 65536 // (WINDOW * WINDOW))


def compare_pixels(pyramids: ptr8, old: int, new: int, width: int, work: ptr32, scratch: int) -> None:
    """`old` and `new` are the windows' top-left pixels."""
    for at in range(scratch + TERMS, scratch + TERMS + 3 * COARSE_PIXELS, 3 * COARSE_WINDOW):
        for column in unrolled(COARSE_WINDOW):
            here, there = old + column, new + column
            x = pyramids[here + 1] + pyramids[there + 1] - pyramids[here - 1] - pyramids[there - 1]
            y = pyramids[here + width] + pyramids[there + width] - pyramids[here - width] - pyramids[there - width]
            term = at + 3 * column
            work[term], work[term + 1], work[term + 2] = x, y, pyramids[there] - pyramids[here]
        old, new = old + width, new + width
    sum_products(work, scratch, COARSE_PIXELS, 65536 // COARSE_PIXELS)


@shared
def step_fractions(work: ptr32, scratch: int, damping_bits: int) -> tuple[int, int, int]:
    """The shift that best explains the sums, in units of 2 pixels, as two numerators and their denominator.

    Damping keeps a point on an edge from running along it.
    """
    xx, yy = work[scratch + XX], work[scratch + YY]
    damping = ((xx + yy) >> (damping_bits & 31)) + 1
    excess = excess_bits(xx + yy + 2 * damping, 14)
    xx, xy, yy = shifted(xx + damping, excess), shifted(work[scratch + XY], excess), shifted(yy + damping, excess)
    xt, yt = (
        clamped(shifted(work[scratch + XT], excess), 1 << 14),
        clamped(shifted(work[scratch + YT], excess), 1 << 14),
    )
    return 2 * (xy * yt - yy * xt), 2 * (xy * xt - xx * yt), max(xx * yy - xy * xy, 1)


def step(work: ptr32, scratch: int, damping_bits: int) -> tuple[int, int]:
    """Under 2 pixels."""
    right, down, whole = step_fractions(work, scratch, damping_bits)
    return quotient(right, whole, PIXEL_BITS + 1, 0), quotient(down, whole, PIXEL_BITS + 1, 0)


def quick_step(work: ptr32, scratch: int, damping_bits: int) -> tuple[int, int]:
    """The same to within its last bit."""
    right, down, whole = step_fractions(work, scratch, damping_bits)
    right, down = ratios(right, down, whole)
    return rounded(right, FACTOR_BITS - PIXEL_BITS - 1), rounded(down, FACTOR_BITS - PIXEL_BITS - 1)


def window_start(centre: int, shift: int, length: int) -> int:
    """Where a coarse window starts so that it also fits once shifted, or under 1. Near the border it moves inward."""
    start = max(centre - COARSE_WINDOW // 2 + 1, 1 + max(-shift, 0))
    start = min(start, length - COARSE_WINDOW - 1 - max(shift, 0))
    return min(start, 0) if start + shift < 1 else start


def search(
    pyramids: ptr8,
    old: int,
    new: int,
    size: int,
    top_level: int,
    x: int,
    y: int,
    u: int,
    v: int,
    work: ptr32,
    scratch: int,
) -> tuple[int, int]:
    """Improve the flow u, v of a point, from `top_level` of the pyramids at `old` and `new` down to their level 1."""
    for level in range(top_level, 0, -1):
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


def norm(u: int, v: int) -> int:
    """To within 7 %."""
    return max(abs(u), abs(v)) + (3 * min(abs(u), abs(v)) >> 3)


def copy_window(image: ptr8, at: int, width: int, work: ptr32, copy: int) -> int:
    """Returns the sum of its pixels' distances from their mean."""
    total, spread = 0, 0
    for row in range(copy, copy + COARSE_PIXELS, COARSE_WINDOW):
        for column in range(COARSE_WINDOW):
            work[row + column] = image[at + column]
            total += image[at + column]
        at += width
    mean = total * (65536 // COARSE_PIXELS) >> 16
    for pixel in range(copy, copy + COARSE_PIXELS):
        spread += abs(work[pixel] - mean)
    return spread


def difference(image: ptr8, at: int, width: int, work: ptr32, copy: int, enough: int) -> int:
    """The sum of a window's distances from the copy, or as much of it as reaches `enough`."""
    total, end = 0, copy + COARSE_PIXELS
    while copy < end and total < enough:
        for column in unrolled(COARSE_WINDOW):
            total += abs(image[at + column] - work[copy + column])
        at, copy = at + width, copy + COARSE_WINDOW
    return total


def keep_shape(work: ptr32, scratch: int) -> None:
    """Remember which way the texture of the last window runs, for `is_elsewhere`."""
    excess = excess_bits(work[scratch + XX] + work[scratch + YY], 10)
    for term in range(XT):
        work[scratch + SHAPE + term] = shifted(work[scratch + term], excess)


def is_elsewhere(work: ptr32, scratch: int, right_px: int, down_px: int) -> int:
    """Whether a shift leaves the match. One along an edge does not, however long. It is under 512 pixels."""
    xx, xy, yy = work[scratch + SHAPE + XX], work[scratch + SHAPE + XY], work[scratch + SHAPE + YY]
    across = right_px * (xx * right_px + 2 * xy * down_px) + yy * down_px * down_px
    return int(across > ELSEWHERE_PX2 * (xx + yy))


@shared
def look_alike(
    image: ptr8,
    first: int,
    level: int,
    size: int,
    x: int,
    y: int,
    u: int,
    v: int,
    near: int,
    far: int,
    work: ptr32,
    scratch: int,
) -> tuple[int, int, int]:
    """Another flow, from `near` to `far` long, that takes x, y to a place like the one that u, v takes it to.

    Returns it, and whether there is one. The image starts at `first`, and is the frame of that `size` or its level 1.
    Every shift is tried, since steps would find only the nearest.
    """
    width, height, bits = shifted(size & 0xFFFF, level), shifted(size >> 16, level), PIXEL_BITS + level
    left = max(min(shifted(x + u, bits) - COARSE_WINDOW // 2 + 1, width - COARSE_WINDOW), 0)
    top = max(min(shifted(y + v, bits) - COARSE_WINDOW // 2 + 1, height - COARSE_WINDOW), 0)
    at, far = first + top * width + left, min(far, MAX_ALIAS if level else MAX_FINE_ALIAS)
    found, best_u, best_v, tried, least = 0, 0, 0, 0, 0
    first_row, last_row = max(-shifted(far + v, bits), -top), min(shifted(far - v, bits), height - COARSE_WINDOW - top)
    first_column, last_column = (
        max(-shifted(far + u, bits), -left),
        min(shifted(far - u, bits), width - COARSE_WINDOW - left),
    )
    if near < far:
        least = copy_window(image, at, width, work, scratch + TERMS)  # a look-alike is more alike than a blank is
        for down in range(first_row, last_row + 1):
            for right in range(first_column, last_column + 1):
                right_px, down_px = right << (level & 31), down << (level & 31)
                other_u, other_v = u + right_px * PIXEL, v + down_px * PIXEL
                if uint(norm(other_u, other_v) - near) > uint(far - near) or not is_elsewhere(
                    work, scratch, right_px, down_px
                ):
                    continue
                unlike = difference(image, at + down * width + right, width, work, scratch + TERMS, least)
                tried += 1
                if unlike < least and has_room(x + other_u, y + other_v, PIXEL, size):
                    found, best_u, best_v, least = 1, other_u, other_v, unlike
    work[scratch + EFFORT] += rounded(tried, SHIFTS_AN_EFFORT_BITS)
    return best_u, best_v, found
