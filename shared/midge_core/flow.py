"""From frames of one size to flow vectors and the affine field that fits them. It is all integers."""

from array import array

from midge_core import _kernels
from midge_core._kernels import (
    BUDGET,
    CANDIDATE_WORDS,
    CORNER_WORDS,
    FLOW_WORDS,
    LEVELS,
    MAX_VECTORS,
    MIN_FRAME_SIDE,
    NEW_PYRAMID,
    OLD_PYRAMID,
    SPENT,
    STRIDE_ONE,
    VECTOR_WORDS,
)
from midge_core.corners import fold, packed_size
from midge_core.weights import TRAINED

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    Roi = tuple[int, int, int, int]

# The working frame is the region of interest, halved until it is within these limits, or doubled if it is tiny.
MAX_WORKING_PIXELS, MAX_WORKING_SIDE, MIN_WORKING_SIDE = 40_000, 512, 24
MIN_SIDE_FOR_LEVEL_1 = 64  # a smaller frame's corners are sought in the frame itself
TILES, TILE_OVERLAP = 4, 4
TILE_EFFORT = 60  # in the budget's units
PLENTY = MAX_VECTORS * 7 // 8
RESTS = 2  # frames with no search, while points are plenty
RECRUITS_A_TILE = MAX_VECTORS // TILES
TURN, RESTED = range(2)  # the search's last tile, and the frames since it ran


def words(count: int) -> "array[int]":
    """Not cleared: copying from `bytes` would need the memory twice."""
    return array("i", range(count))


def checked_roi(width: int, height: int, roi: "Roi | None") -> "Roi":
    packed_size(width, height)
    left, top, roi_width, roi_height = roi or (0, 0, width, height)
    if min(left, top) < 0 or left + roi_width > width or top + roi_height > height:
        raise ValueError(f"the region {left},{top},{roi_width},{roi_height} is not inside the {width}x{height} frame")
    return left, top, roi_width, roi_height


def halvings_for(width: int, height: int) -> int:
    count = 0
    while (width >> count) * (height >> count) > MAX_WORKING_PIXELS or max(width, height) >> count > MAX_WORKING_SIDE:
        count += 1
    if min(width, height) >> count < MIN_WORKING_SIDE:
        least = MIN_WORKING_SIDE << count
        raise ValueError(f"{width}x{height} pixels are too narrow for optic flow: each side needs {least} or more")
    return count


