"""Prophesee's DAT: a header of % lines, a type and a size byte, then pairs of a 32-bit time and a 32-bit address.

Read here and not by faery, whose decoder holds time at its maximum, so that a clock reset would freeze the stream.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from midge.errors import InputError
from midge.events import Events, from_columns
from midge.sources.base import MAX_PACKET_EVENTS, Hints, Meter, Source, damaged
from midge.sources.formats.binary import Header, read_header, read_records

_RECORD = np.dtype([("t", "<u4"), ("address", "<u4")])
_PIXEL_EVENTS = (b"\x00\x08", b"\x0c\x08")  # Event2d and EventCd, of 8 bytes each
_ADDRESS_BITS = {"1": (9, 8), "2": (14, 14)}  # of x and y, by version; four bits of polarity follow


def open_file(path: Path, hints: Hints) -> Source:
    header = read_header(path, b"%")
    bits = _ADDRESS_BITS.get(header.find(r"^Version (\d+)") or "2")
    if not header.text or bits is None:
        raise damaged("a Prophesee DAT file")
    with path.open("rb") as file:
        file.seek(header.size_bytes)
        if file.read(2) not in _PIXEL_EVENTS:
            raise InputError("holds no pixel events; give the recording's _cd.dat or _td.dat file")
    packets = partial(_packets, path, header, *bits, hints.meter)
    return Source("Prophesee DAT", header.prophesee_size(), packets, wrap_us=1 << 32)


def _packets(path: Path, header: Header, x_bits: int, y_bits: int, meter: Meter) -> Iterator[Events]:
    t0_us = np.int64(header.prophesee_t0_us())
    for records in read_records(path, header.size_bytes + 2, _RECORD, MAX_PACKET_EVENTS // 4, meter):
        address = records["address"].copy()
        x, y = address & (1 << x_bits) - 1, address >> x_bits & (1 << y_bits) - 1
        yield from_columns(records["t"] + t0_us, x, y, address & 15 << x_bits + y_bits)
