"""iniVation's AEDAT 4: a FlatBuffers header with an XML list of streams, then compressed FlatBuffers packets.

Read here and not by faery, whose decoder holds time at its maximum, so that a clock reset would freeze the stream.
"""

import struct
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO
from xml.etree import ElementTree

import cramjam
import numpy as np

from midge.errors import InputError
from midge.events import EVENT_DTYPE, Events
from midge.imu import Imu, from_readings
from midge.sources.base import MAX_PACKET_EVENTS, CutShortError, Hints, Meter, Picture, Source, damaged_on
from midge.sources.formats.binary import Decompressor, check_stored_packet, gathered

SIGNATURE = b"#!AER-DAT4.0\r\n"
_MAX_HEADER_BYTES = 1 << 24
_PACKET_HEADER = struct.Struct("<iI")  # stream, length
_CODECS = [None, cramjam.lz4, cramjam.lz4, cramjam.zstd, cramjam.zstd]
# A stored event is EVENT_DTYPE's bytes, padded to 16.
STORED_EVENT = np.dtype({"names": ["event"], "formats": [f"V{EVENT_DTYPE.itemsize}"], "itemsize": 16})
_PIXEL_TYPES = {0: "u1", 2: "<u2"}  # by the low three bits of an OpenCV type code

# Field numbers in the format's schemas.
_HEADER_COMPRESSION, _HEADER_TABLE_POSITION, _HEADER_STREAMS = 0, 1, 2
_PACKET_ELEMENTS = 0
_FRAME_T, _FRAME_TYPE, _FRAME_WIDTH, _FRAME_HEIGHT, _FRAME_PIXELS = 0, 5, 6, 7, 10
_IMU_T, _IMU_ACCEL_AND_GYRO = 0, range(2, 8)


class _Table:
    """A table of a size-prefixed FlatBuffer: the root, or the one that the offset at `link` leads to."""

    def __init__(self, data: Any, link: int = 4) -> None:
        self._data = memoryview(data)
        self._start = link + self._number("<I", link)
        self._fields = self._start - self._number("<i", self._start)

    def _number(self, code: str, position: int) -> int:
        number: int = struct.unpack_from(code, self._data, position)[0]
        return number

    def _offset(self, field: int) -> int:
        entry = 4 + 2 * field
        return self._number("<H", self._fields + entry) if entry < self._number("<H", self._fields) else 0

    def scalar(self, field: int, code: str, default: int = 0) -> int:
        offset = self._offset(field)
        return self._number(code, self._start + offset) if offset else default

    def vector(self, field: int, item_bytes: int = 1) -> memoryview:
        return self._data[slice(*self._extent(field, item_bytes))]

    def children(self, field: int) -> list["_Table"]:
        return [_Table(self._data, link) for link in range(*self._extent(field, 4), 4)]

    def _extent(self, field: int, item_bytes: int) -> tuple[int, int]:
        if not (offset := self._offset(field)):
            return 0, 0
        position = self._start + offset + self._number("<I", self._start + offset)
        end = position + 4 + self._number("<I", position) * item_bytes
        if end > len(self._data):
            raise ValueError("a list runs past its packet")
        return position + 4, end


@dataclass(frozen=True)
class _Container:
    path: Path
    start_bytes: int
    end_bytes: int  # of the packets; negative if the recorder never closed the file
    codec: Any
    meter: Meter

    def lengths(self, file: BinaryIO, stream: int) -> Iterator[int]:
        """Seek to each packet of `stream` in turn, and give its length."""
        position, file_bytes = self.start_bytes, self.path.stat().st_size
        while position < (file_bytes if self.end_bytes < 0 else self.end_bytes):
            if position + _PACKET_HEADER.size > file_bytes:
                raise CutShortError
            file.seek(position)
            owner, length = _PACKET_HEADER.unpack(file.read(_PACKET_HEADER.size))
            position += _PACKET_HEADER.size + length
            if position > file_bytes or not length:  # a loss of power can leave zeros
                raise CutShortError
            if owner == stream:
                self.meter.share_read = position / file_bytes
                yield length

    def tables(self, stream: int) -> Iterator[_Table]:
        """Each is valid until the next."""
        decompress = Decompressor(self.codec) if self.codec else memoryview
        with self.path.open("rb") as file:
            for length in self.lengths(file, stream):
                check_stored_packet(length)
                yield _Table(decompress(file.read(length)))

    def holds(self, stream: int) -> bool:
        with self.path.open("rb") as file, suppress(CutShortError):
            return any(self.lengths(file, stream))
        return False