def tile_plans(width: int, height: int, level: int, first: int) -> "list[array[int]]":
    """The quarters of a level that starts at `first`, as `crop` and `rate_corners` take them."""
    width, height = width >> level, height >> level
    tile_width, tile_height = (max(side // 2 + TILE_OVERLAP, MIN_FRAME_SIDE) for side in (width, height))
    right, down = width - tile_width, height - tile_height
    return [
        array("i", [first + top * width + left, width, tile_height << 16 | tile_width, left, top, level])
        for left, top in ((0, 0), (right, down), (right, 0), (0, down))
    ]


class OpticFlow:
    """After `track`, `vectors` starts with `count` vectors and `state` with their model. `track` allocates nothing.

    Both are in pixels of the working frame, each `scale` pixels of the frame wide, from `centre` in the frame.
    """

    _kernels: "Any" = _kernels

    def __init__(
        self,
        width: int,
        height: int,
        roi: "Roi | None" = None,
        weights: "Sequence[int]" = TRAINED,
        kernels: "Any" = _kernels,
    ) -> None:
        if kernels is not _kernels:  # the usual module stays out of the object, which can then be pickled
            self._kernels = kernels
        self._pixel_count = width * height
        self.find_corners = kernels.act_corner
        self._scalings: list[tuple[Any, bytearray, array[int]]] = []
        width, height = self._plan_scaling(width, height, checked_roi(width, height, roi))
        self._size = packed_size(width, height)
        self.radius = (width + height) // 4  # a typical point's distance from the centre
        self.count = 0
        self.vectors, self.state = words(MAX_VECTORS * VECTOR_WORDS), words(FLOW_WORDS)
        kernels.start_flow(self.state, self._size)

        pyramid_bytes = sum((width >> level) * (height >> level) for level in range(1, LEVELS + 1))
        self._pyramids = bytearray(2 * pyramid_bytes)
        self.state[OLD_PYRAMID] = pyramid_bytes
        self._level = int(min(width, height) >= MIN_SIDE_FOR_LEVEL_1)
        self._plans = [tile_plans(width, height, self._level, first * self._level) for first in (0, pyramid_bytes)]
        self._tile_size = self._plans[0][0][2]
        self._tile = bytearray((self._tile_size >> 16) * (self._tile_size & 0xFFFF))
        self._table, self._corners, self._candidates = fold(weights), words(CORNER_WORDS), words(CANDIDATE_WORDS)
        self._search = bytearray(2)

    def _plan_scaling(self, width: int, height: int, roi: "Roi") -> "tuple[int, int]":
        """Returns the working frame's size."""
        left, top, roi_width, roi_height = roi
        kernels, halvings = self._kernels, halvings_for(roi_width, roi_height)
        self.scale: float = 1 << halvings
        steps = [(kernels.crop_halved, roi_width >> count, roi_height >> count) for count in range(1, halvings + 1)]
        if min(roi_width, roi_height) < 2 * MIN_WORKING_SIDE and not halvings_for(2 * roi_width, 2 * roi_height):
            self.scale, steps = 0.5, [(kernels.crop_doubled, 2 * roi_width, 2 * roi_height)]
        elif not steps and (roi_width, roi_height) != (width, height):
            steps = [(kernels.crop, roi_width, roi_height)]
        first = top * width + left
        for kernel, new_width, new_height in steps:
            plan = array("i", [first, width, new_height << 16 | new_width])
            self._scalings.append((kernel, bytearray(new_width * new_height), plan))
            first, width, height = 0, new_width, new_height
        self.centre = left + (width * self.scale - 1) / 2, top + (height * self.scale - 1) / 2
        return width, height

    def track(self, frame: "bytes | bytearray | memoryview", stride: int = STRIDE_ONE) -> int:
        """`frame` is one grey byte a pixel, and `stride` its interval over the one before, in Q14. Returns `count`."""
        if len(frame) != self._pixel_count:
            raise ValueError(f"the frame has {len(frame)} bytes, not {self._pixel_count}")
        kernels, state, vectors = self._kernels, self.state, self.vectors
        for kernel, target, plan in self._scalings:
            kernel(target, frame, plan)
            frame = target
        state[OLD_PYRAMID], state[NEW_PYRAMID] = state[NEW_PYRAMID], state[OLD_PYRAMID]
        kernels.build_pyramid(self._pyramids, state[NEW_PYRAMID], frame, self._size)
        kernels.predict(state, vectors, stride)
        count: int = kernels.track(frame, self._pyramids, state, vectors)
        self.count = count
        kernels.fit_affine(vectors, count, state)
        self._recruit(frame, self._tiles_to_search())
        return count

    def _tiles_to_search(self) -> int:
        """As many as the budget allows when points are few, and one on every third frame when they are plenty."""
        search = self._search
        search[RESTED] = search[RESTED] + 1 if self.count >= PLENTY and search[RESTED] < RESTS else 0
        if self.count < MAX_VECTORS // 2:
            return min(1 + max(BUDGET - self.state[SPENT], 0) // TILE_EFFORT, TILES)
        return 0 if search[RESTED] else 1

    def _recruit(self, frame: "bytes | bytearray | memoryview", tile_count: int) -> None:
        """ACT-CORNER's strongest corners cluster, so its agents search a quarter of the frame at a time."""
        kernels, tile = self._kernels, self._tile
        plans = self._plans[self.state[NEW_PYRAMID] > 0]
        for _ in range(tile_count):
            self._search[TURN] = (self._search[TURN] + 1) % TILES
            plan = plans[self._search[TURN]]
            kernels.crop(tile, self._pyramids if self._level else frame, plan)
            self.find_corners(tile, self._tile_size, self._table, self._corners)
            kernels.rate_corners(tile, plan, self._corners, self._candidates)
            kernels.recruit(frame, self._candidates, self.state, RECRUITS_A_TILE)
