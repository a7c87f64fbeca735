"""ACT-CORNER: de Croon and Nolfi, section II-A, with a corner test in place of the stop unit.

25 agents start on a grid and look at 15 places each. A place that beats the weakest in a shared pool joins it. If it is
also twice as strong as the last place where the agent steered, the perceptron picks the shift; elsewhere the agent
drifts. The pool's places are then refined, and the best 25 that stand apart are the corners.
A place is packed as y << 16 | x.
"""

from midge_core.viper import const, ptr8, ptr32, unrolled, viper

__all__ = [
    "CORNER_COUNT",
    "CORNER_WORDS",
    "MIN_FRAME_SIDE",
    "PATCH",
    "REAL_CORNERS",
    "WEIGHT_BITS",
    "WEIGHT_WORDS",
    "act_corner",
]

GRID = const(5)
CORNER_COUNT = const(GRID * GRID)
STEPS = const(15)
MAX_SHIFT = const(10)
PATCH = const(7)  # 5×5 Sobel gradients cover 7×7 pixels
NUDGE = const(2)  # how far refinement looks
MARGIN = const(NUDGE + 2)  # agents keep this far inside, so that nothing reads outside the frame
MIN_FRAME_SIDE = const(2 * MARGIN + MAX_SHIFT)
POOL_COUNT = const(31)
TENTH_Q16 = const(6554)

# Offsets into the weights. Taps and biases are pixels of shift in Q12; a tap is under 2^15, so a sum is under 2^29.
WEIGHT_BITS = const(12)
TAPS = const(0)  # for each pixel of the patch, its weight for dx and for dy
BIAS = const(TAPS + 2 * PATCH * PATCH)
DRIFT = const(BIAS + 2)  # whole pixels
WEIGHT_WORDS = const(DRIFT + 2)

# Offsets into the work buffer: two heaps of score and place, weakest on top. Each holds an odd number.
CORNERS = const(0)  # becomes the result, as x and y
POOL = const(CORNERS + 2 * CORNER_COUNT)
REAL_CORNERS = const(POOL)  # then has a bit for each result that is a corner, the first in the lowest
CORNER_WORDS = const(POOL + 2 * POOL_COUNT)


def contrast(frame: ptr8, centre: int, width: int) -> int:
    """A guess at the most that corner_score could give, from a third of its pixels. It is under 2^28."""
    falling = frame[centre + width + 1] - frame[centre - width - 1]
    rising = frame[centre - width + 1] - frame[centre + width - 1]
    energy = (falling * falling + rising * rising) >> 3
    return energy * energy


def corner_score(frame: ptr8, centre: int, width: int) -> int:
    """The Harris response, k = 1/16, from the gradients at the four diagonal neighbours. Its size is under 2^30."""
    above, below = centre - width, centre + width
    xx, yy, xy = 0, 0, 0
    for side in unrolled(-1, 2, 2):
        middle = frame[centre + side]
        gx, gy = frame[above + side + 1] - frame[above + side - 1], middle - frame[above - width + side]
        xx, yy, xy = xx + gx * gx, yy + gy * gy, xy + gx * gy
        gx, gy = frame[below + side + 1] - frame[below + side - 1], frame[below + width + side] - middle
        xx, yy, xy = xx + gx * gx, yy + gy * gy, xy + gx * gy
    trace = (xx + yy) >> 5
    return (xx >> 3) * (yy >> 3) - (xy >> 3) * (xy >> 3) - trace * trace


def limited(shift: int) -> int:
    return min(max(shift, -MAX_SHIFT), MAX_SHIFT)


def perceptron(frame: ptr8, centre: int, width: int, weights: ptr32) -> tuple[int, int]:
    """Sobel and the perceptron are both linear, so they arrive folded into one filter for each output."""
    dx, dy = weights[BIAS], weights[BIAS + 1]
    row = centre - PATCH // 2 * (width + 1)
    for tap in range(TAPS, BIAS, 2 * PATCH):
        for column in unrolled(PATCH):
            pixel = frame[row + column]
            dx += pixel * weights[tap + 2 * column]
            dy += pixel * weights[tap + 2 * column + 1]
        row += width
    return limited(dx >> WEIGHT_BITS), limited(dy >> WEIGHT_BITS)


