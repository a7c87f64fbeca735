"""ACT-CORNER beside OpenCV's detectors, on photos that the shipped weights never saw."""

from collections.abc import Callable, Iterator
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

import midge
from midge.corners.quality import harris_corners, quality
from midge_core.corners import INPUTS
from midge_core.weights import TRAINED
from tools.bench.inputs import unseen_photos
from tools.bench.measure import Table, race

FAST = cv2.FastFeatureDetector.create(threshold=20)


def fast_corners(frame: NDArray[np.uint8]) -> NDArray[np.int32]:
    strongest = sorted(FAST.detect(frame), key=lambda point: -point.response)[:25]
    return np.array([point.pt for point in strongest], np.int32).reshape(-1, 2)


def on_each(find: Callable[[NDArray[np.uint8]], object], frames: list[NDArray[np.uint8]]) -> None:
    for frame in frames:
        find(frame)


def tables() -> Iterator[Table]:
    rows = []
    for width, height in ((160, 120), (320, 240), (640, 480), (1920, 1080)):
        frames = unseen_photos(width, height)[: 30 if width > 640 else None]
        runners = (partial(on_each, find, frames) for find in (midge.find_corners, FAST.detect, harris_corners))
        ours, fast, harris = (
            1e6 * seconds / len(frames) for seconds in race(*runners, rounds=5 if width > 320 else 15)
        )
        rows.append([f"{width}×{height}", f"{ours:.1f}", f"{fast:.0f}", f"{harris:.0f}", f"{fast / ours:.1f}×"])
    yield Table("Corner finding, µs a frame", ["Frame", "midge", "FAST", "Harris", "midge against FAST"], rows)

    frames = unseen_photos(160, 120)
    unsteered = [0 if index % (INPUTS + 1) < INPUTS else w for index, w in enumerate(TRAINED[:-2])] + [*TRAINED[-2:]]
    finders: dict[str, Callable[[NDArray[np.uint8]], NDArray[np.int32]]] = {
        "midge": midge.find_corners,
        "midge, with only its biases and drift": midge.CornerFinder(unsteered).process,
        "FAST, strongest 25": fast_corners,
    }
    rows = [[name, f"{quality(frames, find):.3f}"] for name, find in finders.items()]
    yield Table(f"Corner quality on {len(frames)} unseen photos at 160×120", ["Detector", "Quality"], rows)
