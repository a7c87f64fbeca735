"""An image, or a folder of them in natural order."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from midge.errors import InputError
from midge.sources.base import IMAGE_SUFFIXES, MAX_FRAME_SIDE_PX, Hints, Meter, Picture, Source, damaged
from midge.sources.formats.opencv import silenced


def open_file(path: Path, hints: Hints) -> Source:
    if not path.is_dir():
        return Source("image", pictures=partial(_pictures, [path], hints.meter))
    files = image_files(path, nested=False) or image_files(path, nested=True)
    if not files:
        raise InputError(f"has no images ({' '.join(IMAGE_SUFFIXES)}); give the folder that holds them, or one file")
    return Source("image folder", pictures=partial(_pictures, files, hints.meter), files=files)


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


def _pictures(files: Sequence[Path], meter: Meter) -> Iterator[Picture]:
    for count, file in enumerate(files, 1):
        meter.share_read = count / len(files)
        yield None, decode(np.frombuffer(file.read_bytes(), np.uint8), file.name)


def decode(data: NDArray[np.uint8], name: str) -> NDArray[Any]:
    try:
        with silenced():
            pixels = cv2.imdecode(data, cv2.IMREAD_GRAYSCALE | cv2.IMREAD_ANYDEPTH)
    except cv2.error as error:
        if "CV_IO_MAX_IMAGE" in str(error):
            raise InputError(f"{name} is over {MAX_FRAME_SIDE_PX} pixels a side; scale it down") from None
        pixels = None
    if pixels is None:
        raise damaged("an image", name)
    return pixels
