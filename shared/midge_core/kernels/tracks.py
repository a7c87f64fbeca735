"""Follow points from frame to frame (section IV-A), each with a Kalman filter that says where to look.

On tiles and the like, flows that differ by a period match alike, and the pyramid may find any of these aliases. So a
flow is trusted only once no alias of about its length, or shorter, matches as well.
"""

from midge_core.kernels.affine_fit import (
    INLIERS,
    MAX_SLOPE,
    MAX_VECTORS,
    MAX_WEIGHT_BITS,
    MODEL_WORDS,
    SLIDE_BITS,
    SLIDE_X,
    SLIDE_Y,
    SLOPE_BITS,
    UNKNOWNS,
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
from midge_core.kernels.fixed_point import (
    FACTOR_BITS,
    FACTOR_ONE,
    clamped,
    eigenvalue_bound,
    excess_bits,
    quotient,
    rounded,
    shifted,
    smaller_eigenvalue,
    times,
)
from midge_core.kernels.lucas_kanade import (
    EFFORT,
    GAIN_BITS,
    PATCH_PIXELS,
    PIXEL,
    PIXEL_BITS,
    SCRATCH_WORDS,
    TT,
    WARP_BITS,
    XT,
    XX,
    XY,
    YT,
    YY,
    compare_patches,
    has_room,
    is_elsewhere,
    keep_shape,
    look_alike,
    norm,
    patch_fits,
    sample,
    search,
    step,
)
from midge_core.kernels.pyramid import LEVELS
from midge_core.viper import const, ptr8, ptr32, shared, viper

__all__ = [
    "BUDGET",
    "FLOW_WORDS",
    "MAX_STRIDE",
    "NEW_PYRAMID",
    "OLD_PYRAMID",
    "SPENT",
    "STRIDE_ONE",
    "predict",
    "start_flow",
    "track",
]

# Offsets into a track.
WORTH = const(0)  # as a corner; 0 if the track is free
PLACE_X = const(1)  # of its patch in the last frame
PLACE_Y = const(2)
PATCH = const(3)  # an offset into the state, in half words
LIGHT = const(4)  # of its patch
GUESS_U = const(5)
GUESS_V = const(6)
OWN_U = const(7)  # the Kalman filter's state: the point's flow less the field's, as off the plane
OWN_V = const(8)
OWN_VARIANCE = const(9)  # px² in Q14
VECTOR = const(10)  # an offset into the last frame's vectors, or NO_VECTOR
CONTRAST = const(11)  # of its patch
RANK = const(12)  # its claim to stay, while others are recruited
TRACK_WORDS = const(13)
NO_VECTOR = const(-1)

# Offsets into the state. It starts with the model of the last frame's flow.
SIZE = const(MODEL_WORDS)
OLD_PYRAMID = const(SIZE + 1)
NEW_PYRAMID = const(SIZE + 2)
SPARE_PATCH = const(SIZE + 3)
OLD_LIGHT = const(SIZE + 4)  # sums over the patches matched so far, which give the change of exposure
NEW_LIGHT = const(SIZE + 5)
SPARE_LIGHT = const(SIZE + 6)
SPARE_X = const(SIZE + 7)
SPARE_Y = const(SIZE + 8)
SPARE_CONTRAST = const(SIZE + 9)
TRUSTED = const(SIZE + 10)  # a flow up to this long has no alias
HELD = const(SIZE + 11)  # whether the last frame's flow was withheld for its aliases; it is still followed
HELD_U = const(SIZE + 12)
HELD_V = const(SIZE + 13)
SLOW_FRAMES = const(SIZE + 14)  # in a row, in which that flow had a far shorter alias
NUDGE = const(SIZE + 15)  # u and v: how far this frame's points have been from their guesses
OTHER_NUDGE = const(SIZE + 17)  # the same for those that move otherwise
SURPRISED = const(SIZE + 19)  # whether the last point was one of those
STILL_CAMERA = const(SIZE + 20)  # frames for which still points are taken for the scene's own
EXPECTED = const(SIZE + 21)  # a field
SCRATCH = const(EXPECTED + UNKNOWNS)
SPENT = const(SCRATCH + EFFORT)
TRACKS = const(SCRATCH + SCRATCH_WORDS)
PATCHES = const(TRACKS + MAX_VECTORS * TRACK_WORDS)
FLOW_WORDS = const(PATCHES + (MAX_VECTORS + 1) * PATCH_PIXELS // 2)

STRIDE_ONE = const(FACTOR_ONE)
MAX_STRIDE = const(4 * STRIDE_ONE)
FIRST_VARIANCE = const(FACTOR_ONE // 64)
VARIANCE_GROWTH = const(2)
FINE_STEPS = const(3)
SEARCHING = const(2)  # the last attempt to find a point
SETTLED = const(5 * PIXEL // 32)  # a larger step is checked on a new patch
MAX_SURPRISE = const(PIXEL)
MAX_ROUND_TRIP = const(3 * PIXEL // 2)
MIN_GAIN = const(1 << (GAIN_BITS - 1))  # any patch, dimmed enough, matches darkness
MAX_WARP = const(1 << (WARP_BITS - 2))
BUDGET = const(250)  # of effort; each unit is about 4,000 cycles on a Cortex-M0+
PATCH_EFFORT = const(4)
PATIENCE = const(10)  # if this many more points are lost than found, the scene has changed
AMPLE_WORTH = const(1 << 16)  # so it has if the lost ones were worth more, each counted up to this
MISMATCH_BITS = const(4)  # a match leaves under 1/16 of its texture unexplained; pure noise leaves about 1/6
STEP_SIXTEENTHS = const(14)  # central differences understate a gradient, so a whole step overshoots
DAMPING_BITS = const(7)
NOISE_TEXTURE = const(5)  # the texture that noise alone gives a patch in each direction, over its mismatch
ALWAYS_TRUSTED = const(3 * PIXEL // 2)  # a period under 4 pixels hardly shows in a patch
TRUST_FADE_BITS = const(5)  # each frame, since the surface may change
ALIKE_BITS = const(8)  # mismatches that differ by this little of the texture may differ only in how pixels fall
CORNER_BITS = const(4)  # a corner's weaker direction has at least this much of its texture
MAX_ROOM = const(8 * PIXEL)  # asked of a point between its patch and the border
QUORUM = const(2)  # points that settle whether a flow has an alias
MAX_SLOW_FRAMES = const(8)  # after these, a slow flow is likelier than one that keeps in step with the pattern
ONE_WAY_BITS = const(10)  # stripes have under this much of their weight along them
CELLS = const(16)
STILL_CAMERA_FRAMES = const(30)
STILL = const(PIXEL // 10)  # about twice a sharp point's error
MOVING = const(PIXEL // 4)

# The scans for a point's aliases, in order. Each is a sum of these flags.
FINE = const(1)  # in the frame itself, not in level 1
AS_LONG = const(2)  # among flows about as long, not among those clearly shorter
SCANS = const(4)
ALIAS_STEPS = const(2 * SCANS + 1)  # they start again from an alias that is taken

# What a point's aliases say of its flow.
UNIQUE = const(0)
AMBIGUOUS = const(1)
OUTPACED = const(2)  # ambiguous, and the alias is far shorter


def centre_of(length: int) -> int:
    return (length - 1) << (PIXEL_BITS - 1)


@viper
def start_flow(state: ptr32, size: int) -> int:
    for word in range(PATCHES):
        state[word] = 0
    patch = 2 * PATCHES
    for point in range(TRACKS, PATCHES, TRACK_WORDS):
        state[point + PATCH] = patch
        patch += PATCH_PIXELS
    state[SIZE], state[SPARE_PATCH] = size, patch
    return 0


def kalman_update(state: ptr32, point: int, vectors: ptr32, at: int) -> None:
    u, v = flow_at(state, 0, vectors[at + X], vectors[at + Y])
    weight = smaller_eigenvalue(vectors[at + WEIGHT_XX], vectors[at + WEIGHT_XY], vectors[at + WEIGHT_YY])
    variance = state[point + OWN_VARIANCE]
    gain = quotient(variance * weight, variance * weight + FACTOR_ONE, 7, 0)
    state[point + OWN_U] += rounded(gain * (vectors[at + U] - u - state[point + OWN_U]), 7)
    state[point + OWN_V] += rounded(gain * (vectors[at + V] - v - state[point + OWN_V]), 7)
    state[point + OWN_VARIANCE] = min(variance - (gain * variance >> 7) + VARIANCE_GROWTH, FIRST_VARIANCE)


@viper
def predict(state: ptr32, vectors: ptr32, stride: int) -> int:
    """Guess each point's next flow. `stride` (Q14) is the coming interval over the last one."""
    for unknown in range(UNKNOWNS):
        state[EXPECTED + unknown] = clamped(times(state[unknown], stride), MAX_SLOPE)
    zoom = state[EXPECTED + ZOOM]  # grows as the distance shrinks
    state[EXPECTED + ZOOM] = min(zoom + times(zoom, zoom >> (SLOPE_BITS - FACTOR_BITS)), MAX_SLOPE)
    if state[HELD]:
        state[EXPECTED + SLIDE_X] = clamped(times(state[HELD_U], stride) << (SLIDE_BITS - PIXEL_BITS), MAX_SLOPE)
        state[EXPECTED + SLIDE_Y] = clamped(times(state[HELD_V], stride) << (SLIDE_BITS - PIXEL_BITS), MAX_SLOPE)
    centre_x, centre_y = centre_of(state[SIZE] & 0xFFFF), centre_of(state[SIZE] >> 16)
    for point in range(TRACKS, PATCHES, TRACK_WORDS):
        if state[point + WORTH]:
            if state[point + VECTOR] != NO_VECTOR and state[INLIERS]:
                kalman_update(state, point, vectors, state[point + VECTOR])
            u, v = flow_at(state, EXPECTED, state[point + PLACE_X] - centre_x, state[point + PLACE_Y] - centre_y)
            state[point + GUESS_U] = u + times(state[point + OWN_U], stride)
            state[point + GUESS_V] = v + times(state[point + OWN_V], stride)
    return 0


def unexplained(state: ptr32, right: int, down: int) -> int:
    """The squared difference that is left once the spare patch has moved by this step."""
    explained = times(state[SCRATCH + XT], right << 2) + times(state[SCRATCH + YT], down << 2)
    return max(state[SCRATCH + TT] + explained, 0)


@shared
def refine(frame: ptr8, state: ptr32, point: int, x: int, y: int) -> tuple[int, int, int]:
    """Move x, y to where the point's patch is now. Returns them, and the mismatch there or else -1."""
    spare, mismatch = state[SPARE_PATCH], -1
    zoom = clamped(state[EXPECTED + ZOOM] >> (SLOPE_BITS - WARP_BITS), MAX_WARP)
    for _ in range(FINE_STEPS):
        if not patch_fits(x, y, state[SIZE]):
            break
        light, contrast = sample(frame, state[SIZE] & 0xFFFF, x, y, state, spare, SCRATCH)
        state[SPARE_X], state[SPARE_Y], state[SPARE_LIGHT], state[SPARE_CONTRAST] = x, y, light, contrast
        state[SPENT] += PATCH_EFFORT
        gain = quotient(state[NEW_LIGHT] + light, state[OLD_LIGHT] + state[point + LIGHT], GAIN_BITS, 1)
        if gain < MIN_GAIN or contrast < state[point + CONTRAST] >> 2:  # fine texture differs little from a blank
            break
        compare_patches(state, state[point + PATCH], spare, gain, zoom, SCRATCH)
        right, down = step(state, SCRATCH, DAMPING_BITS)
        left = unexplained(state, right, down)
        right, down = rounded(right * STEP_SIXTEENTHS, 4), rounded(down * STEP_SIXTEENTHS, 4)
        x, y = x + right, y + down
        texture = times(state[SCRATCH + XX] + state[SCRATCH + YY], min(gain * gain >> GAIN_BITS, FACTOR_ONE))
        if max(abs(right), abs(down)) <= SETTLED:
            # Faint texture is enough to go on with a fit, but not to start one.
            mismatch = left if left < shifted(texture, MISMATCH_BITS - int(state[INLIERS] > 0)) else -1
            break
        if left > texture >> (MISMATCH_BITS - 1):
            break
    return x, y, mismatch


def there_and_back(
    pyramids: ptr8, state: ptr32, top_level: int, x: int, y: int, u: int, v: int
) -> tuple[int, int, int]:
    """Search the pyramids for the flow of x, y. Returns it, and whether the search from its end comes back."""
    old, new, found_u, found_v = state[OLD_PYRAMID], state[NEW_PYRAMID], 0, 0
    more_u, more_v = 0, 0
    for _ in range(2):
        found_u, found_v = more_u, more_v
        more_u, more_v = search(pyramids, old, new, state[SIZE], top_level, x, y, u, v, state, SCRATCH)
        old, new, x, y, u, v = new, old, x + more_u, y + more_v, -u, -v
    return found_u, found_v, int(max(abs(found_u + more_u), abs(found_v + more_v)) <= MAX_ROUND_TRIP)


def find(frame: ptr8, pyramids: ptr8, state: ptr32, point: int, top_level: int) -> tuple[int, int, int]:
    """The point's flow and its mismatch, or -1 for that.

    It is sought at its nudged guess, then where this frame's other motion would take it, and only then in the pyramid
    from `top_level`, if that is not 0.
    """
    x, y, mismatch = state[point + PLACE_X], state[point + PLACE_Y], -1
    found_x, found_y = x, y
    for attempt in range(SEARCHING + int(top_level > 0)):
        nudge = OTHER_NUDGE if attempt == 1 else NUDGE
        u, v = state[point + GUESS_U] + state[nudge], state[point + GUESS_V] + state[nudge + 1]
        if attempt == 1 and norm(state[NUDGE] - state[nudge], state[NUDGE + 1] - state[nudge + 1]) <= MAX_ROUND_TRIP:
            continue
        if attempt == SEARCHING:
            u, v, came_back = there_and_back(pyramids, state, top_level, x, y, u, v)
            if not came_back:
                break
        found_x, found_y, mismatch = refine(frame, state, point, x + u, y + v)
        surprise = max(abs(found_x - x - u), abs(found_y - y - v))
        if mismatch >= 0 and (attempt == SEARCHING or surprise <= MAX_SURPRISE or not state[INLIERS]):
            break
        mismatch = -1
        if not attempt and not patch_fits(found_x, found_y, state[SIZE]):
            break
    return found_x - x, found_y - y, mismatch


def learn_nudges(state: ptr32, right: int, down: int, count: int, believed: int) -> None:
    """From how far a point was from its guess. A jolt surprises all points alike, so the first ones warn the rest.

    A lone surprise may be an outlier, or another surface. It takes two in a row to change the lead, unless `believed`.
    """
    u, v = right - state[NUDGE], down - state[NUDGE + 1]
    if norm(u, v) <= MAX_ROUND_TRIP:
        state[NUDGE] += shifted(u, min(count, 2))
        state[NUDGE + 1] += shifted(v, min(count, 2))
        state[SURPRISED] = 0
    else:
        again = state[SURPRISED] & int(
            norm(right - state[OTHER_NUDGE], down - state[OTHER_NUDGE + 1]) <= MAX_ROUND_TRIP
        )
        state[OTHER_NUDGE], state[OTHER_NUDGE + 1], state[SURPRISED] = right, down, 1
        if believed or again:
            state[OTHER_NUDGE], state[OTHER_NUDGE + 1], state[SURPRISED] = state[NUDGE], state[NUDGE + 1], 0
            state[NUDGE], state[NUDGE + 1] = right, down


def follow_neighbour(state: ptr32, point: int, vectors: ptr32, count: int) -> None:
    """With no field to go by, the nearest point that was found gives the best guess."""
    x = state[point + PLACE_X] - centre_of(state[SIZE] & 0xFFFF)
    y = state[point + PLACE_Y] - centre_of(state[SIZE] >> 16)
    nearest, least = 0, norm(vectors[X] - x, vectors[Y] - y)
    for at in range(VECTOR_WORDS, count * VECTOR_WORDS, VECTOR_WORDS):
        distance = norm(vectors[at + X] - x, vectors[at + Y] - y)
        nearest, least = at if distance < least else nearest, min(distance, least)
    if norm(vectors[nearest + U], vectors[nearest + V]) <= 2 * max(
        state[TRUSTED], ALWAYS_TRUSTED
    ):  # or it may be an alias
        state[NUDGE], state[NUDGE + 1] = (
            vectors[nearest + U] - state[point + GUESS_U],
            vectors[nearest + V] - state[point + GUESS_V],
        )


def can_judge(state: ptr32, point: int, length: int, count: int) -> int:
    """An alias may be out of the frame for a point at its border, and an edge shows only some. Corners go first."""
    xx, yy = state[SCRATCH + XX], state[SCRATCH + YY]
    corner = int(smaller_eigenvalue(xx, state[SCRATCH + XY], yy) > (xx + yy) >> CORNER_BITS)
    inside = has_room(state[point + PLACE_X], state[point + PLACE_Y], min(length, MAX_ROOM), state[SIZE])
    return inside & (corner | int(count >= PATIENCE))


def was_expected(state: ptr32, point: int, u: int, v: int) -> int:
    """Whether a flow goes on from the last frame's field."""
    x, y = (
        state[point + PLACE_X] - centre_of(state[SIZE] & 0xFFFF),
        state[point + PLACE_Y] - centre_of(state[SIZE] >> 16),
    )
    field_u, field_v = flow_at(state, EXPECTED, x, y)
    return int(state[INLIERS] + state[HELD] > 0) & int(norm(u - field_u, v - field_v) <= MAX_ROUND_TRIP)


def settle_alias(
    frame: ptr8, pyramids: ptr8, state: ptr32, point: int, u: int, v: int, mismatch: int
) -> tuple[int, int, int, int]:
    """Of a match and its aliases take the clearly best, or else the clearly shortest. Also returns a verdict.

    A flow that has grown frame by frame is not given up for an alias that is merely shorter: it is ambiguous.
    """
    x, y, size = state[point + PLACE_X], state[point + PLACE_Y], state[SIZE]
    slack = (state[SCRATCH + XX] + state[SCRATCH + YY]) >> ALIKE_BITS
    firm = was_expected(state, point, u, v) & int(state[SLOW_FRAMES] < MAX_SLOW_FRAMES)
    keep_shape(state, SCRATCH)
    verdict, scan, spoiled = UNIQUE, 0, 0
    for turn in range(ALIAS_STEPS):
        if state[SPENT] >= BUDGET:  # the point is then lost
            mismatch = -1
            break
        own = norm(u, v)
        shorter, longer = own * 11 >> 4, own * 3 >> 1
        scan = SCANS if turn == ALIAS_STEPS - 1 else scan
        near, far = shorter if scan & AS_LONG else 0, longer + PIXEL if scan & AS_LONG else shorter
        if scan == SCANS:  # last of all, the chosen match's patch is sampled again
            other_u, other_v, found = u, v, spoiled
        elif scan & FINE:
            other_u, other_v, found = look_alike(frame, 0, 0, size, x, y, u, v, near, far, state, SCRATCH)
        else:
            other_u, other_v, found = look_alike(
                pyramids, state[NEW_PYRAMID], 1, size, x, y, u, v, near, far, state, SCRATCH
            )
        left = -1
        if found:
            other_u, other_v, left = refine(frame, state, point, x + other_u, y + other_v)
            other_u, other_v, spoiled = other_u - x, other_v - y, 1
        if scan == SCANS:
            mismatch = left if found else mismatch
            break
        scan += 1
        apart = is_elsewhere(state, SCRATCH, rounded(other_u - u, PIXEL_BITS), rounded(other_v - v, PIXEL_BITS))
        if left >= 0 and apart and left <= 2 * mismatch + slack:
            other = norm(other_u, other_v)
            if 2 * left + slack < mismatch or (other <= shorter and not firm):
                u, v, mismatch, scan, spoiled, firm = other_u, other_v, left, 0, 0, 0
            elif other <= longer:
                verdict, scan = OUTPACED if 3 * other < own else AMBIGUOUS, SCANS
    return u, v, mismatch, verdict


def runs_one_way(vectors: ptr32, count: int) -> int:
    """Whether all the texture does, as stripes do. Nothing then shows the flow along them."""
    xx, xy, yy = 0, 0, 0
    for at in range(0, count * VECTOR_WORDS, VECTOR_WORDS):
        xx, xy, yy = xx + vectors[at + WEIGHT_XX], xy + vectors[at + WEIGHT_XY], yy + vectors[at + WEIGHT_YY]
    excess = excess_bits(xx + yy, 15)
    xx, xy, yy = shifted(xx, excess), shifted(xy, excess), shifted(yy, excess)
    return int(eigenvalue_bound(xx, xy, yy) < (xx + yy) >> ONE_WAY_BITS)


def cell_of(state: ptr32, x: int, y: int) -> int:
    """Which of CELLS equal parts of the frame a place is in. x and y are from its centre."""
    quarter_x, quarter_y = centre_of(state[SIZE] & 0xFFFF) >> 1, centre_of(state[SIZE] >> 16) >> 1
    column = int(x > -quarter_x) + int(x > 0) + int(x > quarter_x)
    row = int(y > -quarter_y) + int(y > 0) + int(y > quarter_y)
    return 4 * row + column


def cells_in(bits: int) -> int:
    count = 0
    while bits:
        bits, count = bits & (bits - 1), count + 1
    return count


def has_fixed_points(state: ptr32, vectors: ptr32, count: int) -> int:
    """Whether points stand still at the rim while the middle slides, as on burnt-in text or the robot's own body.

    Such things are sharp and draw most of the points, so what counts is the area. Still points in the middle show a
    still camera that things move past, and that is remembered, since those things may hide them for a while.
    """
    still, moving, amid, sum_u, sum_v, lengths = 0, 0, 0, 0, 0, 0
    half_width, half_height = centre_of(state[SIZE] & 0xFFFF), centre_of(state[SIZE] >> 16)
    shortest = STILL  # most frames have no still point, and need no more than this
    for at in range(0, count * VECTOR_WORDS, VECTOR_WORDS):
        shortest = min(shortest, max(abs(vectors[at + U]), abs(vectors[at + V])))
    for at in range(0, count * VECTOR_WORDS if shortest < STILL else 0, VECTOR_WORDS):
        x, y, u, v = vectors[at + X], vectors[at + Y], vectors[at + U], vectors[at + V]
        length, cell = norm(u, v), 1 << (cell_of(state, x, y) & 31)
        if length < STILL:
            still |= cell
            amid += int(5 * abs(y) < half_height) & int(4 * abs(x) < 3 * half_width)
        elif length > MOVING:
            moving, sum_u, sum_v, lengths = moving | cell, sum_u + u, sum_v + v, lengths + length
    state[STILL_CAMERA] = max(state[STILL_CAMERA] - 1, 0)
    if amid and cells_in(moving) > 1:
        state[STILL_CAMERA] = STILL_CAMERA_FRAMES
    at_rim = int(still > 0) & int(cells_in(still & ~moving) <= CELLS // 2) & int(state[STILL_CAMERA] == 0)
    sliding = int(cells_in(moving) >= CELLS // 4) & int(4 * norm(sum_u, sum_v) > 3 * lengths)
    return at_rim & sliding


def drop_still_points(state: ptr32, vectors: ptr32) -> int:
    """Returns how many vectors are left."""
    kept = 0
    for point in range(TRACKS, PATCHES, TRACK_WORDS):
        at = state[point + VECTOR]
        if state[point + WORTH] and norm(vectors[at + U], vectors[at + V]) < STILL:
            state[point + WORTH] = 0
        if state[point + WORTH]:
            state[point + VECTOR] = kept * VECTOR_WORDS
            for word in range(VECTOR_WORDS):
                vectors[kept * VECTOR_WORDS + word] = vectors[at + word]
            kept += 1
    return kept


def weigh(state: ptr32, mismatch: int, vectors: ptr32, at: int) -> None:
    """A vector counts by its texture over its mismatch, in each direction: so along an edge, not at all."""
    xx, xy, yy = state[SCRATCH + XX], state[SCRATCH + XY], state[SCRATCH + YY]
    variance = mismatch + ((xx + yy) >> MAX_WEIGHT_BITS) + 1  # no texture, however strong, makes a vector exact
    doubt = NOISE_TEXTURE * mismatch + ((xx + yy) >> DAMPING_BITS)  # may be noise, or too little to move a step
    excess = excess_bits(xx + yy, 15)
    xx, xy, yy = shifted(xx, excess), shifted(xy, excess), shifted(yy, excess)
    weaker = eigenvalue_bound(xx, xy, yy)
    doubt, scale = min(shifted(doubt, excess), weaker), quotient(1 << (excess & 31), variance, 15, 0)
    vectors[at + WEIGHT_XX] = rounded((xx - doubt) * scale, 15)
    vectors[at + WEIGHT_XY] = rounded(xy * scale, 15)
    vectors[at + WEIGHT_YY] = rounded((yy - doubt) * scale, 15)


def adopt_spare(state: ptr32, point: int) -> None:
    """The patch that matched is the one to find next time, so a frame's noise cancels between its two vectors."""
    state[OLD_LIGHT] += state[point + LIGHT]
    state[NEW_LIGHT] += state[SPARE_LIGHT]
    state[point + PATCH], state[SPARE_PATCH] = state[SPARE_PATCH], state[point + PATCH]
    state[point + PLACE_X], state[point + PLACE_Y] = state[SPARE_X], state[SPARE_Y]
    state[point + LIGHT], state[point + CONTRAST] = state[SPARE_LIGHT], state[SPARE_CONTRAST]


@viper
def track(frame: ptr8, pyramids: ptr8, state: ptr32, vectors: ptr32) -> int:
    """Returns how many vectors it wrote, or 0 at a cut or if the flow is ambiguous.

    A point that is lost, or is past the budget, is freed.
    """
    state[OLD_LIGHT], state[NEW_LIGHT], state[SPENT] = 1, 1, 0
    state[TRUSTED] = state[TRUSTED] - (state[TRUSTED] >> TRUST_FADE_BITS) if state[INLIERS] else 0
    for word in range(NUDGE, SURPRISED + 1):
        state[word] = 0
    count, lost, balance = 0, 0, 0
    doubts, outpaced = 0, 0  # the points that found an alias less those that found none
    for point in range(TRACKS, PATCHES, TRACK_WORDS):
        if state[SPENT] >= BUDGET or lost >= count + PATIENCE:
            state[point + WORTH] = 0
        if not state[point + WORTH]:
            continue
        if count and not state[INLIERS] + state[HELD]:
            follow_neighbour(state, point, vectors, count)
        guess_u, guess_v = state[point + GUESS_U] + state[NUDGE], state[point + GUESS_V] + state[NUDGE + 1]
        # A fine pattern is a false coarse one at the top of the pyramid, so points take turns to start lower.
        top_level = LEVELS if count or not lost & 1 else 1 + (lost >> 1 & 1)
        if count >= PATIENCE and lost and state[SPENT] + PATCH_EFFORT * (MAX_VECTORS - count - lost) > BUDGET:
            top_level = 0  # a search would cost several of the points to come
        settled = int(count == 0)
        u, v, mismatch = find(frame, pyramids, state, point, top_level)
        if (
            mismatch >= 0
            and doubts < QUORUM
            and norm(u, v) > max(state[TRUSTED], ALWAYS_TRUSTED)
            and can_judge(state, point, norm(u, v), count)
        ):
            first_u, first_v = u, v
            u, v, mismatch, verdict = settle_alias(frame, pyramids, state, point, u, v, mismatch)
            settled |= int(norm(u - first_u, v - first_v) > 0)
            if verdict != UNIQUE:
                doubts, outpaced = doubts + 1, int(verdict == OUTPACED)
                state[HELD_U], state[HELD_V] = u, v
            elif doubts and mismatch >= 0:
                doubts -= 1
            elif mismatch >= 0:
                state[TRUSTED] = max(state[TRUSTED], norm(u, v) * 5 >> 2)
        if mismatch < 0:
            if patch_fits(state[point + PLACE_X] + guess_u, state[point + PLACE_Y] + guess_v, state[SIZE]):
                lost += 1
                if top_level == LEVELS and state[SPENT] < BUDGET:  # only a whole search is evidence of a cut
                    balance -= min(state[point + WORTH], AMPLE_WORTH)
            state[point + WORTH] = 0
            continue
        at = count * VECTOR_WORDS
        vectors[at + X] = state[point + PLACE_X] - centre_of(state[SIZE] & 0xFFFF)
        vectors[at + Y] = state[point + PLACE_Y] - centre_of(state[SIZE] >> 16)
        vectors[at + U], vectors[at + V], state[point + VECTOR] = u, v, at
        weigh(state, mismatch, vectors, at)
        adopt_spare(state, point)
        learn_nudges(state, u - state[point + GUESS_U], v - state[point + GUESS_V], count, settled)
        count, balance = count + 1, balance + min(state[point + WORTH], AMPLE_WORTH)
    followed = int(balance > 0) & int(lost < count + PATIENCE)
    if has_fixed_points(state, vectors, count):
        count = drop_still_points(state, vectors)
    state[HELD] = followed & int(doubts >= QUORUM)
    state[SLOW_FRAMES] = (state[SLOW_FRAMES] + 1) * outpaced * state[HELD]
    return count if followed and not state[HELD] and not runs_one_way(vectors, count) else 0
