"""OpenCV's ways to a time to contact, and its detectors in the shape that midge's chain takes."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from midge.corners.quality import harris_corners
from midge_core._kernels import CORNER_COUNT

Frame = NDArray[np.uint8]
LUCAS_KANADE: dict[str, Any] = {"winSize": (11, 11), "maxLevel": 2}
MAX_ROUND_TRIP_PX = 0.5
ECC_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-4)


def _ttc_frames(warp: NDArray[Any] | None) -> float:
    growth = math.nan if warp is None else float(warp[0, 0] + warp[1, 1]) / 2 - 1
    return 1 / growth if growth else math.inf


def _harris_step(before: Frame, after: Frame) -> float:
    starts: Any = harris_corners(before).astype(np.float32)
    if len(starts) < 3:
        return math.nan
    ends, there, _ = cv2.calcOpticalFlowPyrLK(before, after, starts, starts.copy(), **LUCAS_KANADE)
    returns, back, _ = cv2.calcOpticalFlowPyrLK(after, before, ends, ends.copy(), **LUCAS_KANADE)
    kept = np.logical_and(there, back).ravel() & (np.hypot(*(returns - starts).T) < MAX_ROUND_TRIP_PX)
    if kept.sum() < 3:
        return math.nan
    return _ttc_frames(cv2.estimateAffinePartial2D(starts[kept], ends[kept], ransacReprojThreshold=0.5)[0])


def harris_pipeline(frames: Sequence[Frame]) -> NDArray[np.float64]:
    """25 Harris corners, Lucas-Kanade there and back, and RANSAC."""
    return np.array([_harris_step(*pair) for pair in pairwise(frames)])


def ecc_pipeline(frames: Sequence[Frame]) -> NDArray[np.float64]:
    """findTransformECC on whole frames, each time starting from the last warp."""
    estimates: list[float] = []
    warp: Any = None
    for before, after in pairwise(frames):
        try:
            start = np.eye(2, 3, dtype=np.float32) if warp is None else warp
            warp = cv2.findTransformECC(before, after, start, cv2.MOTION_AFFINE, ECC_STOP)[1]
        except cv2.error:
            warp = None
        estimates.append(_ttc_frames(warp))
    return np.array(estimates)


def as_detector(find: Callable[[Frame], NDArray[np.int32]]) -> Callable[..., int]:
    """`find` with the arguments of the kernel `act_corner`."""

    def detect(tile: bytearray, size: int, _weights: object, work: Any) -> int:
        corners = find(np.frombuffer(tile, np.uint8).reshape(size >> 16, -1))[:CORNER_COUNT]
        places = np.frombuffer(work, np.int32)[: 2 * CORNER_COUNT]
        places[:] = 0
        places[: corners.size] = corners.ravel()
        return len(corners)

    return detect


def dense_pipeline(frames: Sequence[Frame], sectors: int = 5) -> NDArray[np.float64]:
    """DIS flow, and RANSAC on every other pixel of each sector's middle third. A row of times for each pair."""
    flow, (height, width) = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM), frames[0].shape
    flow.setFinestScale(0)
    places = np.indices((width, height), np.float32).T
    rows = []
    for before, after in pairwise(frames):
        ends = places + flow.calc(before, after, None)  # type: ignore[call-overload]
        parts = (np.array_split(each[height // 3 : 2 * height // 3 : 2, ::2], sectors, 1) for each in (places, ends))
        fits = (
            cv2.estimateAffinePartial2D(start.reshape(-1, 2), end.reshape(-1, 2), ransacReprojThreshold=0.1)[0]
            for start, end in zip(*parts, strict=True)
        )
        rows.append([_ttc_frames(fit) for fit in fits])
    return np.array(rows)
