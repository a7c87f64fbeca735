"""NumPy's .npy and .npz, streamed piece by piece. Nothing is ever unpickled."""

import math
import os
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from midge.errors import InputError
from midge.events import Events
from midge.sources.base import MAX_PACKET_EVENTS, CutShortError, Hints, Meter, Size, Source, damaged_on
from midge.sources.formats.columns import Roles, Timescale, match_names, roles_by_hint, roles_by_name, roles_by_value

OPTIONS = ("columns", "time_unit")  # of `midge.read`, that this format uses
Table = Callable[[], Iterator[Sequence[NDArray[Any]]]]  # each call gives the same columns, a piece at a time
_EXPECTED = "save arrays t, x, y and p, one array with those fields, or one of N rows by 4 columns"


class _Array:
    """A .npy file, or a member of a .npz."""

    def __init__(self, opener: Callable[[], AbstractContextManager[IO[bytes]]]) -> None:
        self._opener = opener
        with opener() as file:
            read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
            self.shape, self.column_major, self.dtype = read_header(file)
            self._start_bytes = file.tell()
        self.size = math.prod(self.shape)

    def pieces(self, first: int, count: int, row_items: int = 1) -> Iterator[NDArray[Any]]:
        """`count` items from the `first` on, in whole rows."""
        with self._opener() as file:
            file.read(self._start_bytes)  # zipfile gives up its checksum at a seek
            file.seek(first * self.dtype.itemsize, os.SEEK_CUR)
            for done in range(0, count, MAX_PACKET_EVENTS * row_items):
                wanted = min(MAX_PACKET_EVENTS * row_items, count - done)
                data = file.read(wanted * self.dtype.itemsize)
                whole = len(data) // self.dtype.itemsize // row_items * row_items
                yield np.frombuffer(data, self.dtype, whole)
                if whole < wanted:
                    raise CutShortError


def _open_member(path: Path, entry: zipfile.ZipInfo) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        return archive.open(entry)  # which keeps the file open


def _parsing() -> AbstractContextManager[None]:
    errors = ValueError, EOFError, RuntimeError, SyntaxError, tokenize.TokenError, zipfile.BadZipFile, zlib.error
    return damaged_on("a NumPy file", *errors)


def open_file(path: Path, hints: Hints) -> Source:
    with _parsing():
        if path.suffix.lower() == ".npz":
            with zipfile.ZipFile(path) as archive:
                members = {each.filename[:-4]: each for each in archive.infolist() if each.filename.endswith(".npy")}
            arrays = {name: _Array(partial(_open_member, path, entry)) for name, entry in members.items()}
        else:
            arrays = {"events": _Array(lambda: path.open("rb"))}
        size = _pop_size(arrays)
        if len(match_names(list(arrays))) == 4:
            table, roles = _separate_arrays(arrays)
        elif "events" in arrays or len(arrays) == 1:
            table, roles = _single_array(arrays.get("events") or next(iter(arrays.values())), hints)
        else:
            raise InputError(f"holds {', '.join(arrays) or 'no arrays'}, and no events; {_EXPECTED}")
        first = _first_piece(table, roles.positions)
    if any(column.dtype.kind not in "biuf" or column.ndim != 1 for column in first):
        raise InputError(f"t, x, y and p must be plain numbers; {_EXPECTED}")
    timescale = Timescale(hints.time_unit or roles.time_unit, first[0])
    wraps = first[0].dtype.kind in "iu" and first[0].itemsize == 4 and not (hints.time_unit or roles.time_unit)
    rows = max(max(array.shape, default=1) for array in arrays.values())
    packets = partial(_packets, table, roles, timescale, rows, hints.meter)
    return Source(f"NumPy {path.suffix.lower()}", size, packets, wrap_us=1 << 32 if wraps else None)


def _pop_size(arrays: dict[str, _Array]) -> Size | None:
    sides = [arrays.pop(name) for name in ("width", "height") if name in arrays]
    if any(side.size != 1 or side.dtype.kind not in "iuf" for side in sides):
        raise InputError("width and height must each be one number; save it again, or leave them out")
    values = [int(piece.item()) for side in sides for piece in side.pieces(0, 1)]
    return (values[0], values[1]) if len(values) == 2 else None


def _first_piece(table: Table, positions: Sequence[int]) -> list[NDArray[Any]]:
    with suppress(CutShortError):
        for columns in table():
            return [columns[position] for position in positions]
    return [np.empty(0, np.int64)] * len(positions)


def _side_by_side(columns: Sequence[tuple[_Array, int]], rows: int) -> Iterator[Sequence[NDArray[Any]]]:
    """Columns stored one after another, each given by its array and its first item there."""
    for pieces in zip(*(array.pieces(first, rows) for array, first in columns), strict=True):
        whole = min(map(len, pieces))
        yield [piece[:whole] for piece in pieces]


def _separate_arrays(arrays: dict[str, _Array]) -> tuple[Table, Roles]:
    roles = roles_by_name(list(arrays))
    chosen = [list(arrays.values())[position] for position in roles.positions]
    rows = chosen[0].size
    if any(array.size != rows or rows not in (array.shape or (1,)) for array in chosen):
        shapes = ", ".join(str(array.shape) for array in chosen)
        raise InputError(f"t, x, y and p have the shapes {shapes}; save four 1-D arrays of one length")
    return partial(_side_by_side, [(array, 0) for array in chosen], rows), Roles((0, 1, 2, 3), roles.time_unit)


def _single_array(array: _Array, hints: Hints) -> tuple[Table, Roles]:
    if array.dtype.hasobject:
        raise InputError(f"holds pickled Python objects, which are unsafe to load; {_EXPECTED}")
    if (names := array.dtype.names) and len(array.shape) == 1:
        roles = roles_by_hint(hints.columns, len(names)) if hints.columns else roles_by_name(names)
        return lambda: ([piece[name] for name in names] for piece in array.pieces(0, array.size)), roles
    if len(array.shape) != 2 or array.dtype.kind not in "iuf" or (array.shape[1] != 4 and not hints.columns):
        raise InputError(f"holds a {array.dtype} array of shape {array.shape}, and no events; {_EXPECTED}")
    rows, width = array.shape

    def table() -> Iterator[Sequence[NDArray[Any]]]:
        if array.column_major:
            return _side_by_side([(array, column * rows) for column in range(width)], rows)
        return (list(piece.reshape(-1, width).T) for piece in array.pieces(0, array.size, width))

    if hints.columns:
        return table, roles_by_hint(hints.columns, width)
    return table, roles_by_value(np.column_stack(_first_piece(table, range(width))), usual=["txyp"])


def _packets(table: Table, roles: Roles, timescale: Timescale, rows: int, meter: Meter) -> Iterator[Events]:
    meter.share_read = 0.0
    with _parsing():
        for columns in table():
            meter.share_read += len(columns[0]) / max(rows, 1)
            yield timescale.events(*(columns[position] for position in roles.positions))
