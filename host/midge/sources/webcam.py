"""A live camera, named webcam:N, through OpenCV."""

from collections.abc import Iterator
from functools import partial

import cv2

from midge.errors import BoardError, InputError
from midge.sources.base import Hints, Picture, Source
from midge.sources.opencv import silenced


def open_device(address: str, hints: Hints) -> Source:
    number = address or "0"
    if not (number.isdecimal() and len(number) <= 2):
        raise InputError("a webcam is named by its number, such as webcam:0")
    return Source("webcam", pictures=partial(_pictures, int(number)))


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
