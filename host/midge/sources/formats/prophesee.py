"""Prophesee's files, which start with a header of % lines: RAW, in the EVT 2.0 and 3.0 encodings, and DAT.

A DAT file goes on with a type and a size byte, then pairs of a 32-bit time and a 32-bit address. It is read here and
not by faery, whose decoder holds time at its maximum, so that a clock reset would freeze the stream.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from midge._packets import decode_evt2
from midge.errors import InputError
from midge.events import EVENT_DTYPE, Events, from_columns
from midge.sources.base import MAX_PACKET_EVENTS, Hints, Meter, Size, Source, damaged
from midge.sources.formats.binary import Header, read_header, read_records

_EVT2_WRAP_US = 1 << 34
_EVT3_BLOCK_WORDS = 1 << 17
_DAT_RECORD = np.dtype([("t", "<u4"), ("address", "<u4")])
_DAT_PIXEL_EVENTS = (b"\x00\x08", b"\x0c\x08")  # Event2d and EventCd, of 8 bytes each
_DAT_ADDRESS_BITS = {"1": (9, 8), "2": (14, 14)}  # of x and y, by version; four bits of polarity follow


def open_file(path: Path, hints: Hints) -> Source:
    opener = _open_dat if path.suffix.lower() == ".dat" else _open_raw
    return opener(path, read_header(path, b"%"), hints.meter)


def _size(header: Header) -> Size | None:
    width = header.find(r"\bwidth[ =](\d{1,9})") or header.find(r"^geometry (\d{1,9})x")
    height = header.find(r"\bheight[ =](\d{1,9})") or header.find(r"^geometry \d+x(\d{1,9})")
    return (int(width), int(height)) if width and height else None


def _t0_us(header: Header) -> int:
    """faery writes this line to move the stamps onto a 64-bit clock."""
    return int(header.find(r"^t0 (\d{1,18})$") or 0)


def _open_raw(path: Path, header: Header, meter: Meter) -> Source:
    version = header.find(r"^(?:evt |format EVT)([\d.]+)")
    if version is None:
        raise damaged("a Prophesee RAW file", "its header names no event encoding")
    size = _size(header)
    if version in ("2", "2.0"):
        packets = partial(_evt2, path, header, meter)
        return Source("Prophesee RAW (EVT 2)", size, packets, wrap_us=_EVT2_WRAP_US)
    if version in ("3", "3.0"):
        return Source("Prophesee RAW (EVT 3)", size, partial(_evt3, path, header, meter))
    raise InputError(f"the EVT {version} encoding is not supported; record as EVT 2.0 or 3.0, or export to DAT or CSV")


def _evt2(path: Path, header: Header, meter: Meter) -> Iterator[Events]:
    t0_us, high_us = _t0_us(header), 0
    for words in read_records(path, header.size_bytes, "<u4", MAX_PACKET_EVENTS, meter):
        events = np.empty(len(words), EVENT_DTYPE)
        count, high_us = decode_evt2(words, t0_us, high_us, events)
        yield events[:count]


def _evt3(path: Path, header: Header, meter: Meter) -> Iterator[Events]:
    from midge.sources.formats import evt3  # loads Numba

    blocks = read_records(path, header.size_bytes, "<u2", _EVT3_BLOCK_WORDS, meter)
    return evt3.decode(blocks, _t0_us(header))


def _open_dat(path: Path, header: Header, meter: Meter) -> Source:
    bits = _DAT_ADDRESS_BITS.get(header.find(r"^Version (\d+)") or "2")
    if not header.text or bits is None:
        raise damaged("a Prophesee DAT file")
    with path.open("rb") as file:
        file.seek(header.size_bytes)
        if file.read(2) not in _DAT_PIXEL_EVENTS:
            raise InputError("holds no pixel events; give the recording's _cd.dat or _td.dat file")
    packets = partial(_dat, path, header, *bits, meter)
    return Source("Prophesee DAT", _size(header), packets, wrap_us=1 << 32)


def _dat(path: Path, header: Header, x_bits: int, y_bits: int, meter: Meter) -> Iterator[Events]:
    t0_us = np.int64(_t0_us(header))
    for records in read_records(path, header.size_bytes + 2, _DAT_RECORD, MAX_PACKET_EVENTS // 4, meter):
        address = records["address"].copy()
        x, y = address & (1 << x_bits) - 1, address >> x_bits & (1 << y_bits) - 1
        yield from_columns(records["t"] + t0_us, x, y, address & 15 << x_bits + y_bits)
