"""Frames through OpenCV: an image, a folder of them in natural order, or a video."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from midge.errors import InputError
from midge.sources.base import IMAGE_SUFFIXES, MAX_FRAME_SIDE_PX, CutShortError, Hints, Meter, Picture, Source, damaged

_SLACK_FRAMES = 2  # a container's length is often an estimate
_STDERR = 2


def open_file(path: Path, hints: Hints) -> Source:
    if path.is_dir():
        files = image_files(path, nested=False) or image_files(path, nested=True)
        if not files:
            suffixes = " ".join(IMAGE_SUFFIXES)
            raise InputError(f"has no images ({suffixes}); give the folder that holds them, or one file")
        return Source("image folder", pictures=partial(_images, files, hints.meter), files=files)
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return Source("image", pictures=partial(_images, [path], hints.meter))
    next(_video(path, hints.meter))
    return Source("video", pictures=partial(_video, path, hints.meter))


def image_files(folder: Path, *, nested: bool) -> list[Path]:
    """In natural order, without hidden ones. `nested` adds those of the folders inside, each in its place."""
    files = []
    for entry in sorted((entry for entry in folder.iterdir() if not entry.name.startswith(".")), key=_natural_order):
        if entry.suffix.lower() in IMAGE_SUFFIXES and entry.is_file():
            files.append(entry)
        elif nested and entry.is_dir() and not entry.is_symlink():
            files += image_files(entry, nested=True)
    return files


def _natural_order(file: Path) -> tuple[list[str | Decimal], str]:
    """2 comes before 10. A name that is one decimal number is a time, so there 0.15 comes before 0.2."""
    number = r"(\d+\.\d+)" if re.fullmatch(r"\D*\d+\.\d+\D*", file.stem) else r"(\d+)"
    parts = re.split(number, file.stem.casefold())
    return [Decimal(part) if index % 2 else part for index, part in enumerate(parts)], file.name


def _images(files: Sequence[Path], meter: Meter) -> Iterator[Picture]:
    for count, file in enumerate(files, 1):
        meter.share_read = count / len(files)
        yield None, decode(np.frombuffer(file.read_bytes(), np.uint8), file.name)


def decode(data: NDArray[np.uint8], name: str, coloured: bool = False) -> NDArray[Any]:
    try:
        with silenced():
            pixels = cv2.imdecode(
                data, (cv2.IMREAD_ANYCOLOR if coloured else cv2.IMREAD_GRAYSCALE) | cv2.IMREAD_ANYDEPTH
            )
    except cv2.error as error:
        if "CV_IO_MAX_IMAGE" in str(error):
            raise InputError(f"{name} is over {MAX_FRAME_SIDE_PX} pixels a side; scale it down") from None
        pixels = None
    if pixels is None:
        raise damaged("an image", name)
    return pixels


def _video(path: Path, meter: Meter) -> Iterator[Picture]:
    """With the time that the container gives each frame."""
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


@contextmanager
def silenced() -> Iterator[None]:
    """midge reports a bad file itself. libpng and libjpeg write to standard error, whatever OpenCV's log level."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # FFmpeg also prints from threads, between calls
    saved = os.dup(_STDERR)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), _STDERR)
        yield
    finally:
        os.dup2(saved, _STDERR)
        os.close(saved)
