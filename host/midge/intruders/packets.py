"""What goes into the monitor and what comes out."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from midge.errors import InputError
from midge.events import Events, as_events
from midge.jit import kernel

TICK_US = 10_000
ROW_DTYPE = np.dtype(
    [("t_us", "<i8"), ("id", "<i8"), *((name, "<f4") for name in ("x", "y", "left", "top", "right", "bottom"))]
)

Rows = NDArray[Any]


def on_sensor(packet: Events, width: int, height: int) -> Events:
    """The packet as EVENT_DTYPE. The loops after this one trust its coordinates."""
    events = as_events(packet)
    if (index := _first_outside(events, width, height)) >= 0:
        t_us, x, y, _ = events[index]
        raise InputError(f"the event at t={t_us} µs, x={x}, y={y} is outside the {width}x{height} sensor")
    return events


@kernel
def _first_outside(events: Events, width: int, height: int) -> int:
    for index in range(len(events)):
        if events[index]["x"] >= width or events[index]["y"] >= height:
            return index
    return -1


@kernel
def first_from(events: Events, start: int, t_us: int) -> int:
    """The index of the first event from `start` on that is at `t_us` or later, or else the packet's length."""
    rest = events[start:]
    for index in range(len(rest)):
        if rest[index]["t"] >= t_us:
            return start + index
    return len(events)
