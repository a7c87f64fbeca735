"""The whole messages of a bag that was cut short or never closed. It has no index, so rosbags refuses it."""

import io
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import IO, Any

import cramjam

from midge.sources.formats.binary import Decompressor, check_stored_packet

Stored = tuple[str, str, bytes]  # a message's topic, type and content
_CODECS = {b"lz4": cramjam.lz4, b"zstd": cramjam.zstd, b"bz2": cramjam.bzip2}
_ROS1_MAGIC, _MCAP_MAGIC = b"#ROSBAG V2.0\n", b"\x89MCAP0\r\n"
_ROS1_MESSAGE, _ROS1_CHUNK, _ROS1_CONNECTION = b"\x02", b"\x05", b"\x07"
_MCAP_SCHEMA, _MCAP_CHANNEL, _MCAP_MESSAGE, _MCAP_CHUNK = 3, 4, 5, 6
_ROWS = "SELECT name, type, data FROM messages CROSS JOIN topics ON topics.id = topic_id ORDER BY messages.id"


def messages(files: Sequence[Path]) -> Iterator[Stored]:
    """In the order in which they were written, up to the first record of each file that is not whole."""
    for path in files:
        with suppress(EOFError, LookupError, sqlite3.DatabaseError, cramjam.DecompressionError):
            if path.suffix.lower() == ".db3":
                yield from _sqlite(path)
                continue
            magic, records = (_ROS1_MAGIC, _ros1) if path.suffix.lower() == ".bag" else (_MCAP_MAGIC, _mcap)
            with path.open("rb") as file:
                if file.read(len(magic)) == magic:
                    yield from records(file, {})


def _take(file: IO[bytes], count: int) -> bytes:
    check_stored_packet(count)
    if len(data := file.read(count)) < count:
        raise EOFError
    return data


def _sized(file: IO[bytes], length_bytes: int = 4) -> bytes:
    return _take(file, int.from_bytes(_take(file, length_bytes), "little"))


def _text(stored: bytes) -> str:
    return stored.decode(errors="replace")


def _unpacked(compression: bytes, data: bytes) -> IO[bytes]:
    return io.BytesIO(Decompressor(_CODECS[compression])(data))


def _ros1_fields(data: bytes) -> dict[bytes, bytes]:
    file, fields = io.BytesIO(data), {}
    while file.tell() < len(data):
        name, _, fields[name] = _sized(file).partition(b"=")
    return fields


def _ros1(file: IO[bytes], known: dict[Any, Any], *, in_chunk: bool = False) -> Iterator[Stored]:
    while length := file.read(4):
        header = _ros1_fields(_take(file, int.from_bytes(length, "little")))
        if header[b"op"] == _ROS1_CHUNK and header[b"compression"] == b"none":
            _take(file, 4)  # its records follow as they are, so those of a cut chunk are read too
            continue
        data = _sized(file)
        if header[b"op"] == _ROS1_CHUNK and not in_chunk:
            yield from _ros1(_unpacked(header[b"compression"], data), known, in_chunk=True)
        elif header[b"op"] == _ROS1_CONNECTION:
            known[header[b"conn"]] = _text(header[b"topic"]), _text(_ros1_fields(data)[b"type"]).replace("/", "/msg/")
        elif header[b"op"] == _ROS1_MESSAGE:
            topic, kind = known[header[b"conn"]]
            yield topic, kind, data


def _mcap(file: IO[bytes], known: dict[Any, Any], *, in_chunk: bool = False) -> Iterator[Stored]:
    while (opcode := file.read(1)) and opcode[0]:
        if opcode[0] == _MCAP_CHUNK and not in_chunk:
            _take(file, 36)  # its length, two times, size when unpacked and checksum
            if compression := _sized(file):
                yield from _mcap(_unpacked(compression, _sized(file, 8)), known, in_chunk=True)
            else:
                _take(file, 8)  # as in ROS 1
            continue
        if opcode[0] == _MCAP_MAGIC[0]:  # the file is whole
            return
        record = io.BytesIO(_sized(file, 8))
        if opcode[0] == _MCAP_SCHEMA:
            number = _take(record, 2)
            known[_MCAP_SCHEMA, number] = _text(_sized(record))
        elif opcode[0] == _MCAP_CHANNEL:
            number, schema = _take(record, 2), _take(record, 2)
            known[_MCAP_CHANNEL, number] = _text(_sized(record)), known.get((_MCAP_SCHEMA, schema), "")
        elif opcode[0] == _MCAP_MESSAGE:
            topic, kind = known[_MCAP_CHANNEL, _take(record, 22)[:2]]  # a sequence number and two times follow
            yield topic, kind, record.read()


def _sqlite(path: Path) -> Iterator[Stored]:
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
        database.execute("PRAGMA writable_schema = ON")  # or SQLite refuses a file that is shorter than it says
        yield from database.execute(_ROWS)
