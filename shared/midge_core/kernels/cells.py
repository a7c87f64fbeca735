"""The flow in each cell of a zone, by aligning its 4×4 pixels with the last frame directly.

Cells need no corner, so a faint or a small obstacle has as many of them as its area gives it. A cell is compared at the
nearest whole pixel, and one step of Lucas-Kanade does the rest.
"""

from midge_core.kernels.fixed_point import clamped, eigenvalue_bound, excess_bits, ratio, rounded, shifted, times
from midge_core.kernels.lucas_kanade import (
    GAIN_BITS,
    PIXEL,
    PIXEL_BITS,
    TERMS,
    TT,
    XT,
    XX,
    XY,
    YT,
    YY,
    quick_step,
    sum_products,
)
from midge_core.kernels.obstacles import ESTABLISHED
from midge_core.kernels.zones import (
    AGE,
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
    FIRST_PIXEL,
    FRAME_WIDTH,
    GAIN,
    HAS_FIT,
    HEADER_WORDS,
    IMAGE_HEIGHT,
    IMAGE_WIDTH,
    INTERVAL,
    KEPT,
    LEFT,
    NEW_IMAGE,
    OLD_IMAGE,
    PITCH,
    PIVOT_X,
    PIVOT_Y,
    RATE,
    ROWS,
    SAMPLES,
    SCRATCH,
    TOP,
    ZONE_WORDS,
    ZONES_END,
    from_pivot,
    turn_at,
)
from midge_core.viper import const, ptr8, ptr32, unrolled, viper

__all__ = ["CELL_REACH", "blur", "measure_cells"]

CELL_REACH = const(2)  # of a gradient
SPAN = const(CELL + 2 * CELL_REACH)
TERMS_END = const(SCRATCH + TERMS + 3 * CELL * CELL)
GUESSES = const(4)
TRIES = const(3)
MAX_FLOW = const(30 * PIXEL)

