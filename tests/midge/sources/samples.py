"""Small files for the tests, encoded from the formats' descriptions."""

import struct

import cramjam
import h5py
import hdf5plugin
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from midge.events import from_columns
from midge.sinks import open_events


def random_events(count=200, width=240, height=180, start_us=3000, seed=0):
    """The last event is in the far corner, so the size can be inferred."""
    rng = np.random.default_rng(seed)
    x, y = rng.integers(0, width, count), rng.integers(0, height, count)
    x[-1], y[-1] = width - 1, height - 1
    return from_columns(start_us + rng.integers(0, 40, count).cumsum(), x, y, rng.integers(0, 2, count))


def with_times(t_us):
    events = random_events(len(t_us), 128, 128)
    events["t"] = t_us
    return events


def as_matrix(events):
    return structured_to_unstructured(events, np.int64)


def _records(header, first, second, code):
    return header + (np.column_stack([first, second]) % 2**32).astype(code).tobytes()


def dvs128(events):
    t, x, y, p = as_matrix(events).T
    return _records(b"#!AER-DAT2.0\r\n", (127 - y) << 8 | (127 - x) << 1 | 1 - p, t, ">u4")


def davis(events, chip=b"# AEChip: eu.seebetter.ini.chips.davis.Davis346red\r\n"):
    t, x, y, p = as_matrix(events).T
    return _records(b"#!AER-DAT2.0\r\n" + chip, (259 - y) << 22 | (345 - x) << 12 | p << 11, t, ">u4")


def dat(events):
    t, x, y, p = as_matrix(events).T
    header = b"% Data file containing CD events\n% Version 2\n% Width 640\n% Height 480\n\x0c\x08"
    return _records(header, t, p << 28 | y << 14 | x, "<u4")


def evt2(events):
    t, x, y, p = as_matrix(events).T
    return _records(b"% evt 2.0\n% end\n", 8 << 28 | t >> 6 & 2**28 - 1, p << 28 | (t & 63) << 22 | x << 11 | y, "<u4")


EVT3_HEADER = b"% format EVT3;height=720;width=1280\n% end\n"


def evt3(events):
    t, x, y, p = as_matrix(events).T
    words = np.column_stack([0x8000 | t >> 12 & 0xFFF, 0x6000 | t & 0xFFF, y, 0x2000 | p << 11 | x])
    return EVT3_HEADER + words.astype("<u2").tobytes()


def event_stream(events, width=240, height=180):
    data, previous = b"Event Stream\x02\x00\x00\x01" + struct.pack("<HH", width, height), 0
    for t, x, y, p in events.tolist():
        overflows, rest = divmod(t - previous, 127)
        data += b"\xff" * overflows + struct.pack("<BHH", rest << 1 | p, x, height - 1 - y)
        previous = t
    return data


def aedat4(events, scratch):
    """One packet an event, in a file that was never closed. No library writes times that step back."""
    with open_events(scratch, 128, 128):
        pass
    data = scratch.read_bytes()
    end = 18 + struct.unpack_from("<I", data, 14)[0]
    data = data[:end].replace(struct.pack("<q", end), struct.pack("<q", -1))
    table = struct.pack("<II4s2xHHHiII", 44, 16, b"EVTS", 6, 8, 4, 6, 4, 1)
    for event in events:
        packet = bytes(cramjam.lz4.compress(table + event.tobytes() + bytes(3)))
        data += struct.pack("<iI", 0, len(packet)) + packet
    return data


def dsec(events, path):
    with h5py.File(path, "w") as file:
        file["t_offset"] = offset_us = events["t"][0] - 17
        columns = {"t": (events["t"] - offset_us).astype("u4"), **{name: events[name] for name in "xyp"}}
        for name, column in columns.items():
            file.create_dataset(f"events/{name}", data=column, **hdf5plugin.Blosc("zstd", 1))
    return path
