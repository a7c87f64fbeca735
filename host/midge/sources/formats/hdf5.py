"""HDF5 in the DSEC layout: events/t, x, y and p, with t in µs after t_offset."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from midge import extras
from midge.errors import InputError
from midge.events import Events
from midge.sources.base import MAX_PACKET_EVENTS, Hints, Meter, Source, damaged_on
from midge.sources.formats.columns import Timescale, match_names, roles_by_name

OPTIONS = ("time_unit",)  # of `midge.read`, that this format uses
_EXPECTED = "midge reads the DSEC layout: events/t, events/x, events/y and events/p, 1-D numbers of one length"
_SAMPLE_ROWS = 1000
_MAX_CHUNK_BYTES = (1 << 32) - 1  # HDF5's own limit


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    h5py = extras.require("h5py", "hdf5", "an HDF5 file")
    extras.require("hdf5plugin", "hdf5", "an HDF5 file")  # registers Blosc
    with (
        damaged_on("an HDF5 file", OSError, KeyError, RuntimeError, TypeError, ValueError, quoted=True),
        # Each column keeps its latest chunk, whatever its size, so that none is unpacked twice.
        h5py.File(path, "r", rdcc_nslots=1, rdcc_nbytes=_MAX_CHUNK_BYTES) as file,
    ):
        yield file


def open_file(path: Path, hints: Hints) -> Source:
    with _opened(path) as file:
        if "CD/events" in file:
            raise InputError(
                "is Prophesee's kind of HDF5, which needs their codec; give the RAW file, or export to DAT"
            )
        group = file.get("events", file)
        names = list(group) if hasattr(group, "keys") else []
        if len(match_names(names)) < 4:
            raise InputError(f"holds {', '.join(names or file) or 'nothing'}; {_EXPECTED}")
        roles = roles_by_name(names)
        columns = [group[names[position]] for position in roles.positions]
        shapes = {getattr(column, "shape", ()) for column in columns}
        if [len(shape) for shape in shapes] != [1] or any(column.dtype.kind not in "biuf" for column in columns):
            raise InputError(f"its events have the shapes {sorted(shapes)}; {_EXPECTED}")
        t, unit = columns[0], hints.time_unit or roles.time_unit
        timescale = Timescale(unit, t[:_SAMPLE_ROWS] if t.dtype.kind == "f" else t[:1])
        offset_us = int(file["t_offset"][()].item()) if "t_offset" in file else 0
        stated = {**file.attrs, **group.attrs}
        size = (int(stated["width"]), int(stated["height"])) if {"width", "height"} <= set(stated) else None
        packets = partial(_packets, path, [column.name for column in columns], timescale, offset_us, hints.meter)
        wraps = t.dtype.kind in "iu" and t.dtype.itemsize == 4 and not unit
    return Source("HDF5", size, packets, wrap_us=1 << 32 if wraps else None)


def _packets(path: Path, names: Sequence[str], timescale: Timescale, offset_us: int, meter: Meter) -> Iterator[Events]:
    with _opened(path) as file:
        columns = [file[name] for name in names]
        for start in range(0, len(columns[0]), MAX_PACKET_EVENTS):
            meter.share_read = (start + MAX_PACKET_EVENTS) / len(columns[0])
            t, x, y, polarity = (column[start : start + MAX_PACKET_EVENTS] for column in columns)
            yield timescale.events(t, x, y, polarity, offset_us=offset_us)
