"""Rows as messages from ROS 2's common_interfaces, which every ROS tool knows without a build."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.lib import recfunctions
from numpy.typing import NDArray

from midge.errors import InputError
from midge.extras import require
from midge.rows import times_us

_typesys = require("rosbags.typesys", "bags", "an MCAP file")
TYPES = _typesys.get_typestore(_typesys.Stores.ROS2_HUMBLE)
FRAME_ID = "camera"  # optical: x right, y down, z forward
CLOUD_US = 1000  # rows within one millisecond share a cloud
FLOAT32, INT32 = 7, 5  # PointField's codes


class Message(NamedTuple):
    topic: str
    t_ns: int
    content: Any


def messages(rows: NDArray[Any]) -> Iterator[Message]:
    names, t_us = rows.dtype.names or (), times_us(rows)
    if not 0 <= t_us.min() <= t_us.max() < 2**31 * 10**6:
        raise InputError(f"ROS time runs from 0 to 2^31 s, and a row is at {t_us[0] / 1e6:g} s; write CSV instead")
    if "qw" in names:
        return _poses(rows)
    if "ttc_s" in names:
        return _estimates(rows)
    return _clouds(rows, "markers" if "period_us" in names else "intruders" if "left" in names else "corners")


def _new(name: str, *fields: Any) -> Any:
    return TYPES.types[name.replace("/", "/msg/")](*fields)


def _header(t_us: int) -> Any:
    return _new("std_msgs/Header", _new("builtin_interfaces/Time", t_us // 10**6, t_us % 10**6 * 1000), FRAME_ID)


def _poses(rows: NDArray[Any]) -> Iterator[Message]:
    columns = rows[["body", "x", "y", "z", "qx", "qy", "qz", "qw"]].tolist()
    for t_us, (body, *numbers) in zip(times_us(rows).tolist(), columns, strict=True):
        parts = _new("geometry_msgs/Point", *numbers[:3]), _new("geometry_msgs/Quaternion", *numbers[3:])
        pose = _new("geometry_msgs/PoseStamped", _header(t_us), _new("geometry_msgs/Pose", *parts))
        yield Message(f"/midge/poses/{topic_word(body)}", t_us * 1000, pose)


def topic_word(name: str) -> str:
    """A topic allows only letters, digits and underscores. Others become their code, so two names stay two."""
    word = re.sub(r"[^A-Za-z0-9_]", lambda other: f"_x{ord(other[0]):x}", name)
    return word if word[0].isalpha() else f"body_{word}"


def _estimates(rows: NDArray[Any]) -> Iterator[Message]:
    columns = rows[["ttc_s", "flow_x", "flow_y", "divergence_per_s"]].tolist()
    for t_us, (ttc_s, *flow) in zip(times_us(rows).tolist(), columns, strict=True):
        yield Message("/midge/ttc", t_us * 1000, _new("std_msgs/Float64", ttc_s))
        vector = _new("geometry_msgs/Vector3Stamped", _header(t_us), _new("geometry_msgs/Vector3", *flow))
        yield Message("/midge/flow", t_us * 1000, vector)


def _clouds(rows: NDArray[Any], job: str) -> Iterator[Message]:
    """Every column is a field. A cloud's stamp is its last row's time, and `age_us` counts back from that."""
    names = ["x", "y", "z", *(name for name in rows.dtype.names or () if name not in ("x", "y", "t_us")), "age_us"]
    whole = {name for name in rows.dtype.names or () if rows.dtype[name].kind in "iu"} - {"x", "y"} | {"age_us"}
    dtype = np.dtype([(name, "<i4" if name in whole else "<f4") for name in names])
    fields = [
        _new("sensor_msgs/PointField", n, 4 * i, INT32 if n in whole else FLOAT32, 1) for i, n in enumerate(names)
    ]
    points, t_us = recfunctions.require_fields(rows, dtype), times_us(rows)
    ends = [*np.flatnonzero(np.diff(t_us // CLOUD_US)) + 1, len(rows)]
    for start, end in zip([0, *ends], ends, strict=False):
        part, stamp_us = points[start:end], int(t_us[start:end].max())
        part["age_us"] = stamp_us - t_us[start:end]
        layout = 1, len(part), fields, False, dtype.itemsize, part.nbytes
        cloud = _new("sensor_msgs/PointCloud2", _header(stamp_us), *layout, part.view(np.uint8), True)
        yield Message(f"/midge/{job}", stamp_us * 1000, cloud)
