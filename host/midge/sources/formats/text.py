"""Events as lines of text. A block goes to a strict fast parser, else to NumPy, else is tidied line by line."""

import io
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from midge._packets import parse_rows
from midge.errors import InputError
from midge.events import Events
from midge.sources.base import CutShortError, Hints, Meter, Source
from midge.sources.formats.columns import Roles, Timescale, match_names, roles_by_hint, roles_by_name, roles_by_value
from midge.tables import BOOLEANS, Kind, Table, UnfinishedRowError, filled_width, open_text, read_block

OPTIONS = ("columns", "time_unit")  # of `midge.read`, that this format uses
_EVENTS = Kind("a time, x, y and a polarity", "t,x,y,p", lambda names: len(match_names(names)))
_INTEGER = re.compile(r"[-+]?\d+|[a-zA-Z]+")
_SIZE_LINE = re.compile(r'"?(\d{1,9})[\s,;x"]+(\d{1,9})[\s,;"]*')


class _Layout(NamedTuple):
    table: Table
    positions: Sequence[int]  # of t, x, y and p
    timescale: Timescale


def open_file(path: Path, hints: Hints) -> Source:
    with open_text(path) as file:
        table = Table(read_block(file), _EVENTS)
    positions, unit = _roles(table, hints.columns)
    unit = hints.time_unit or unit or table.stated_time_unit(positions[0])
    if not hints.time_unit and unit not in ("s", "ms"):
        table.refuse_thousands(positions[0], "if it is a fraction, give its unit, such as --time-unit s, and ")
    layout = _Layout(table, positions, Timescale(unit, table.sample(positions[:1])[:, 0]))
    sizes = ((int(match[1]), int(match[2])) for line in table.titles if (match := _SIZE_LINE.fullmatch(line.strip())))
    return Source("text", next(sizes, None), partial(_packets, path, layout, hints.meter))


def _roles(table: Table, columns: Sequence[str] | None) -> Roles:
    """With a unit only if `columns` gives one."""
    names, rows, place = table.names, table.first_rows, f"line {len(table.titles) + 1}"
    if filled_width(names) > table.width:
        raise InputError(f"its header names {len(names)} columns, but {place} has {table.width}; correct it")
    filled = filled_width(rows[0] if rows else names)
    if columns:
        return roles_by_hint(columns, max(filled, 4))
    if names:
        if filled > len(names):
            raise InputError(f"{place} has more columns than the header; name them with --columns")
        return Roles(roles_by_name(names).positions)
    used = [index for index in range(table.width) if any(row[index] for row in rows)]
    return Roles(tuple(used[at] for at in roles_by_value(table.sample(used), usual=["txyp", "xypt"]).positions))


def _packets(path: Path, layout: _Layout, meter: Meter) -> Iterator[Events]:
    dtype, respellings, separator = _row_dtype(layout), _respellings(layout), layout.table.separator
    lines_read, file_bytes = len(layout.table.titles), path.stat().st_size
    with open_text(path) as file:
        for _ in islice(file, lines_read):
            pass
        while block := read_block(file):
            meter.share_read = file.buffer.tell() / file_bytes
            respelled = block
            for old, new in respellings.items():
                respelled = respelled.replace(old, new)
            if (events := _plain_rows(respelled, dtype, layout)) is not None:
                yield events
                lines_read += len(events)
                continue
            lines = respelled.split("\n")
            try:
                if respelled.isspace():
                    raise ValueError  # or NumPy warns
                rows = np.loadtxt(lines, dtype, delimiter=separator, comments=None, quotechar='"', ndmin=1)
                events = layout.timescale.events(*(rows[f"f{position}"] for position in layout.positions))
            except ValueError:
                yield from _tidied(block, lines_read + 1, layout)
            else:
                yield events
            lines_read += len(lines) - 1


def _plain_rows(block: str, dtype: np.dtype[np.void], layout: _Layout) -> Events | None:
    """The commonest kind of block, several times faster than NumPy reads it."""
    decimal = [dtype[position] != np.int64 for position in range(layout.table.width)]
    rows = np.empty((len(block) // (2 * layout.table.width), layout.table.width), np.int64)
    if (count := parse_rows(block.encode(), ord(layout.table.separator or " "), bytes(decimal), rows)) < 0:
        return None
    return layout.timescale.events(*(rows[:count, index].view(dtype[index]) for index in layout.positions))


def _row_dtype(layout: _Layout) -> np.dtype[np.void]:
    """Integers where the first rows have them: they parse twice as fast, and keep all 19 digits."""
    kinds = ["U1"] * layout.table.width
    for position in layout.positions:
        kinds[position] = "i8" if all(_INTEGER.fullmatch(row[position]) for row in layout.table.first_rows) else "f8"
    return np.dtype([(f"f{position}", kind) for position, kind in enumerate(kinds)])


def _respellings(layout: _Layout) -> dict[str, str]:
    """What to replace so that NumPy takes rows like the first ones."""
    fields = {row[position] for row in layout.table.first_rows for position in layout.positions}
    respellings = {field: BOOLEANS[field.lower()] for field in fields if field.lower() in BOOLEANS}
    if layout.table.separator != "," and any("," in field for field in fields):
        respellings[","] = "."
    return respellings


def _tidied(block: str, first_number: int, layout: _Layout) -> Iterator[Events]:
    rows, cut_short = [], False
    try:
        for row in layout.table.rows(io.StringIO(block), first_number, layout.positions):
            rows.append(row.numbers)
    except UnfinishedRowError:
        cut_short = True
    if rows:
        times, *others = zip(*rows, strict=True)
        exact = all(len(time) < 20 and time.isdigit() and int(time) < 1 << 63 for time in times)
        yield layout.timescale.events(np.array(times, np.int64 if exact else np.float64), *np.array(others, np.float64))
    if cut_short:
        raise CutShortError