def wrapped(position: int, length: int) -> int:
    if position < MARGIN:
        position += length - 2 * MARGIN
    if position >= length - MARGIN:
        position -= length - 2 * MARGIN
    return position


def grid_line(line: int, length: int) -> int:
    return MARGIN + ((2 * line + 1) * (length - 2 * MARGIN) * TENTH_Q16 >> 16)


def offer(work: ptr32, heap: int, count: int, score: int, place: int) -> None:
    """Put a place into a heap instead of its weakest."""
    hole = 0
    while hole < count - 1:
        child = 2 * hole + 2
        child += 2 * int(work[heap + child + 2] < work[heap + child])
        if work[heap + child] >= score:
            break
        work[heap + hole], work[heap + hole + 1] = work[heap + child], work[heap + child + 1]
        hole = child
    work[heap + hole], work[heap + hole + 1] = score, place


def explore(frame: ptr8, width: int, height: int, weights: ptr32, work: ptr32, start: int) -> None:
    x, y, steered_at = start & 0xFFFF, start >> 16, 0
    drift_x, drift_y = limited(weights[DRIFT]), limited(weights[DRIFT + 1])
    for _ in range(STEPS):
        centre, dx, dy = y * width + x, drift_x, drift_y
        if contrast(frame, centre, width) >= work[POOL]:
            score = corner_score(frame, centre, width)
            if score > work[POOL]:
                offer(work, POOL, POOL_COUNT, score, y << 16 | x)
                if score >> 1 > steered_at:
                    steered_at = score
                    dx, dy = perceptron(frame, centre, width, weights)
        x, y = wrapped(x + dx, width), wrapped(y + dy, height)


def refine(frame: ptr8, width: int, work: ptr32, entry: int) -> None:
    """Move a place to the best of itself and the four places NUDGE away: right, down, left, up."""
    best, start = work[entry], work[entry + 1]
    x, y, place = start & 0xFFFF, start >> 16, start
    dx, dy = NUDGE, 0
    for _ in range(4):
        score = corner_score(frame, (y + dy) * width + x + dx, width)
        place = start + (dy << 16) + dx if score > best else place
        best = max(best, score)
        dx, dy = -dy, dx
    work[entry], work[entry + 1] = best, place


def suppress_overlaps(work: ptr32, entry: int) -> None:
    """Where this place and an earlier one are within 3 pixels on both axes, the weaker one scores 0."""
    corner = work[entry + 1] + (3 << 16 | 3)
    for other in range(POOL, entry, 2):
        apart = corner - work[other + 1]  # if they overlap, both halves are 0 to 6
        if (apart | apart + (1 << 16 | 1)) & ~(7 << 16 | 7) == 0:
            work[other if work[other] < work[entry] else entry] = 0


@viper
def act_corner(frame: ptr8, size: int, weights: ptr32, work: ptr32) -> int:
    """`size` is height << 16 | width. Returns how many corners passed the test; grid places fill up the rest."""
    width, height = size & 0xFFFF, size >> 16
    for word in range(POOL, CORNER_WORDS):
        work[word] = 0
    entry = CORNERS
    for row in range(GRID):
        for column in range(GRID):
            work[entry], work[entry + 1] = 0, grid_line(row, height) << 16 | grid_line(column, width)
            entry += 2
    for entry in range(CORNERS, POOL, 2):
        explore(frame, width, height, weights, work, work[entry + 1])
    for entry in range(POOL, CORNER_WORDS, 2):
        if work[entry]:
            refine(frame, width, work, entry)
            suppress_overlaps(work, entry)
    for entry in range(POOL, CORNER_WORDS, 2):
        if work[entry] > work[CORNERS]:
            offer(work, CORNERS, CORNER_COUNT, work[entry], work[entry + 1])
    found, real_bits = 0, 0
    for entry in range(POOL - 2, CORNERS - 2, -2):
        real = int(work[entry] > 0)
        found, real_bits = found + real, real_bits << 1 | real
        work[entry], work[entry + 1] = work[entry + 1] & 0xFFFF, work[entry + 1] >> 16
    work[REAL_CORNERS] = real_bits
    return found
