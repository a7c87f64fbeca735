"""Turn ACT-CORNER's corners into new tracks, and keep the good tracks alive."""

from midge_core.kernels.act_corner import CORNER_COUNT
from midge_core.kernels.fixed_point import rounded, smaller_eigenvalue
from midge_core.kernels.lucas_kanade import PIXEL, PIXEL_BITS, SPAN, patch_fits, patch_start, sample
from midge_core.kernels.tracks import (
    CONTRAST,
    FIRST_VARIANCE,
    LIGHT,
    NO_VECTOR,
    OWN_U,
    OWN_V,
    OWN_VARIANCE,
    PATCH,
    PATCHES,
    PLACE_X,
    PLACE_Y,
    RANK,
    SCRATCH,
    SIZE,
    TRACK_WORDS,
    TRACKS,
    VECTOR,
    WORTH,
    cell_of,
    centre_of,
)
from midge_core.viper import const, ptr8, ptr32, unrolled, viper

__all__ = ["CANDIDATE_WORDS", "rate_corners", "recruit"]

# Offsets into a tile's plan, after those that `crop` reads.
TILE_SIZE = const(2)
TILE_LEFT = const(3)
TILE_TOP = const(4)
TILE_LEVEL = const(5)

CANDIDATE_WORDS = const(3 * CORNER_COUNT)  # worth, x and y, laid out as a track's
REACH = const(2)
MIN_WORTH = const(32)
EDGE_BITS = const(4)
APART = const(7 * PIXEL)
LEVER_BASE = const(8)
TOP_RANK = const((1 << 30) - 1)
HOT_SHARE = const(3)  # a hot pixel gives over a third
DARK = const(48)  # hot pixels show at the long exposures and high gains of a dark scene


def corner_worth(tile: ptr8, centre: int, width: int) -> int:
    """The weaker direction's squared gradients, and a little for an edge, which still shows the flow across it."""
    xx, xy, yy = 0, 0, 0
    for row in range(1 - REACH, REACH):
        for column in unrolled(1 - REACH, REACH):
            at = centre + row * width + column
            x, y = tile[at + 1] - tile[at - 1], tile[at + width] - tile[at - width]
            xx, xy, yy = xx + x * x, xy + x * y, yy + y * y
    return smaller_eigenvalue(xx, xy, yy) + ((xx + yy) >> EDGE_BITS)


@viper
def rate_corners(tile: ptr8, plan: ptr32, corners: ptr32, candidates: ptr32) -> int:
    """Give each of a tile's corners its worth and its place in the frame."""
    width, height, level = plan[TILE_SIZE] & 0xFFFF, plan[TILE_SIZE] >> 16, plan[TILE_LEVEL]
    for index in range(CORNER_COUNT):
        x, y, at = corners[2 * index], corners[2 * index + 1], 3 * index
        inside = min(min(x, y), min(width - 1 - x, height - 1 - y))
        candidates[at + WORTH] = corner_worth(tile, y * width + x, width) if inside >= REACH else 0
        candidates[at + PLACE_X] = (((x + plan[TILE_LEFT]) * PIXEL + PIXEL // 2) << (level & 31)) - PIXEL // 2
        candidates[at + PLACE_Y] = (((y + plan[TILE_TOP]) * PIXEL + PIXEL // 2) << (level & 31)) - PIXEL // 2
    return 0


def with_lever(worth: int, x: int, y: int, size: int) -> int:
    """A point far from the centre says more about divergence."""
    right, down = (x - centre_of(size & 0xFFFF)) >> (PIXEL_BITS + 3), (y - centre_of(size >> 16)) >> (PIXEL_BITS + 3)
    return min(worth, 1 << 18) * (right * right + down * down + LEVER_BASE)


def best_candidate(candidates: ptr32) -> int:
    best = 0
    for at in range(3, CANDIDATE_WORDS, 3):
        best = at if candidates[at + WORTH] > candidates[best + WORTH] else best
    return best


def rank_tracks(state: ptr32) -> None:
    """One track in each part of the frame keeps its place, or sharp text or the robot's body would take them all."""
    taken, centre_x, centre_y = 0, centre_of(state[SIZE] & 0xFFFF), centre_of(state[SIZE] >> 16)
    for point in range(TRACKS, PATCHES, TRACK_WORDS):
        state[point + RANK] = state[point + WORTH]
        if state[point + WORTH]:
            cell = 1 << (cell_of(state, state[point + PLACE_X] - centre_x, state[point + PLACE_Y] - centre_y) & 31)
            if not taken & cell:
                state[point + RANK], taken = TOP_RANK, taken | cell


def weakest_track(state: ptr32) -> int:
    weakest = TRACKS
    for point in range(TRACKS, PATCHES, TRACK_WORDS):
        weakest = point if state[point + RANK] < state[weakest + RANK] else weakest
    return weakest


def is_crowded(state: ptr32, x: int, y: int) -> int:
    crowded = 0
    for point in range(TRACKS, PATCHES, TRACK_WORDS):
        if abs(state[point + PLACE_X] - x) < APART and abs(state[point + PLACE_Y] - y) < APART and state[point + WORTH]:
            crowded = 1
            break
    return crowded


def is_hot_pixel(frame: ptr8, width: int, x: int, y: int) -> int:
    """Whether one bright pixel gives much of a dark patch's variance. It is the sensor's own, and never moves."""
    first = (patch_start(y) >> PIXEL_BITS) * width + (patch_start(x) >> PIXEL_BITS)
    ground, brightest, total, squares = frame[first], 0, 0, 0  # levels count from one of their own, to stay small
    for _ in range(SPAN if ground < DARK else 0):
        for column in unrolled(SPAN):
            level = frame[first + column] - ground
            brightest, total, squares = max(brightest, level), total + level, squares + level * level
        first += width
    mean_q4 = rounded(total * (65536 // (SPAN * SPAN)), 12)
    peak = brightest - rounded(mean_q4, 4)
    return int(HOT_SHARE * peak * peak > squares - (total * mean_q4 >> 4))


@viper
def recruit(frame: ptr8, candidates: ptr32, state: ptr32, most: int) -> int:
    """The best candidates that stand apart take the free tracks, or far weaker ones. Returns how many, up to `most`."""
    size, recruited = state[SIZE], 0
    for at in range(0, CANDIDATE_WORDS, 3):
        worth, x, y = candidates[at + WORTH], candidates[at + PLACE_X], candidates[at + PLACE_Y]
        candidates[at + WORTH] = with_lever(worth, x, y, size) if worth >= MIN_WORTH and patch_fits(x, y, size) else 0
    rank_tracks(state)
    point = weakest_track(state)
    while recruited < most:
        at = best_candidate(candidates)
        worth, x, y = candidates[at + WORTH], candidates[at + PLACE_X], candidates[at + PLACE_Y]
        if worth >> 1 <= state[point + RANK]:
            break
        candidates[at + WORTH] = 0
        if not is_crowded(state, x, y) and not is_hot_pixel(frame, size & 0xFFFF, x, y):
            state[point + WORTH], state[point + PLACE_X], state[point + PLACE_Y] = worth, x, y
            light, contrast = sample(frame, size & 0xFFFF, x, y, state, state[point + PATCH], SCRATCH)
            state[point + LIGHT], state[point + CONTRAST] = light, contrast
            state[point + OWN_U], state[point + OWN_V], state[point + OWN_VARIANCE] = 0, 0, FIRST_VARIANCE
            state[point + VECTOR], state[point + RANK] = NO_VECTOR, worth
            point, recruited = weakest_track(state), recruited + 1
    return recruited