# Sums over a cell count gradients in 1/16 and differences in 1/4 of a grey level.
MEAN_SHARE = const(3300)  # of 4,096: a change of brightness explains most of a cell's mean difference
LEAST_TEXTURE = const(16_000)
NOISE_TEXTURE = const(3800)  # in each direction
DAMPING = const(1500)
DAMPING_BITS = const(8)  # and this little of the texture
SETTLED = const(3 * PIXEL // 4)
MISMATCH_BITS = const(6)
LEAST_NOISE = const(48)
NOISE_SHARE = const(51)  # in Q8, of the mismatch


def smoothed_pair(frame: ptr8, at: int) -> int:
    """Two pixels side by side, smoothed across, in the halves of a word."""
    middle = frame[at + 1] + frame[at + 2]
    return frame[at] + frame[at + 1] + middle + ((middle + frame[at + 2] + frame[at + 3]) << 16)


@viper
def blur(images: ptr8, frame: ptr8, state: ptr32) -> int:
    """Make the new image the old one, and cut another from the frame, smoothed by 1 2 1 each way."""
    state[OLD_IMAGE], state[NEW_IMAGE] = state[NEW_IMAGE], state[OLD_IMAGE]
    stride, width = state[FRAME_WIDTH], state[IMAGE_WIDTH]
    for strip in range(0, width, 2):
        at, target = state[FIRST_PIXEL] + min(strip, width - 2) - 1, state[NEW_IMAGE] + min(strip, width - 2)
        here = smoothed_pair(frame, at)
        upper = smoothed_pair(frame, at - stride) + here
        for _ in range(state[IMAGE_HEIGHT]):
            at += stride
            below = smoothed_pair(frame, at)
            total = upper + here + below + (8 << 16 | 8)
            images[target], images[target + 1] = total >> 4, total >> 20
            upper, here, target = here + below, below, target + width
    return 0


def fits(state: ptr32, left: int, top: int) -> int:
    room = min(state[IMAGE_WIDTH] - CELL - left, state[IMAGE_HEIGHT] - CELL - top)
    return int(min(min(left, top), room) >= CELL_REACH)


def difference(images: ptr8, state: ptr32, new: int, old: int) -> int:
    total, gain = 0, state[GAIN]
    for _ in range(CELL):
        for column in unrolled(CELL):
            total += abs((images[new + column] << GAIN_BITS) - gain * images[old + column])
        new, old = new + state[IMAGE_WIDTH], old + state[IMAGE_WIDTH]
    return total


def gradient(first: int, second: int, fourth: int, fifth: int) -> int:
    """Over five pixels: over three it is too flat, and overstates a flow by a tenth."""
    return (8 * (fourth - second) + first - fifth) * 171 >> 8


def compare(images: ptr8, state: ptr32, new: int, old: int) -> None:
    """Sum a cell's products. The gradient is that of both images."""
    width, both, gain = state[IMAGE_WIDTH], state[SAMPLES], state[GAIN]
    here, there = new - CELL_REACH * width, old - CELL_REACH * width
    for row in range(both, both + SPAN * CELL, CELL):
        for column in unrolled(CELL):
            state[row + column] = images[here + column] + images[there + column]
        here, there = here + width, there + width
    for row in range(SCRATCH + TERMS, TERMS_END, 3 * CELL):
        for column in unrolled(CELL):
            at = both + column
            state[row + 3 * column + 1] = gradient(
                state[at], state[at + CELL], state[at + 3 * CELL], state[at + 4 * CELL]
            )
        both += CELL
    for row in range(SCRATCH + TERMS, TERMS_END, 3 * CELL):
        first, second = images[new - 2] + images[old - 2], images[new - 1] + images[old - 1]
        third, fourth = images[new] + images[old], images[new + 1] + images[old + 1]
        for column in unrolled(CELL):
            fifth = images[new + column + 2] + images[old + column + 2]
            state[row + 3 * column] = gradient(first, second, fourth, fifth)
            first, second, third, fourth = second, third, fourth, fifth
        for column in unrolled(CELL):
            state[row + 3 * column + 2] = (images[new + column] << 2) - rounded(
                gain * images[old + column], GAIN_BITS - 2
            )
        new, old = new + width, old + width
    sum_products(state, SCRATCH, CELL * CELL, MEAN_SHARE)


def best_guess(
    images: ptr8,
    state: ptr32,
    zone: int,
    cell: int,
    left: int,
    top: int,
    inward: int,
    x: int,
    y: int,
    turn_u: int,
    turn_v: int,
) -> tuple[int, int]:
    """Of the cell's last flow, its zone's, and those of the cells above it and on its inner side."""
    new = state[NEW_IMAGE] + top * state[IMAGE_WIDTH] + left
    best_u, best_v, best_at, least, found = turn_u, turn_v, 0, -1, 0
    for guess in range(GUESSES):
        other = cell + inward if guess == 2 else cell - state[zone + COLUMNS] * CELL_WORDS if guess == 3 else cell
        if guess == 1:
            u, v = turn_u + (state[zone + RATE] * x >> 9), turn_v + (state[zone + RATE] * y >> 9)
        elif other >= state[zone + CELLS] and state[other + CELL_XX] + state[other + CELL_YY] > 0:
            u, v = turn_u + state[other + CELL_U], turn_v + state[other + CELL_V]
        else:
            continue
        right, down = rounded(u, PIXEL_BITS), rounded(v, PIXEL_BITS)
        at = new + state[OLD_IMAGE] - state[NEW_IMAGE] - down * state[IMAGE_WIDTH] - right
        if (found and at == best_at) or not fits(state, left - right, top - down):
            continue
        for rival in range(int(least >= 0), 2 if found else 0):  # the first guess is judged only once it has a rival
            total = difference(images, state, new, at if rival else best_at)
            if not rival:
                least = total
            elif total < least - (least >> 2):
                least, found = total, 0
        if not found:
            best_u, best_v, best_at, found = u, v, at, 1
    return best_u, best_v


def align(images: ptr8, state: ptr32, left: int, top: int, u: int, v: int) -> tuple[int, int, int]:
    """Improve a cell's flow. Returns it and its mismatch, or -1 for that."""
    at, mismatch = top * state[IMAGE_WIDTH] + left, -1
    for _ in range(TRIES):
        right, down = rounded(u, PIXEL_BITS), rounded(v, PIXEL_BITS)
        if not fits(state, left - right, top - down):
            break
        old = state[OLD_IMAGE] + at - down * state[IMAGE_WIDTH] - right
        compare(images, state, state[NEW_IMAGE] + at, old)
        texture, xt, yt = state[SCRATCH + XX] + state[SCRATCH + YY], state[SCRATCH + XT], state[SCRATCH + YT]
        if texture < LEAST_TEXTURE:
            break
        # The step starts at the whole pixel, and its damping draws it toward the guess.
        u, v, damping = u - (right << PIXEL_BITS), v - (down << PIXEL_BITS), DAMPING + (texture >> DAMPING_BITS)
        state[SCRATCH + XX] += DAMPING
        state[SCRATCH + YY] += DAMPING
        state[SCRATCH + XT], state[SCRATCH + YT] = xt - (damping * u >> 12), yt - (damping * v >> 12)
        more_u, more_v = quick_step(state, SCRATCH, DAMPING_BITS)
        more_u, more_v = u + clamped(more_u - u, PIXEL), v + clamped(more_v - v, PIXEL)
        u, v = (right << PIXEL_BITS) + more_u, (down << PIXEL_BITS) + more_v
        if max(abs(more_u), abs(more_v)) <= SETTLED:
            explained = times(xt, more_u << 2) + times(yt, more_v << 2)
            left_over = max(state[SCRATCH + TT] + explained, 0)
            mismatch = left_over if left_over < shifted(texture, MISMATCH_BITS) else -1
            break
    return u, v, mismatch


def weigh(state: ptr32, mismatch: int) -> tuple[int, int, int]:
    """A cell counts by its texture, less what noise would give it, over its mismatch."""
    xx, xy, yy = state[SCRATCH + XX] - DAMPING, state[SCRATCH + XY], state[SCRATCH + YY] - DAMPING
    variance = (mismatch * NOISE_SHARE >> 8) + LEAST_NOISE + ((xx + yy) >> 15)
    excess = excess_bits(xx + yy, 15)
    xx, xy, yy = shifted(xx, excess), shifted(xy, excess), shifted(yy, excess)
    doubt = shifted(NOISE_TEXTURE, excess)
    if xx * yy - xy * xy < doubt * (xx + yy + 1):  # only an edge needs the division
        doubt = eigenvalue_bound(xx, xy, yy)
    scale = ratio(1 << (excess & 31), 2 * variance)
    return rounded((xx - doubt) * scale, 13), rounded(xy * scale, 13), rounded((yy - doubt) * scale, 13)


def remember(state: ptr32, cell: int, u: int, v: int, xx: int, xy: int, yy: int) -> None:
    """Average a flow into the cell's. A frame's noise comes back negated in the next flow, so this is much surer."""
    past_u, past_v = (state[cell + CELL_U] - u) >> 2, (state[cell + CELL_V] - v) >> 2
    past_xx, past_xy, past_yy = state[cell + CELL_XX], state[cell + CELL_XY], state[cell + CELL_YY]
    if past_xx + past_yy > 0 and max(abs(past_u), abs(past_v)) < 3 * PIXEL // 8:
        xx, xy, yy = xx + past_xx, xy + past_xy, yy + past_yy
        state[SCRATCH + XX], state[SCRATCH + XY], state[SCRATCH + YY] = xx << 4, xy << 4, yy << 4
        state[SCRATCH + XT] = -(past_xx * past_u + past_xy * past_v) >> 6
        state[SCRATCH + YT] = -(past_xy * past_u + past_yy * past_v) >> 6
        more_u, more_v = quick_step(state, SCRATCH, 7)
        u, v = u + more_u, v + more_v
    state[cell + CELL_U], state[cell + CELL_V] = clamped(u, MAX_FLOW), clamped(v, MAX_FLOW)
    state[cell + CELL_XX], state[cell + CELL_XY], state[cell + CELL_YY] = xx, xy, yy


def age(state: ptr32, zone: int) -> None:
    first = state[zone + CELLS]
    for cell in range(first, first + state[zone + ROWS] * state[zone + COLUMNS] * CELL_WORDS, CELL_WORDS):
        for flow in unrolled(CELL_U, CELL_XX):
            state[cell + flow] = clamped(rounded(state[cell + flow] * (state[INTERVAL] >> 6), 8), MAX_FLOW)
        for weight in unrolled(CELL_XX, CELL_WORDS):
            state[cell + weight] = state[cell + weight] * state[KEPT] >> 8


@viper
def measure_cells(images: ptr8, state: ptr32) -> int:
    """Each row goes outward from the pivot, so that slow cells lead the way to fast ones."""
    for zone in range(HEADER_WORDS, state[ZONES_END], ZONE_WORDS):
        age(state, zone)
        if not state[HAS_FIT] and state[zone + AGE] < ESTABLISHED:  # a cut, most likely, and `verdict` will not ask
            continue
        columns, first_x = (
            state[zone + COLUMNS],
            from_pivot(2 * state[zone + LEFT] + CELL - 1, state[CENTRE_X], state[PIVOT_X]),
        )
        middle = min(max(-first_x // (2 * CELL), 0), columns - 1)
        for row in range(state[zone + ROWS]):
            top = state[zone + TOP] + row * state[zone + PITCH]
            y = from_pivot(2 * top + CELL - 1, state[CENTRE_Y], state[PIVOT_Y])
            for turn in range(columns):
                column = middle + turn if middle + turn < columns else columns - 1 - turn
                cell = state[zone + CELLS] + (row * columns + column) * CELL_WORDS
                left, x = state[zone + LEFT] + column * CELL, first_x + 2 * CELL * column
                if fits(state, left, top):
                    inward = (int(column < middle) - int(column > middle)) * CELL_WORDS
                    turn_u, turn_v = turn_at(state, x, y)
                    u, v = best_guess(images, state, zone, cell, left, top, inward, x, y, turn_u, turn_v)
                    u, v, mismatch = align(images, state, left, top, u, v)
                    if mismatch >= 0:
                        xx, xy, yy = weigh(state, mismatch)
                        remember(state, cell, u - turn_u, v - turn_v, xx, xy, yy)
    return 0
