"""The event packet that every stage passes on."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from midge._packets import interleave
from midge.errors import InputError

EVENT_DTYPE = np.dtype([("t", "<i8"), ("x", "<u2"), ("y", "<u2"), ("p", "u1")])
MAX_SENSOR_SIDE_PX = 2048
MAX_TIME_US = 1 << 62  # either way; it leaves room to add and subtract times
_INT64 = np.dtype(np.int64)
_PIXEL_TYPES = tuple(map(np.dtype, ("i2", "u2", "i4", "u4", "i8")))  # those that `interleave` takes as they are
_POLARITY_TYPES = tuple(map(np.dtype, ("?", "i1", "u1", "i8")))

Events = NDArray[Any]
NO_EVENTS = np.empty(0, EVENT_DTYPE)


def check_sensor(width: int, height: int) -> None:
    if not (0 < width <= MAX_SENSOR_SIDE_PX and 0 < height <= MAX_SENSOR_SIDE_PX):
        raise InputError(f"a {width}x{height} sensor is not supported: each side must be 1 to {MAX_SENSOR_SIDE_PX}")


def from_columns(t_us: NDArray[Any], x: NDArray[Any], y: NDArray[Any], polarity: NDArray[Any]) -> Events:
    """Polarity is ON where it is positive, so 0/1, ±1 and booleans all work."""
    events = np.empty(len(t_us), EVENT_DTYPE)
    pixel_type = x.dtype if x.dtype == y.dtype and x.dtype in _PIXEL_TYPES else _INT64
    if polarity.dtype not in _POLARITY_TYPES:
        polarity = polarity > 0
    columns = _pixels(x, pixel_type), _pixels(y, pixel_type), polarity
    # Checked before narrowing to 16 bits, which would wrap a bad value onto the sensor.
    if not 0 <= interleave(events, np.asarray(t_us, _INT64), *columns) < MAX_SENSOR_SIDE_PX and pixel_type != np.uint16:
        name, column = ("y", y) if 0 <= x.min() <= x.max() < MAX_SENSOR_SIDE_PX else ("x", x)
        raise InputError(f"{name} runs from {column.min()} to {column.max()}, outside any supported sensor")
    return events


def joined(parts: Sequence[NDArray[Any]], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Several times faster than np.concatenate, for structured arrays."""
    return parts[0] if len(parts) == 1 else np.frombuffer(bytearray().join(part.tobytes() for part in parts), dtype)


def made_up_events(width: int, height: int) -> Iterator[Events]:
    """A small LED at 1 kHz, and then a line that moves for 0.2 s: together they reach all of a job's compiled code."""
    spot = np.arange(25)
    for edge in range(40):
        x, y = (width // 2 + spot % 5) % width, (height // 2 + spot // 5) % height
        yield from_columns(500 * edge + spot, x, y, np.full(len(spot), edge % 2))
    t_us = np.arange(20_000, 220_000, 20)
    yield from_columns(t_us, t_us // 4000 % width, (20 + t_us // 20 % 16) % height, np.ones_like(t_us))


def _pixels(column: NDArray[Any], pixel_type: np.dtype[Any]) -> NDArray[Any]:
    if column.dtype.kind == "f":  # NaN, infinity and -0.5 must stay off the sensor
        column = np.where((column >= 0) & (column < MAX_SENSOR_SIDE_PX), column, -1)
    return np.asarray(column, pixel_type)


def as_events(packet: Events) -> Events:
    """Any structured array with the fields t, x, y and p as contiguous EVENT_DTYPE, copied only if it must be."""
    if not isinstance(packet, np.ndarray) or packet.ndim != 1:
        raise InputError("a packet is a 1-D structured array with the fields t, x, y and p")
    if packet.dtype == EVENT_DTYPE:
        return np.ascontiguousarray(packet)
    if not set("txyp") <= set(packet.dtype.names or ()):
        raise InputError(f"a packet needs the fields t, x, y and p, but this one has {packet.dtype}")
    if packet.dtype["t"].kind not in "iu":
        raise InputError(f"a packet's t is integer microseconds, but this one's is {packet.dtype['t']}")
    return from_columns(packet["t"], packet["x"], packet["y"], packet["p"])
