"""How good a set of corners is: the ACT-CORNER paper's fitness, on a scale from random places to Harris's best."""

from collections.abc import Callable, Iterable

import cv2
import numpy as np
from numpy.typing import NDArray

from midge.jit import kernel
from midge_core._kernels import CORNER_COUNT

HARRIS_BLOCK_PX, HARRIS_K = 3, 0.04
REACH_PX = 2  # eq. 1 sums a 5×5 window
RANDOM_TRIES = 20


def harris_map(frame: NDArray[np.uint8]) -> NDArray[np.float32]:
    """The fourth root of the positive Harris response, scaled to a maximum of 1."""
    response = np.sqrt(np.sqrt(np.maximum(cv2.cornerHarris(frame, HARRIS_BLOCK_PX, 3, HARRIS_K), 0)))
    return np.asarray(response / (response.max() or 1), np.float32)


def harris_corners(frame: NDArray[np.uint8]) -> NDArray[np.int32]:
    """The strongest peaks, far enough apart that their windows hardly overlap."""
    peaks = cv2.goodFeaturesToTrack(
        frame, CORNER_COUNT, 1e-6, 2 * REACH_PX + 1, blockSize=HARRIS_BLOCK_PX, useHarrisDetector=True, k=HARRIS_K
    )
    return np.asarray([] if peaks is None else peaks, np.int32).reshape(-1, 2)


@kernel
def fitness(harris: NDArray[np.float32], corners: NDArray[np.int32], counted: NDArray[np.bool_]) -> float:
    """Eq. 1 for one frame: no pixel counts twice. `counted` is scratch of the frame's shape, False before and after."""
    height, width = harris.shape
    total = 0.0
    for marking in (True, False):
        for index in range(len(corners)):
            x, y = corners[index, 0], corners[index, 1]
            for row in range(max(y - REACH_PX, 0), min(y + REACH_PX + 1, height)):
                for column in range(max(x - REACH_PX, 0), min(x + REACH_PX + 1, width)):
                    total += harris[row, column] * (marking and not counted[row, column])
                    counted[row, column] = marking
    return total


def quality(frames: Iterable[NDArray[np.uint8]], find: Callable[[NDArray[np.uint8]], NDArray[np.int32]]) -> float:
    """0 for random places, 1 for the best 25 Harris corners."""
    random = np.random.default_rng(0)
    gained = possible = 0.0
    for frame in frames:
        harris, counted = harris_map(frame), np.zeros(frame.shape, np.bool_)
        tries = random.integers(0, frame.shape[::-1], (RANDOM_TRIES, CORNER_COUNT, 2), np.int32)
        by_chance = sum(fitness(harris, places, counted) for places in tries) / RANDOM_TRIES
        gained += fitness(harris, find(frame), counted) - by_chance
        possible += fitness(harris, harris_corners(frame), counted) - by_chance
    return gained / possible if possible > 0 else float("nan")
