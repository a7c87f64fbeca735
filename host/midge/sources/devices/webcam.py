"""A live camera, named webcam:N, through OpenCV."""

import statistics
from collections import deque
from collections.abc import Iterator

import cv2

from midge.errors import BoardError, InputError
from midge.sources.base import Hints, Meter, Picture, Source
from midge.sources.formats.pictures import silenced

_RECENT_FRAMES = 15


def open_device(address: str, hints: Hints) -> Source:
    number = address or "0"
    if not (number.isdecimal() and len(number) <= 2):
        raise InputError("a webcam is named by its number, such as webcam:0")
    return Source("webcam", pictures=lambda: _counting_gaps(_pictures(int(number)), hints.meter))


def _counting_gaps(pictures: Iterator[Picture], meter: Meter) -> Iterator[Picture]:
    """OpenCV tells of no drops, but the driver's stamps show them against the recent pace."""
    recent_us: deque[int] = deque(maxlen=_RECENT_FRAMES)
    last_us = None
    for t_us, pixels in pictures:
        if t_us is not None and last_us is not None and t_us > last_us:
            meter.counts_drops = True
            recent_us.append(t_us - last_us)
            meter.dropped += max(round(recent_us[-1] / statistics.median_low(recent_us)) - 1, 0)
        last_us = t_us
        yield t_us, pixels


def _pictures(number: int) -> Iterator[Picture]:
    with silenced():
        capture = cv2.VideoCapture(number)
    try:
        if not capture.isOpened():
            raise BoardError(f"cannot open webcam:{number}. Check its number, and that no other program is using it")
        # Video4Linux stamps a frame as it is taken. Elsewhere there is only the time at which it arrives.
        stamped = capture.getBackendName() == "V4L2"
        while (result := capture.read())[0]:
            yield round(capture.get(cv2.CAP_PROP_POS_MSEC) * 1000) if stamped else None, result[1]
        raise BoardError(f"webcam:{number} stopped giving frames. Plug it in again")
    finally:
        capture.release()
