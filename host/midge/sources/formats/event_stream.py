"""Event Stream (.es), through faery, which also turns the image the right way up. Its time cannot step back."""

import os
import struct
from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

import faery

from midge.events import EVENT_DTYPE, Events
from midge.sources.base import CutShortError, Hints, Meter, Source, damaged_on

_ADDRESS = struct.Struct("<HH")  # the last bytes of every event: x, and y from the bottom


def _decoding() -> AbstractContextManager[None]:
    return damaged_on("an Event Stream file of DVS or ATIS events", Exception, quoted=True)  # faery raises that class


def open_file(path: Path, hints: Hints) -> Source:
    with _decoding():
        decoder = faery.events_stream_from_file(path, file_type="es")
    packets = partial(_packets, path, decoder, hints.meter)
    return Source("Event Stream", decoder.dimensions(), packets, checks_bounds=True)


def _packets(path: Path, decoder: faery.file_decoder.Decoder, meter: Meter) -> Iterator[Events]:
    last_address, file_bytes, meter.share_read = None, path.stat().st_size, 0.0
    with _decoding():
        for events in filter(len, decoder):
            last_address = _ADDRESS.pack(events["x"][-1], decoder.dimensions()[1] - 1 - events["y"][-1])
            meter.share_read += len(events) * (1 + _ADDRESS.size) / file_bytes
            yield events.view(EVENT_DTYPE)
    if last_address and decoder.event_type == "dvs":  # faery drops half an event without a word
        with path.open("rb") as file:
            file.seek(-_ADDRESS.size, os.SEEK_END)
            if file.read() != last_address:
                raise CutShortError
