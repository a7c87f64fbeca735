"""Video, through OpenCV's FFmpeg, with the time that the container gives each frame."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2

from midge.sources.base import CutShortError, Hints, Meter, Picture, Source, damaged
from midge.sources.formats.opencv import silenced

_SLACK_FRAMES = 2  # a container's length is often an estimate


def open_file(path: Path, hints: Hints) -> Source:
    next(_pictures(path, hints.meter))
    return Source("video", pictures=partial(_pictures, path, hints.meter))


def _pictures(path: Path, meter: Meter) -> Iterator[Picture]:
    with silenced():
        capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)  # absolute, so never taken for a URL
    try:
        count, t_ms = 0, 0.0
        while (result := capture.read())[0]:
            count, t_ms = count + 1, capture.get(cv2.CAP_PROP_POS_MSEC)
            meter.share_read = count / max(capture.get(cv2.CAP_PROP_FRAME_COUNT), count)
            yield round(t_ms * 1000), result[1]
        if not count:
            raise damaged("a video that OpenCV can decode")
        # Where the rate varies, the stated count is only the duration times the nominal rate.
        reached = max(count, t_ms / 1000 * capture.get(cv2.CAP_PROP_FPS) + 1)
        if reached + _SLACK_FRAMES < capture.get(cv2.CAP_PROP_FRAME_COUNT):
            raise CutShortError
    finally:
        capture.release()
