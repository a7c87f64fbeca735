"""Rows as an MCAP file of ROS 2 messages."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from midge.extras import require
from midge.rows import times_us
from midge.sinks.ros_messages import CLOUD_US, TYPES, messages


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
        writer = require("mcap.writer", "bags", "an MCAP file").Writer(file)
        writer.start(profile="ros2", library="midge")
        try:
            yield write
        finally:
            emit(waiting)
            writer.finish()
