"""The ROS messages that hold events, images and inertial samples, in ROS 1's serialisation and in ROS 2's CDR.

Read here and not by rosbags, which would make a Python object of every event in a dvs_msgs/EventArray.
"""

import struct
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from midge.errors import InputError
from midge.events import Events, from_columns
from midge.sources.base import Picture, Size
from midge.sources.formats.binary import gathered

_CDR_LITTLE_ENDIAN = b"\x00\x01"
_CDR_PREFIX_BYTES = 4
_EVENT_FIELDS = {"names": ["x", "y", "s", "ns", "p"], "formats": ["<u2", "<u2", "<u4", "<u4", "u1"]}
_ROS1_EVENT = np.dtype(_EVENT_FIELDS)  # type: ignore[call-overload]
# CDR aligns each field, so every x but the first follows the polarity before it, and two bytes of padding follow y.
_CDR_EVENT = np.dtype(_EVENT_FIELDS | {"offsets": [0, 2, 6, 10, 14], "itemsize": 16})  # type: ignore[call-overload]
# An image encoding's bytes a sample, samples a pixel, and its OpenCV conversion to GRAY or BGR.
_IMAGE_ENCODINGS = {
    **dict.fromkeys(("mono8", "8UC1"), (1, 1, "")),
    **dict.fromkeys(("mono16", "16UC1"), (2, 1, "")),
    **dict.fromkeys(("bgr8", "8UC3"), (1, 3, "BGR2{}")),
    **dict.fromkeys(("bgra8", "8UC4"), (1, 4, "BGRA2{}")),
    **dict.fromkeys(("yuv422", "uyvy"), (1, 2, "YUV2{}_UYVY")),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), (1, 2, "YUV2{}_YUY2")),
    **{f"bayer_{order}8": (1, 1, f"Bayer{order.upper()}2{{}}") for order in ("rggb", "bggr", "gbrg", "grbg")},
    "rgb8": (1, 3, "RGB2{}"),
    "rgba8": (1, 4, "RGBA2{}"),
}
_EVT3_BLOCK_BYTES = 1 << 18
_MONO = np.dtype([("ns", "<u4"), ("x", "<u2"), ("y_and_p", "<u2")])
_LIBCAER = np.dtype([("address", "<u4"), ("us", "<i4")])
_LIBCAER_WRAP_US = 1 << 31


def _to_us(t_ns: Any) -> Any:
    return (t_ns + 500) // 1000


class Message:
    """A cursor that starts after the std_msgs/Header, whose stamp is `t_us`."""

    def __init__(self, data: bytes, *, cdr: bool) -> None:
        if cdr and data[:2] != _CDR_LITTLE_ENDIAN:
            raise ValueError("a message is not little-endian CDR")
        self.cdr = cdr
        self._data = memoryview(data)[_CDR_PREFIX_BYTES:]  # ROS 1 has as long a sequence number there
        self._position = 0
        seconds, nanoseconds = self.numbers("<II", 4)
        self.t_us: int = seconds * 10**6 + _to_us(nanoseconds)
        self.sequence()

    def numbers(self, code: str, alignment: int) -> tuple[Any, ...]:
        start = self._position + (-self._position % alignment if self.cdr else 0)
        self._position = start + struct.calcsize(code)
        return struct.unpack_from(code, self._data, start)

    def take(self, count: int) -> memoryview:
        self._position += count
        if self._position > len(self._data):
            raise ValueError("a list runs past its message")
        return self._data[self._position - count : self._position]

    def sequence(self) -> memoryview:
        return self.take(self.numbers("<I", 4)[0])

    def text(self) -> str:
        return str(self.sequence(), "latin-1").rstrip("\0")

    def size(self) -> Size:
        height, width = self.numbers("<II", 4)
        return width, height


class EventPacket(NamedTuple):
    time_base_ns: int
    encoding: str
    payload: memoryview


def event_packet(message: Message) -> EventPacket:
    """event_camera_msgs/EventPacket, after its size."""
    _, time_base_ns = message.numbers("<QQ", 8)
    encoding = message.text()
    if message.take(1)[0]:
        raise InputError("its events are big-endian, which is not supported; export them as text")
    return EventPacket(time_base_ns, encoding, message.sequence())


