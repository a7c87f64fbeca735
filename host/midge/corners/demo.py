"""ACT-CORNER on rectangles, whose true corners are known."""

import cv2
import numpy as np
from numpy.typing import NDArray

from midge.corners.finder import CornerFinder
from midge.corners.quality import quality
from midge.job import Demo, Results
from midge.sources import in_memory

WIDTH, HEIGHT = 160, 120
FRAME_COUNT, TILE_COUNT = 20, 40
NEAR_PX = 3


def tiled_floor(random: np.random.Generator) -> tuple[NDArray[np.uint8], NDArray[np.float64]]:
    """A frame of tiles that do not touch, and their corners."""
    frame, truth = np.full((HEIGHT, WIDTH), 110, np.uint8), []
    for cell in random.choice(WIDTH // 20 * (HEIGHT // 20), TILE_COUNT, replace=False):
        centre = np.array(divmod(cell, HEIGHT // 20)) * 20 + 10
        corners = cv2.boxPoints((centre.tolist(), random.uniform(7, 12, 2).tolist(), random.uniform(0, 90)))
        shade = 110 + int(random.choice([-1, 1]) * random.integers(40, 100))
        cv2.fillConvexPoly(frame, np.rint(corners * 16).astype(np.int32), [shade], cv2.LINE_AA, shift=4)
        truth.append(corners)
    return np.clip(frame + random.normal(0, 2, frame.shape), 0, 255).astype(np.uint8), np.concatenate(truth)


def demo() -> Demo:
    random = np.random.default_rng(0)
    frames, truths = zip(*(tiled_floor(random) for _ in range(FRAME_COUNT)), strict=True)

    def score(results: Results) -> dict[str, str]:
        places = np.column_stack([results["corners"][axis] for axis in "xy"]).reshape(FRAME_COUNT, -1, 1, 2)
        misses_px = np.linalg.norm(places - np.array(truths)[:, None], axis=3).min(axis=2)
        return {
            f"within {NEAR_PX} px of a true corner": f"{np.mean(misses_px <= NEAR_PX):.0%}",
            "quality (0 is random, 1 is Harris)": f"{quality(frames, CornerFinder().process):.2f}",
        }

    return Demo(f"{FRAME_COUNT} frames of a tiled floor", in_memory("corners", [(None, f) for f in frames]), score)
