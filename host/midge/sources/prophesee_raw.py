"""Prophesee's RAW, in the EVT 2.0 and 3.0 encodings. faery decodes; its handling of steps back is undone here."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from faery.extension import evt
from numpy.typing import NDArray

from midge.errors import InputError
from midge.events import EVENT_DTYPE, MAX_SENSOR_SIDE_PX, Events
from midge.sources.base import CutShortError, Hints, Source, damaged
from midge.sources.binary import Header, read_header, read_records

_EVT2_WRAP_US = 1 << 34
_FAERY_BLOCK_WORDS = 1 << 15  # faery gives one packet for each 64 kB of the file
# EVT 3.0 words: four bits of kind, then twelve of value.
_ADDRESS_X, _VECTOR_12, _VECTOR_8, _TIME_LOW, _TIME_HIGH = 2, 4, 5, 6, 8
_VALUES = 1 << 12


def open_file(path: Path, hints: Hints) -> Source:
    header = read_header(path, b"%")
    version = header.find(r"^(?:evt |format EVT)([\d.]+)")
    if version is None:
        raise damaged("a Prophesee RAW file", "its header names no event encoding")
    size = header.prophesee_size()
    if version in ("2", "2.0"):
        packets = partial(_evt2, path, header)
        return Source("Prophesee RAW (EVT 2)", size, packets, wrap_us=_EVT2_WRAP_US, checks_bounds=True)
    if version in ("3", "3.0"):
        return Source("Prophesee RAW (EVT 3)", size, partial(_evt3, path, header), checks_bounds=True)
    raise InputError(f"the EVT {version} encoding is not supported; record as EVT 2.0 or 3.0, or export to DAT or CSV")


def _decoded(path: Path) -> Iterator[Events]:
    try:
        with evt.Decoder(path, (MAX_SENSOR_SIDE_PX, MAX_SENSOR_SIDE_PX), None) as decoder:
            for packet in decoder:
                yield packet["events"].view(EVENT_DTYPE) if "events" in packet else np.empty(0, EVENT_DTYPE)
    except RuntimeError as error:
        raise damaged("a Prophesee RAW file", error) from None


def _evt2(path: Path, header: Header) -> Iterator[Events]:
    t0_us = header.prophesee_t0_us()
    for events in _decoded(path):
        # faery takes every step back for a wrap, and adds 4.8 hours. The Clock tells the two apart.
        if len(events) and events["t"][-1] - t0_us >= _EVT2_WRAP_US:
            events["t"] = (events["t"] - t0_us) % _EVT2_WRAP_US + t0_us
        yield events
    if (path.stat().st_size - header.size_bytes) % 4:
        raise CutShortError


def _evt3(path: Path, header: Header) -> Iterator[Events]:
    """faery stops time at a step back, or at a wrap with a word missing. From there on, times are worked out here."""
    t0_us = header.prophesee_t0_us()
    stamp = high = 0  # the latest time and its upper part, both unwrapped
    faery_keeps_time = True
    blocks = read_records(path, header.size_bytes, "<u2", _FAERY_BLOCK_WORDS)
    for words, events in zip(blocks, _decoded(path), strict=False):
        at_high = np.flatnonzero(words & 0xF000 == _TIME_HIGH << 12)
        values = np.concatenate(([high % _VALUES], words[at_high] & _VALUES - 1))
        steps = values[1:] - values[:-1]
        if len(steps) and not 0 <= steps.min() <= steps.max() < _VALUES - 2:
            faery_keeps_time &= bool(np.all(((steps >= 0) & (steps < _VALUES - 2)) | (steps == 1 - _VALUES)))
            steps[steps < -_VALUES // 2] += _VALUES
        if not faery_keeps_time:
            stamps, stamp = _evt3_stamps(words, at_high, steps, stamp)
            if len(stamps) != len(events):
                raise damaged("a Prophesee RAW file", "events lie outside the sensor")
            events["t"] = stamps + t0_us
        high += int(steps.sum())
        if faery_keeps_time:
            stamp = max(high * _VALUES, int(events["t"][-1]) - t0_us if len(events) else stamp)
        yield events


def _evt3_stamps(
    words: NDArray[np.uint16], at_high: NDArray[np.intp], high_steps: NDArray[np.int64], stamp: int
) -> tuple[NDArray[np.int64], int]:
    """The time of each event in a block that starts at `stamp`, and the time at its end."""
    kinds, values = words >> 12, words & _VALUES - 1
    steps = np.zeros(len(words), np.int64)
    steps[at_high] = high_steps
    sets_low = (kinds == _TIME_LOW) | (steps != 0)  # a new upper part clears the lower
    lows = np.concatenate(([stamp % _VALUES], np.where(kinds == _TIME_LOW, values, 0)[sets_low]))
    stamps = (stamp // _VALUES + steps.cumsum()) * _VALUES + lows[sets_low.cumsum()]
    pixels = np.select([kinds == _ADDRESS_X, kinds == _VECTOR_12, kinds == _VECTOR_8], [1, values, values & 255])
    return np.repeat(stamps, np.bitwise_count(pixels)), int(stamps[-1]) if len(stamps) else stamp
