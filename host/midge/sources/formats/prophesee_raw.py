"""Prophesee's RAW, in the EVT 2.0 and 3.0 encodings."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from midge._packets import decode_evt2
from midge.errors import InputError
from midge.events import EVENT_DTYPE, Events
from midge.sources.base import MAX_PACKET_EVENTS, Hints, Meter, Source, damaged
from midge.sources.formats.binary import Header, read_header, read_records

_EVT2_WRAP_US = 1 << 34
_EVT3_BLOCK_WORDS = 1 << 17


def open_file(path: Path, hints: Hints) -> Source:
    header = read_header(path, b"%")
    version = header.find(r"^(?:evt |format EVT)([\d.]+)")
    if version is None:
        raise damaged("a Prophesee RAW file", "its header names no event encoding")
    size = header.prophesee_size()
    if version in ("2", "2.0"):
        packets = partial(_evt2, path, header, hints.meter)
        return Source("Prophesee RAW (EVT 2)", size, packets, wrap_us=_EVT2_WRAP_US)
    if version in ("3", "3.0"):
        return Source("Prophesee RAW (EVT 3)", size, partial(_evt3, path, header, hints.meter))
    raise InputError(f"the EVT {version} encoding is not supported; record as EVT 2.0 or 3.0, or export to DAT or CSV")


def _evt2(path: Path, header: Header, meter: Meter) -> Iterator[Events]:
    t0_us, high_us = header.prophesee_t0_us(), 0
    for words in read_records(path, header.size_bytes, "<u4", MAX_PACKET_EVENTS, meter):
        events = np.empty(len(words), EVENT_DTYPE)
        count, high_us = decode_evt2(words, t0_us, high_us, events)
        yield events[:count]


def _evt3(path: Path, header: Header, meter: Meter) -> Iterator[Events]:
    from midge.sources.formats import evt3  # loads Numba

    blocks = read_records(path, header.size_bytes, "<u2", _EVT3_BLOCK_WORDS, meter)
    return evt3.decode(blocks, header.prophesee_t0_us())
