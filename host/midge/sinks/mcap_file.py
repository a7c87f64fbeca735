"""Rows as an MCAP file of ROS 2 messages."""

import functools
import os
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from midge.extras import require
from midge.rows import times_us
from midge.sinks.ros_messages import CLOUD_US, TYPES, messages
from midge.staging import is_stream, uninterrupted

_MAGIC = b"\x89MCAP0\r\n"
_RECORD_START = struct.Struct("<BQ")  # its kind and length
_FOOTER, _CHUNK, _DATA_END = 0x02, 0x06, 0x0F
_CHUNK_BYTES = 1 << 16  # what a full disk can lose
_ENDING_WITHOUT_INDEX = (
    _RECORD_START.pack(_DATA_END, 4) + bytes(4) + _RECORD_START.pack(_FOOTER, 20) + bytes(20) + _MAGIC
)


@contextmanager
def open_table(path: Path, dtype: np.dtype[Any]) -> Iterator[Callable[[NDArray[Any]], None]]:
    waiting = np.empty(0, dtype)  # the last millisecond's rows, which the next packet may add to

    @functools.cache
    def schema(kind: str) -> Any:
        return writer.register_schema(kind, "ros2msg", TYPES.generate_msgdef(kind, ros_version=2)[0].encode())

    @functools.cache
    def channel(topic: str, kind: str) -> Any:
        return writer.register_channel(topic, "cdr", schema(kind), {"offered_qos_profiles": ""})

    def emit(rows: NDArray[Any]) -> None:
        for topic, t_ns, content in messages(rows) if len(rows) else ():
            kind = content.__msgtype__
            writer.add_message(channel(topic, kind), t_ns, bytes(TYPES.serialize_cdr(content, kind)), t_ns)

    def write(rows: NDArray[Any]) -> None:
        nonlocal waiting
        rows = np.concatenate([waiting, rows])
        milliseconds = times_us(rows) // CLOUD_US
        waiting = rows[milliseconds == milliseconds[-1]]
        emit(rows[milliseconds != milliseconds[-1]])

    with path.open("wb") as file:
        writer = require("mcap.writer", "bags", "an MCAP file").Writer(file, chunk_size=_CHUNK_BYTES)
        writer.start(profile="ros2", library="midge")
        try:
            yield write if is_stream(path) else uninterrupted()(write)
        finally:
            emit(waiting)
            writer.finish()


def salvage(path: Path) -> bool:
    """End the file after the last whole chunk that leaves room for an ending."""
    with path.open("r+b") as file:
        end, room = 0, path.stat().st_size - len(_ENDING_WITHOUT_INDEX)
        file.seek(len(_MAGIC))
        while len(start := file.read(_RECORD_START.size)) == _RECORD_START.size:
            kind, length = _RECORD_START.unpack(start)
            if kind == _FOOTER and file.tell() + length + len(_MAGIC) == path.stat().st_size:
                return end > 0  # it is whole: another output's disk was full
            if file.seek(length, os.SEEK_CUR) <= room and kind == _CHUNK:
                end = file.tell()
        file.seek(end)
        file.write(_ENDING_WITHOUT_INDEX)
        file.truncate()
    return end > 0