def event_array(message: Message) -> Events:
    """dvs_msgs/EventArray, after its size."""
    (count,) = message.numbers("<I", 4)
    if message.cdr and count:
        data = message.take(_CDR_EVENT.itemsize * count - 3)
        stored = np.frombuffer(b"".join([data[:4], bytes(2), data[4:], bytes(1)]), _CDR_EVENT)
    else:
        stored = np.frombuffer(message.take(_ROS1_EVENT.itemsize * count), _ROS1_EVENT)
    return from_columns(stored["s"] * np.int64(10**6) + _to_us(stored["ns"]), *(stored[name] for name in "xyp"))


def image(message: Message, coloured: bool) -> Picture:
    """sensor_msgs/Image."""
    import cv2

    (width, height), encoding = message.size(), message.text()
    if encoding not in _IMAGE_ENCODINGS:
        raise InputError(f"its images are {encoding}, not one of {', '.join(_IMAGE_ENCODINGS)}; give another --topic")
    depth, channels, conversion = _IMAGE_ENCODINGS[encoding]
    order, (step,) = "<>"[bool(message.take(1)[0])], message.numbers("<I", 4)
    rows = np.frombuffer(message.sequence(), np.uint8).reshape(height, step)[:, : width * channels * depth]
    pixels: NDArray[Any] = rows.copy().view(f"{order}u{depth}").reshape(height, width, channels)
    if not pixels.size:
        raise ValueError("an image is empty")
    if (conversion := conversion.format("BGR" if coloured else "GRAY")) in ("", "BGR2BGR"):
        return message.t_us, pixels if conversion else pixels[..., 0]
    return message.t_us, cv2.cvtColor(pixels, getattr(cv2, f"COLOR_{conversion}"))


def compressed_image(message: Message, coloured: bool) -> Picture:
    """sensor_msgs/CompressedImage."""
    from midge.sources.formats.pictures import decode

    image_format = message.text()
    return message.t_us, decode(np.frombuffer(message.sequence(), np.uint8), image_format, coloured)


def imu(message: Message) -> tuple[Any, ...]:
    """sensor_msgs/Imu, as a row of IMU_DTYPE."""
    values = message.numbers("<28d", 8)  # each of orientation, rotation and acceleration has nine covariances
    return message.t_us, *values[13:16], *values[25:28]


def _evt3(packets: Iterable[EventPacket]) -> Iterator[Events]:
    """One stream, cut anywhere. The time base means nothing."""
    from midge.sources.formats import evt3  # loads Numba

    blocks = gathered((packet.payload for packet in packets), _EVT3_BLOCK_BYTES)
    return evt3.decode(evt3.from_first_time(np.frombuffer(bytes(block), "<u2") for block in blocks), 0)


def _mono(packets: Iterable[EventPacket]) -> Iterator[Events]:
    for packet in packets:
        stored = np.frombuffer(packet.payload, _MONO)
        t_us = _to_us(stored["ns"] + np.int64(packet.time_base_ns))
        yield from_columns(t_us, stored["x"], stored["y_and_p"] & 0x7FFF, stored["y_and_p"] >> 15)


def _libcaer(packets: Iterable[EventPacket]) -> Iterator[Events]:
    for packet in packets:
        stored = np.frombuffer(packet.payload, _LIBCAER)
        address, t_us = stored["address"].copy(), stored["us"].astype(np.int64)
        t_us[t_us < t_us[:1] - _LIBCAER_WRAP_US // 2] += _LIBCAER_WRAP_US
        yield from_columns(t_us + _to_us(packet.time_base_ns), address >> 17, address >> 2 & 0x7FFF, address & 2)


def _libcaer_cmp(packets: Iterable[EventPacket]) -> Iterator[Events]:
    from midge.sources.ros import libcaer_cmp  # loads Numba

    return libcaer_cmp.decode((np.frombuffer(each.payload, "<u2"), _to_us(each.time_base_ns)) for each in packets)


# The encodings of an EventPacket, as the event_camera_codecs package defines them.
DECODERS: dict[str, Callable[[Iterable[EventPacket]], Iterator[Events]]] = {
    "evt3": _evt3,
    "mono": _mono,
    "libcaer": _libcaer,
    "libcaer_cmp": _libcaer_cmp,
}