def _parsing() -> AbstractContextManager[None]:
    errors = ValueError, LookupError, struct.error, ElementTree.ParseError, cramjam.DecompressionError
    return damaged_on("an AEDAT 4 file", *errors)


def open_file(path: Path, hints: Hints) -> Source:
    with _parsing(), path.open("rb") as file:
        if file.read(len(SIGNATURE)) != SIGNATURE:
            raise ValueError
        prefix = file.read(4)
        header = _Table(prefix + file.read(min(struct.unpack("<I", prefix)[0], _MAX_HEADER_BYTES)))
        codec = _CODECS[header.scalar(_HEADER_COMPRESSION, "<I")]
        end_bytes = header.scalar(_HEADER_TABLE_POSITION, "<q", -1)
        container = _Container(path, file.tell(), end_bytes, codec, hints.meter)
        description = ElementTree.fromstring(bytes(header.vector(_HEADER_STREAMS)))
        size = packets = pictures = imu = None
        if events := _first_stream(description, "EVTS"):
            size = int(events["sizeX"]), int(events["sizeY"])
            packets = partial(_packets, container, int(events["id"]))
        if (frames := _first_stream(description, "FRME")) and container.holds(int(frames["id"])):
            pictures = partial(_pictures, container, int(frames["id"]))
        if (samples := _first_stream(description, "IMUS")) and container.holds(int(samples["id"])):
            imu = partial(_imu, container, int(samples["id"]))
        used = {stream["id"] for stream in (events, frames, samples) if stream}
        others = {
            int(s["id"]): s.get("originalOutputName", s["id"]) for s in _streams(description) if s["id"] not in used
        }
    if packets is None and pictures is None:
        raise InputError("holds neither events nor frames; record it again with one of those outputs connected")

    def unread() -> list[str]:
        return [f"the stream {name}" for stream, name in others.items() if container.holds(stream)]

    return Source("AEDAT 4", size, packets, pictures, imu=imu, unread=unread)


def _streams(description: ElementTree.Element) -> Iterator[dict[str, str]]:
    for node in description.iterfind("node[@name='outInfo']/node"):
        yield {item.attrib["key"]: item.text or "" for item in node.iter("attr")} | {"id": node.attrib["name"]}


def _first_stream(description: ElementTree.Element, kind: str) -> dict[str, str] | None:
    matching = (stream for stream in _streams(description) if stream.get("typeIdentifier") == kind)
    return min(matching, key=lambda stream: int(stream["id"]), default=None)


def _packets(container: _Container, stream: int) -> Iterator[Events]:
    parts = (table.vector(_PACKET_ELEMENTS, STORED_EVENT.itemsize) for table in container.tables(stream))
    with _parsing():
        for block in gathered(parts, MAX_PACKET_EVENTS // 4 * STORED_EVENT.itemsize):
            yield np.frombuffer(block, STORED_EVENT)["event"].copy().view(EVENT_DTYPE)


def _pictures(container: _Container, stream: int) -> Iterator[Picture]:
    with _parsing():
        for table in container.tables(stream):
            channels, depth = divmod(table.scalar(_FRAME_TYPE, "<B"), 8)
            shape = table.scalar(_FRAME_HEIGHT, "<H"), table.scalar(_FRAME_WIDTH, "<H")
            colours = {0: (), 2: (3,), 3: (4,)}[channels]
            pixels = np.frombuffer(table.vector(_FRAME_PIXELS), _PIXEL_TYPES[depth]).reshape(shape + colours)
            yield table.scalar(_FRAME_T, "<q"), pixels.copy()


def _imu(container: _Container, stream: int) -> Iterator[Imu]:
    with _parsing():
        for table in container.tables(stream):
            samples = table.children(_PACKET_ELEMENTS)
            t_us = np.array([sample.scalar(_IMU_T, "<q") for sample in samples], np.int64)
            readings = [sample.scalar(field, "<f") for sample in samples for field in _IMU_ACCEL_AND_GYRO]
            accel_g, gyro_deg_per_s = np.reshape(readings, (-1, 2, 3)).swapaxes(0, 1)
            yield from_readings(t_us, gyro_deg_per_s, accel_g)
