"""Prophesee's RAW, in the EVT 2.0 and 3.0 encodings."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from midge.errors import InputError
from midge.events import EVENT_DTYPE, MAX_SENSOR_SIDE_PX, Events
from midge.sources.base import CutShortError, Hints, Meter, Source, damaged
from midge.sources.binary import Header, read_header, read_records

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
        return Source("Prophesee RAW (EVT 2)", size, packets, wrap_us=_EVT2_WRAP_US, checks_bounds=True)
    if version in ("3", "3.0"):
        return Source("Prophesee RAW (EVT 3)", size, partial(_evt3, path, header, hints.meter))
    raise InputError(f"the EVT {version} encoding is not supported; record as EVT 2.0 or 3.0, or export to DAT or CSV")


def _evt2(path: Path, header: Header, meter: Meter) -> Iterator[Events]:
    from faery.extension import evt

    t0_us, words, meter.share_read = header.prophesee_t0_us(), path.stat().st_size / 4, 0.0
    try:
        with evt.Decoder(path, (MAX_SENSOR_SIDE_PX, MAX_SENSOR_SIDE_PX), None) as decoder:
            for events in (packet["events"].view(EVENT_DTYPE) for packet in decoder if "events" in packet):
                # faery takes every step back for a wrap, and adds 4.8 hours. The Clock tells the two apart.
                if len(events) and events["t"][-1] - t0_us >= _EVT2_WRAP_US:
                    events["t"] = (events["t"] - t0_us) % _EVT2_WRAP_US + t0_us
                meter.share_read += len(events) / words  # faery tells no position; most words are events
                yield events
    except RuntimeError as error:
        raise damaged("a Prophesee RAW file", error) from None
    if (path.stat().st_size - header.size_bytes) % 4:
        raise CutShortError


def _evt3(path: Path, header: Header, meter: Meter) -> Iterator[Events]:
    from midge.sources import evt3  # loads Numba

    blocks = read_records(path, header.size_bytes, "<u2", _EVT3_BLOCK_WORDS, meter)
    return evt3.decode(blocks, header.prophesee_t0_us())
