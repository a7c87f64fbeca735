"""The parts of binary files, read in bounded memory whatever a file claims: text headers, records and packets."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cramjam
import numpy as np
from numpy.typing import DTypeLike, NDArray

from midge.errors import InputError
from midge.sources.base import CutShortError, Meter

MAX_STORED_PACKET_BYTES = 256 << 20
_FIRST_ROOM_BYTES, _GROWTH = 1 << 20, 16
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


def gathered(parts: Iterable[memoryview], least_bytes: int) -> Iterator[bytearray]:
    """Stored packets can be a few events long; joining them spreads the cost of each later step."""
    block = bytearray()
    try:
        for part in parts:
            block += part
            if len(block) >= least_bytes:
                yield block
                block = bytearray()
    except Exception:  # what came before the damage is good
        yield block
        raise
    yield block


def check_stored_packet(size_bytes: int) -> None:
    if size_bytes > MAX_STORED_PACKET_BYTES:
        raise InputError(f"has a packet of over {MAX_STORED_PACKET_BYTES >> 20} MB; save it again in smaller packets")


class Decompressor:
    """`codec` is one of cramjam's modules. Each result is valid until the next call."""

    def __init__(self, codec: Any) -> None:
        self._codec, self._room = codec, np.empty(_FIRST_ROOM_BYTES, np.uint8)

    def __call__(self, data: bytes) -> memoryview:
        while True:
            try:
                return self._room.data[: self._codec.decompress_into(data, self._room)]
            except cramjam.DecompressionError as error:
                if "failed to write whole buffer" not in str(error):
                    raise
            check_stored_packet(len(self._room) + 1)
            self._room = np.empty(len(self._room) * _GROWTH, np.uint8)
