"""Text headers followed by fixed-size records, as in AEDAT 2 and Prophesee's files."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from midge.sources.base import CutShortError, Meter, Size

_MAX_LINE_BYTES = 1 << 20
_TEXT_LINE = re.compile(rb"[^\x00-\x08\x0e-\x1f]*\n")
_LAST_LINES = ("end", "end of ascii header")


@dataclass(frozen=True)
class Header:
    text: str  # the lines without their marker
    size_bytes: int

    def find(self, pattern: str) -> str | None:
        """The first group of `pattern`, in any letter case; ^ is the start of a line."""
        match = re.search(pattern, self.text, re.IGNORECASE | re.MULTILINE)
        return match[1] if match else None

    def prophesee_size(self) -> Size | None:
        width = self.find(r"\bwidth[ =](\d{1,9})") or self.find(r"^geometry (\d{1,9})x")
        height = self.find(r"\bheight[ =](\d{1,9})") or self.find(r"^geometry \d+x(\d{1,9})")
        return (int(width), int(height)) if width and height else None

    def prophesee_t0_us(self) -> int:
        """faery writes this line to move the stamps onto a 64-bit clock."""
        return int(self.find(r"^t0 (\d{1,18})$") or 0)


def read_header(path: Path, marker: bytes) -> Header:
    lines: list[str] = []
    size_bytes = 0
    with path.open("rb") as file:
        # A record may start with the marker's byte too, but is not a line of text.
        while (line := file.readline(_MAX_LINE_BYTES)).startswith(marker) and _TEXT_LINE.fullmatch(line):
            size_bytes += len(line)
            lines.append(line[1:].decode("latin-1").strip())
            if lines[-1].lower() in _LAST_LINES:
                break
    return Header("\n".join(lines), size_bytes)


def read_records(path: Path, offset_bytes: int, dtype: DTypeLike, count: int, meter: Meter) -> Iterator[NDArray[Any]]:
    """The rest of the file, `count` records at a time."""
    record_bytes, file_bytes = np.dtype(dtype).itemsize, path.stat().st_size
    with path.open("rb") as file:
        file.seek(offset_bytes)
        while data := file.read(count * record_bytes):
            meter.share_read = file.tell() / file_bytes
            yield np.frombuffer(data, dtype, len(data) // record_bytes)
            if len(data) % record_bytes:
                raise CutShortError
