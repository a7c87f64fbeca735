"""Rows as an MCAP file of messages from ROS 2's common_interfaces, which every ROS tool knows without a build."""

import functools
import heapq
import os
import re
import struct
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import recfunctions
from numpy.typing import NDArray

from midge.errors import InputError
from midge.extras import require
from midge.job import Table, Topic
from midge.signals import uninterrupted
from midge.sinks import Layout, Writer

_typesys = require("rosbags.typesys", "bags", "an MCAP file")
TYPES = _typesys.get_typestore(_typesys.Stores.ROS2_HUMBLE)
FRAME_ID = "camera"  # optical: x right, y down, z forward
CLOUD_US = 1000  # rows within one millisecond share a cloud
FLOAT32, INT32 = 7, 5  # PointField's codes
_CHUNK_BYTES = 1 << 16  # what a full disk can lose
_ENDING_WITHOUT_INDEX = struct.pack("<BQ4xBQ20x", 0x0F, 4, 0x02, 20) + b"\x89MCAP0\r\n"  # data end, footer, magic

Message = tuple[str, int, Any]  # its topic, its time in µs, and its content


class Mcap(Writer):
    """While it grows, each chunk is followed by an ending, which the next chunk overwrites."""

    def __init__(self, file: IO[bytes], layout: Layout) -> None:
        super().__init__(file, layout)
        if not layout.table.topics:
            raise InputError(f"{layout.table.name} have no ROS message; write CSV or JSON Lines")
        self._waiting = np.empty(0, layout.dtype)  # the last millisecond's rows, which the next packet may add to
        self._is_quiet, self._whole_bytes, self._holds_rows = False, 0, False
        self._schema, self._channel = functools.cache(self._new_schema), functools.cache(self._new_channel)
        self._writer = require("mcap.writer", "bags", "an MCAP file").Writer(file, chunk_size=_CHUNK_BYTES)
        self._writer.start(profile="ros2", library="midge")
        self._seal()

    def write(self, rows: NDArray[Any]) -> None:
        t_us = self.layout.table.times_us(rows := np.concatenate([self._waiting, rows]))
        if not 0 <= t_us.min() <= t_us.max() < 2**31 * 10**6:
            raise InputError(f"ROS time runs from 0 to 2^31 s, and a row is at {t_us[-1] / 1e6:g} s; write CSV instead")
        with uninterrupted() if self.layout.draft else nullcontext():
            waits = t_us // CLOUD_US == t_us[-1] // CLOUD_US
            self._waiting, self._is_quiet = rows[waits], False
            self._emit(rows[~waits])

    def sync(self) -> None:
        if self._is_quiet:
            self._emit(self._waiting)
            self._waiting = self._waiting[:0]
        self._is_quiet = True
        self._writer.flush()
        self._seal()

    def close(self, *, complete: bool) -> None:
        self._emit(self._waiting)
        self._writer.finish()
        self.file.flush()

    def salvage(self, draft: Path) -> bool:
        with draft.open("r+b") as file:
            file.seek(self._whole_bytes)
            file.write(_ENDING_WITHOUT_INDEX)
            file.truncate()
        return self._holds_rows

    def _new_schema(self, kind: str) -> Any:
        return self._writer.register_schema(kind, "ros2msg", TYPES.generate_msgdef(kind, ros_version=2)[0].encode())

    def _new_channel(self, topic: str, kind: str) -> Any:
        return self._writer.register_channel(topic, "cdr", self._schema(kind), {"offered_qos_profiles": ""})

    def _emit(self, rows: NDArray[Any]) -> None:
        for topic, t_us, content in messages(self.layout.table, rows) if len(rows) else ():
            data = bytes(TYPES.serialize_cdr(content, kind := content.__msgtype__))
            self._writer.add_message(self._channel(topic, kind), t_us * 1000, data, t_us * 1000)
            self._seal()

    def _seal(self) -> None:
        if self.layout.draft and (end := self.file.tell()) != self._whole_bytes:
            self.file.write(_ENDING_WITHOUT_INDEX)
            self.file.flush()
            self.file.seek(-len(_ENDING_WITHOUT_INDEX), os.SEEK_CUR)
            self._whole_bytes, self._holds_rows = end, self._whole_bytes > 0


def messages(table: Table, rows: NDArray[Any]) -> Iterator[Message]:
    """A row's messages on all of its topics come together."""
    t_us = table.times_us(rows)
    each_topic = [(_clouds if topic.kind == "cloud" else _singles)(topic, rows, t_us) for topic in table.topics]
    return heapq.merge(*each_topic, key=lambda message: message[1])


def _new(name: str, *fields: Any) -> Any:
    return TYPES.types[name.replace("/", "/msg/")](*fields)


def _header(t_us: int) -> Any:
    return _new("std_msgs/Header", _new("builtin_interfaces/Time", t_us // 10**6, t_us % 10**6 * 1000), FRAME_ID)


def _topic_word(name: str) -> str:
    """A topic allows only letters, digits and underscores. Others become their code, so two names stay two."""
    word = re.sub(r"[^A-Za-z0-9_]", lambda other: f"_x{ord(other[0]):x}", name)
    return word if word[0].isalpha() else f"body_{word}"


def _singles(topic: Topic, rows: NDArray[Any], times_us: NDArray[Any]) -> Iterator[Message]:
    for row, t_us, numbers in zip(rows, times_us.tolist(), rows[list(topic.columns)].tolist(), strict=True):
        if topic.kind == "pose":
            parts = _new("geometry_msgs/Point", *numbers[:3]), _new("geometry_msgs/Quaternion", *numbers[3:])
            content = _new("geometry_msgs/PoseStamped", _header(t_us), _new("geometry_msgs/Pose", *parts))
        elif topic.kind == "vector":
            content = _new("geometry_msgs/Vector3Stamped", _header(t_us), _new("geometry_msgs/Vector3", *numbers))
        else:
            content = _new("std_msgs/Float64", *numbers)
        before, *column = re.split(r"[{}]", topic.name)
        yield before + (_topic_word(str(row[column[0]])) + column[1] if column else ""), t_us, content


def _clouds(topic: Topic, rows: NDArray[Any], t_us: NDArray[Any]) -> Iterator[Message]:
    """Every column is a field. A cloud's stamp is its last row's time, and `age_us` counts back from that."""
    names = ["x", "y", "z", *(name for name in rows.dtype.names or () if name not in ("x", "y", "z", "t_us")), "age_us"]
    whole = {name for name in rows.dtype.names or () if rows.dtype[name].kind in "biu"} - {"x", "y", "z"} | {"age_us"}
    dtype = np.dtype([(name, "<i4" if name in whole else "<f4") for name in names])
    fields = [
        _new("sensor_msgs/PointField", n, 4 * i, INT32 if n in whole else FLOAT32, 1) for i, n in enumerate(names)
    ]
    points = recfunctions.require_fields(rows, dtype)
    ends = [*np.flatnonzero(np.diff(t_us // CLOUD_US)) + 1, len(rows)]
    for start, end in zip([0, *ends], ends, strict=False):
        part, stamp_us = points[start:end], int(t_us[start:end].max())
        part["age_us"] = stamp_us - t_us[start:end]
        layout = 1, len(part), fields, False, dtype.itemsize, part.nbytes
        yield (
            topic.name,
            stamp_us,
            _new("sensor_msgs/PointCloud2", _header(stamp_us), *layout, part.view(np.uint8), True),
        )
