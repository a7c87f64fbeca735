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


def seconds_after_capture(find: Callable[[NDArray[np.uint8]], object], frames: list[NDArray[np.uint8]]) -> float:
    """Each frame is first written into one buffer, untimed, as a camera driver or a decoder would."""
    buffer, total_s = np.empty_like(frames[0]), 0.0
    for frame in frames:
        buffer[:] = frame
        total_s += race(partial(find, buffer), rounds=1)[0]
    return total_s


def tables() -> Iterator[Table]:
    rows = []
    detectors = midge.find_corners, FAST.detect, harris_corners
    for width, height in ((160, 120), (320, 240), (640, 480), (1920, 1080)):
        frames = unseen_photos(width, height)[:: 6 if width > 640 else 1]
        in_turn_s = race(*(partial(on_each, find, frames) for find in detectors), rounds=5)
        cached_s = [min(seconds_after_capture(find, frames) for _ in range(3)) for find in detectors]
        for how, seconds in (("just captured", cached_s), ("from memory", in_turn_s)):
            ours, fast, harris = 1e6 * np.array(seconds) / len(frames)
            rows.append(
                [f"{width}×{height}", how, f"{ours:.1f}", f"{fast:.0f}", f"{harris:.0f}", f"{fast / ours:.1f}×"]
            )
    header = ["Size", "Photos", "midge", "FAST", "Harris", "midge against FAST"]
    yield Table("Corner finding, µs a frame", header, rows)

    frames = unseen_photos(160, 120)
    unsteered = [0 if index % (INPUTS + 1) < INPUTS else w for index, w in enumerate(TRAINED[:-2])] + [*TRAINED[-2:]]
    finders: dict[str, Callable[[NDArray[np.uint8]], NDArray[np.int32]]] = {
        "midge": midge.find_corners,
        "midge, with only its biases and drift": midge.CornerFinder(unsteered).process,
        "FAST, strongest 25": fast_corners,
    }
    rows = [[name, f"{quality(frames, find):.3f}"] for name, find in finders.items()]
    yield Table(f"Corner quality on {len(frames)} unseen photos at 160×120", ["Detector", "Quality"], rows)
