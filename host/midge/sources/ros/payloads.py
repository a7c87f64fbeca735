"""The encodings of an event_camera_msgs/EventPacket, as the event_camera_codecs package defines them."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from midge.events import Events, from_columns
from midge.sources.ros.messages import EventPacket

_EVT3_BLOCK_BYTES = 1 << 18
_MONO = np.dtype([("ns", "<u4"), ("x", "<u2"), ("y_and_p", "<u2")])
_LIBCAER = np.dtype([("address", "<u4"), ("us", "<i4")])
_LIBCAER_WRAP_US = 1 << 31


def _to_us(t_ns: Any) -> Any:
    return (t_ns + 500) // 1000


def _evt3(packets: Iterable[EventPacket]) -> Iterator[Events]:
    """One stream, cut anywhere. The time base means nothing."""
    from midge.sources.formats import evt3  # loads Numba

    def blocks() -> Iterator[NDArray[np.uint16]]:
        block = bytearray()
        for packet in packets:
            block += packet.payload
            if len(block) >= _EVT3_BLOCK_BYTES:
                yield np.frombuffer(bytes(block), "<u2")
                block.clear()
        yield np.frombuffer(bytes(block), "<u2")

    return evt3.decode(evt3.from_first_time(blocks()), 0)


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


DECODERS: dict[str, Callable[[Iterable[EventPacket]], Iterator[Events]]] = {
    "evt3": _evt3,
    "mono": _mono,
    "libcaer": _libcaer,
    "libcaer_cmp": _libcaer_cmp,
}
