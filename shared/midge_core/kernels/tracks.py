"""Follow points from frame to frame (section IV-A), each with a Kalman filter that says where to look."""

from midge_core.kernels.affine_fit import (
    INLIERS,
    MAX_SLOPE,
    MAX_VECTORS,
    MAX_WEIGHT_BITS,
    MODEL_WORDS,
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
    PATCH_WORDS,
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
    patch_fits,
    sample,
    search,
    step,
)
from midge_core.viper import const, ptr8, ptr32, viper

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
PATCH = const(3)  # an offset into the state
LIGHT = const(4)  # of its patch
GUESS_U = const(5)
GUESS_V = const(6)
OWN_U = const(7)  # the Kalman filter's state: the point's flow less the field's, as off the plane
OWN_V = const(8)
OWN_VARIANCE = const(9)  # px² in Q14
VECTOR = const(10)  # an offset into the last frame's vectors, or NO_VECTOR
CONTRAST = const(11)  # of its patch
TRACK_WORDS = const(12)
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
EXPECTED = const(SIZE + 10)  # a field
SCRATCH = const(EXPECTED + UNKNOWNS)
SPENT = const(SCRATCH + EFFORT)
TRACKS = const(SCRATCH + SCRATCH_WORDS)
PATCHES = const(TRACKS + MAX_VECTORS * TRACK_WORDS)
FLOW_WORDS = const(PATCHES + (MAX_VECTORS + 1) * PATCH_WORDS)

STRIDE_ONE = const(FACTOR_ONE)
MAX_STRIDE = const(4 * STRIDE_ONE)
FIRST_VARIANCE = const(FACTOR_ONE // 64)
VARIANCE_GROWTH = const(2)
FINE_STEPS = const(3)
SETTLED = const(5 * PIXEL // 32)  # a larger step is checked on a new patch
MAX_SURPRISE = const(PIXEL)
MAX_ROUND_TRIP = const(3 * PIXEL // 2)
MIN_GAIN = const(1 << (GAIN_BITS - 1))  # any patch, dimmed enough, matches darkness
MAX_WARP = const(1 << (WARP_BITS - 2))
BUDGET = const(360)  # of effort; each unit is about 4,000 cycles on a Cortex-M0+
PATCH_EFFORT = const(4)
PATIENCE = const(10)  # if this many more points are lost than found, the scene has changed
AMPLE_WORTH = const(1 << 16)  # so it has if the lost ones were worth more, each counted up to this
MISMATCH_BITS = const(4)  # a match leaves under 1/16 of its texture unexplained; pure noise leaves about 1/6
STEP_SIXTEENTHS = const(14)  # central differences understate a gradient, so a whole step overshoots
DAMPING_BITS = const(7)
NOISE_TEXTURE = const(5)  # the texture that noise alone gives a patch in each direction, over its mismatch


def centre_of(length: int) -> int:
    return (length - 1) << (PIXEL_BITS - 1)


@viper
def start_flow(state: ptr32, size: int) -> int:
    for word in range(PATCHES):
        state[word] = 0
    patch = PATCHES
    for point in range(TRACKS, PATCHES, TRACK_WORDS):
        state[point + PATCH] = patch
        patch += PATCH_WORDS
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


def there_and_back(pyramids: ptr8, state: ptr32, x: int, y: int, u: int, v: int) -> tuple[int, int, int]:
    """Search the pyramids for the flow of x, y. Returns it, and whether the search from its end comes back."""
    old, new, found_u, found_v = state[OLD_PYRAMID], state[NEW_PYRAMID], 0, 0
    more_u, more_v = 0, 0
    for _ in range(2):
        found_u, found_v = more_u, more_v
        more_u, more_v = search(pyramids, old, new, state[SIZE], x, y, u, v, state, SCRATCH)
        old, new, x, y, u, v = new, old, x + more_u, y + more_v, -u, -v
    return found_u, found_v, int(max(abs(found_u + more_u), abs(found_v + more_v)) <= MAX_ROUND_TRIP)


def find(frame: ptr8, pyramids: ptr8, state: ptr32, point: int, u: int, v: int) -> tuple[int, int, int]:
    """The point's flow and its mismatch, or -1 for that. A point that is where it was guessed needs no pyramid."""
    x, y, mismatch = state[point + PLACE_X], state[point + PLACE_Y], -1
    found_x, found_y = x, y
    for searching in range(int(state[INLIERS] == 0), 2):
        if searching:
            u, v, came_back = there_and_back(pyramids, state, x, y, u, v)
            if not came_back:
                break
        found_x, found_y, mismatch = refine(frame, state, point, x + u, y + v)
        if mismatch >= 0 and (searching or max(abs(found_x - x - u), abs(found_y - y - v)) <= MAX_SURPRISE):
            break
        mismatch = -1
        if not patch_fits(x + u, y + v, state[SIZE]):
            break
    return found_x - x, found_y - y, mismatch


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
    """Returns how many vectors it wrote, or 0 at a cut. A point that is lost, or is past the budget, is freed."""
    state[OLD_LIGHT], state[NEW_LIGHT], state[SPENT] = 1, 1, 0
    count, lost, balance, nudge_u, nudge_v = 0, 0, 0, 0, 0
    for point in range(TRACKS, PATCHES, TRACK_WORDS):
        if state[SPENT] >= BUDGET or lost >= count + PATIENCE:
            state[point + WORTH] = 0
        if not state[point + WORTH]:
            continue
        guess_u, guess_v = state[point + GUESS_U] + nudge_u, state[point + GUESS_V] + nudge_v
        u, v, mismatch = find(frame, pyramids, state, point, guess_u, guess_v)
        if mismatch < 0:
            if patch_fits(state[point + PLACE_X] + guess_u, state[point + PLACE_Y] + guess_v, state[SIZE]):
                lost, balance = lost + 1, balance - min(state[point + WORTH], AMPLE_WORTH)
            state[point + WORTH] = 0
            continue
        at = count * VECTOR_WORDS
        vectors[at + X] = state[point + PLACE_X] - centre_of(state[SIZE] & 0xFFFF)
        vectors[at + Y] = state[point + PLACE_Y] - centre_of(state[SIZE] >> 16)
        vectors[at + U], vectors[at + V], state[point + VECTOR] = u, v, at
        weigh(state, mismatch, vectors, at)
        adopt_spare(state, point)
        # A jolt surprises all points alike, so the first ones warn the rest.
        slowness = min(count, 2)
        nudge_u, nudge_v = nudge_u + ((u - guess_u) >> (slowness & 31)), nudge_v + ((v - guess_v) >> (slowness & 31))
        count, balance = count + 1, balance + min(state[point + WORTH], AMPLE_WORTH)
    return count if balance > 0 and lost < count + PATIENCE else 0
