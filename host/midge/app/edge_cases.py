"""Inputs at the kernels' limits, small enough for any board to get through in seconds."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from midge.corners.weights_file import LIMITS, Weights
from midge.events import MAX_SENSOR_SIDE_PX, Events, from_columns
from midge_core._kernels import MIN_FRAME_SIDE, RING
from midge_core.flow import MAX_WORKING_SIDE, MIN_WORKING_SIDE
from midge_core.labeling import MAX_WINDOW_TICKS

SENSOR_SIDE = MAX_SENSOR_SIDE_PX
HOUR_US = 3600 * 10**6


def frames() -> Iterator[tuple[str, Weights | None, NDArray[np.uint8]]]:
    """Name, weights (None for the usual ones) and frame."""
    random = np.random.default_rng(0)

    def noise(height: int, width: int) -> NDArray[np.uint8]:
        return random.integers(0, 256, (height, width), np.uint8)

    limits = np.concatenate(list(LIMITS.values()))
    rows, columns = np.indices((48, 64))
    yield "black", None, np.zeros((24, 32), np.uint8)
    yield "white", None, np.full((24, 32), 255, np.uint8)
    yield "the smallest frame", None, noise(MIN_FRAME_SIDE, MIN_FRAME_SIDE)
    yield "a narrow frame", None, noise(301, MIN_FRAME_SIDE + 1)
    yield "a wide frame", None, noise(MIN_FRAME_SIDE + 1, 301)
    yield "noise", None, noise(120, 160)
    yield "faint noise", None, noise(48, 64) // np.uint8(32)
    yield "the strongest gradients", None, ((rows // 2 + columns // 2) % 2 * 255).astype(np.uint8)
    for name, signs in (("largest", 1), ("smallest", -1), ("most mixed", random.choice([-1, 1], len(limits)))):
        yield f"the {name} weights", tuple((limits * signs).tolist()), (noise(48, 64) >> 7) * np.uint8(255)


def sequences() -> Iterator[tuple[str, tuple[int, int, int, int] | None, list[tuple[int, NDArray[np.uint8]]]]]:
    """Name, region of interest, and frames with their times in µs."""
    random = np.random.default_rng(0)

    def blocks(height: int, width: int, side: int) -> NDArray[np.uint8]:
        levels = random.integers(0, 256, (height // side + 1, width // side + 1), np.uint8)
        return levels.repeat(side, axis=0).repeat(side, axis=1)[:height, :width]

    def sliding(frame: NDArray[np.uint8], *shifts: int) -> list[tuple[int, NDArray[np.uint8]]]:
        return [(1000 * index, np.roll(frame, (shift // 2, shift), (0, 1))) for index, shift in enumerate(shifts)]

    rows, columns = np.indices((48, 64))
    wall = blocks(64, 80, 6)
    zoomed = [
        wall[(rows * step // 64 + 32 - 3 * step // 8), (columns * step // 64 + 40 - step // 2)] for step in (64, 60, 50)
    ]
    yield "black, then white", None, [(0, np.zeros((24, 32), np.uint8)), (1, np.full((24, 32), 255, np.uint8))]
    yield "the smallest moving frame", None, sliding(blocks(MIN_WORKING_SIDE, MIN_WORKING_SIDE, 4), 0, 1, 3)
    yield "the widest moving frame", None, sliding(blocks(MIN_WORKING_SIDE + 1, MAX_WORKING_SIDE, 5), 0, 2)
    yield "a jolt", None, sliding(blocks(67, 81, 7), 0, 0, 7, -5)
    yield "a region", (9, 3, 51, 49), sliding(blocks(56, 64, 5), 0, 1)
    yield "a frame that is halved", None, sliding(blocks(50, MAX_WORKING_SIDE + 3, 9), 0, 3)
    yield (
        "the strongest moving gradients",
        None,
        sliding(((rows // 4 + columns // 4) % 2 * 255).astype(np.uint8), 0, 1, 3),
    )
    yield "a zoom at uneven times", None, list(zip((0, 1000, 6000), zoomed, strict=True))
    yield "scene cuts", None, [(index, blocks(48, 64, 3)) for index in range(3)]


def streams() -> Iterator[tuple[str, int, Events]]:
    """Name, window in µs, and events."""
    random = np.random.default_rng(0)

    def events(gaps_us: NDArray[np.int64], x: ArrayLike, y: ArrayLike, start_us: int = 0) -> Events:
        count = len(gaps_us)
        return from_columns(
            start_us + np.cumsum(gaps_us), np.resize(x, count), np.resize(y, count), draw([0, 1], count)
        )

    def draw(choices: ArrayLike, count: int = 600) -> NDArray[np.int64]:
        return np.asarray(random.choice(np.asarray(choices), count), np.int64)

    patch, rim = np.arange(100, 106), [0, 1, SENSOR_SIDE - 2, SENSOR_SIDE - 1]
    yield "bursts", 50, events(draw([0, 1, 2, 3, 20]), draw(patch), draw(patch))
    yield "the sensor's corners", 50, events(draw([0, 5, 25]), draw(rim), draw(rim))
    yield "gaps of one window", 50, events(draw([0, 49, 50, 51]), draw([7, 8]), 9)
    yield "no window", 0, events(draw([0, 0, 1]), draw([7, 8]), 9)
    yield "the longest exact window", MAX_WINDOW_TICKS, events(draw([0, 30, 254, 255]), draw([7, 8, 9]), draw([1, 2]))
    for bits in (31, 32):
        yield f"time passing 2^{bits}", 50, events(draw([0, 4, 9], 200), draw(patch), draw(patch), 2**bits - 400)
    yield "hours of silence", 50, events(draw([0, 1, 10, HOUR_US], 200), draw([7, 8]), 9)
    yield "a hot pixel", 50, events(draw([1], 200), 5, 5)
    flash = np.arange(RING + 1000)
    yield "a flash that overfills the ring", 50, events(flash // RING, flash % 64, flash // 64)
    yield "noise everywhere", 50, events(draw([0] * 20 + [1], 1500), *random.integers(0, SENSOR_SIDE, (2, 1500)))
