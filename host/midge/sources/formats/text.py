"""Events as lines of text. A block goes to a strict fast parser, else to NumPy, else is tidied line by line."""

import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np

from midge._packets import parse_rows
from midge.errors import InputError
from midge.events import Events
from midge.sources.base import CutShortError, Hints, Meter, Source, damaged
from midge.sources.formats.text_layout import BOOLEANS, Layout, as_number, find_layout, split

_SAMPLE_LINES = 1000
_BLOCK_CHARACTERS = 1 << 18
_INTEGER = re.compile(r"[-+]?\d+|[a-zA-Z]+")


@contextmanager
def _open(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            yield file
    except csv.Error as error:
        raise damaged("a text file of events", error) from None


def open_file(path: Path, hints: Hints) -> Source:
    with _open(path) as file:
        layout = find_layout(file.read(_BLOCK_CHARACTERS).split("\n")[:_SAMPLE_LINES], hints)
    return Source("text", layout.size, partial(_packets, path, layout, hints.meter))


def _packets(path: Path, layout: Layout, meter: Meter) -> Iterator[Events]:
    dtype, respellings = _row_dtype(layout), _respellings(layout)
    lines_read, file_bytes = layout.skipped_lines, path.stat().st_size
    with _open(path) as file:
        for _ in islice(file, lines_read):
            pass
        while block := file.read(_BLOCK_CHARACTERS) + file.readline(_BLOCK_CHARACTERS):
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
                rows = np.loadtxt(lines, dtype, delimiter=layout.separator, comments=None, quotechar='"', ndmin=1)
                events = layout.timescale.events(*(rows[f"f{position}"] for position in layout.roles.positions))
            except ValueError:
                yield from _tidied(block.split("\n"), lines_read + 1, layout)
            else:
                yield events
            lines_read += len(lines) - 1


def _plain_rows(block: str, dtype: np.dtype[np.void], layout: Layout) -> Events | None:
    """The commonest kind of block, several times faster than NumPy reads it."""
    decimal = [dtype[position] != np.int64 for position in range(layout.field_count)]
    rows = np.empty((len(block) // (2 * layout.field_count), layout.field_count), np.int64)
    if (count := parse_rows(block.encode(), ord(layout.separator or " "), bytes(decimal), rows)) < 0:
        return None
    return layout.timescale.events(*(rows[:count, index].view(dtype[index]) for index in layout.roles.positions))


def _row_dtype(layout: Layout) -> np.dtype[np.void]:
    """Integers where the first rows have them: they parse twice as fast, and keep all 19 digits."""
    kinds = ["U1"] * layout.field_count
    for position in layout.roles.positions:
        kinds[position] = "i8" if all(_INTEGER.fullmatch(row[position]) for row in layout.first_rows) else "f8"
    return np.dtype([(f"f{position}", kind) for position, kind in enumerate(kinds)])


def _respellings(layout: Layout) -> dict[str, str]:
    """What to replace so that NumPy takes rows like the first ones."""
    fields = {row[position] for row in layout.first_rows for position in layout.roles.positions}
    respellings = {field: BOOLEANS[field.lower()] for field in fields if field.lower() in BOOLEANS}
    if layout.separator != "," and any("," in field for field in fields):
        respellings[","] = "."
    return respellings


def _tidied(lines: list[str], first_number: int, layout: Layout) -> Iterator[Events]:
    rows = []
    cut_short = False
    for index, line in enumerate(lines):
        if not (fields := split(line, layout.separator)):
            continue
        fields += [""] * (layout.field_count - len(fields))
        row = [number for position in layout.roles.positions if (number := as_number(fields[position]))]
        if len(row) == 4 and not any(fields[layout.field_count :]):
            rows.append(row)
        elif index == len(lines) - 1 and as_number(fields[0]):  # no line break follows it
            cut_short = True
        else:
            raise InputError(
                f"line {first_number + index} ({line[:60]!r}) is not an event like those before it; "
                "correct it, or put # in front of it"
            )
    if rows:
        times, *others = zip(*rows, strict=True)
        exact = all(len(time) < 20 and time.isdigit() and int(time) < 1 << 63 for time in times)
        yield layout.timescale.events(np.array(times, np.int64 if exact else np.float64), *np.array(others, np.float64))
    if cut_short:
        raise CutShortError
