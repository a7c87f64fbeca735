"""Works out a text file's layout from its first lines: where the rows start, their separator and their columns."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from midge.errors import InputError
from midge.sources.base import Hints, Size
from midge.sources.formats.columns import Roles, Timescale, match_names, roles_by_hint, roles_by_name, roles_by_value

# In the order tried: a decimal comma must not pass for a separator. None is any run of spaces.
SEPARATORS = (";", "\t", ",", "|", None)
_COMMENT_MARKS = ("#", "%", "//")
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?", re.ASCII)
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")  # a bad value, not a comment
_GROUPED = re.compile(r"0|[1-9]\d{0,2}([.,]\d{3})*")
_SIZE_LINE = re.compile(r'"?(\d{1,9})[\s,;x"]+(\d{1,9})[\s,;"]*')
BOOLEANS = {"true": "1", "false": "0"}


@dataclass(frozen=True)
class Layout:
    skipped_lines: int
    separator: str | None
    field_count: int
    roles: Roles
    timescale: Timescale
    size: Size | None
    first_rows: Sequence[Sequence[str]]  # their fields as written


def split(line: str, separator: str | None) -> list[str]:
    """A line's fields, or none for a comment or an empty row."""
    line = _SPREADSHEET_ERROR.sub("error", line).partition("#")[0]
    if line.lstrip(' \t"').startswith(_COMMENT_MARKS):
        return []
    if separator is None:
        fields = line.replace('"', " ").split()
    else:
        fields = [field.strip() for field in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    return fields if any(fields) else []


def as_number(field: str) -> str | None:
    """The field as NumPy spells a number, if it is one."""
    field = field.lower().replace(",", ".").replace("−", "-")
    return field if _NUMBER.fullmatch(field) else BOOLEANS.get(field)


def _count_numbers(fields: Sequence[str]) -> int:
    return sum(as_number(field) is not None for field in fields)


def find_layout(lines: Sequence[str], hints: Hints) -> Layout:
    if any("\0" in line for line in lines):
        raise InputError("is not UTF-8 text; save it as UTF-8, or give it the suffix of its real format")
    start, separator = _first_row(lines)
    rows = [fields for line in lines[start:] if (fields := split(line, separator))]
    names = _header(lines[:start], [separator] if rows else SEPARATORS)
    if not rows and not names:
        raise InputError("has no rows of events; each needs a time, x, y and a polarity, such as 1500,20,31,1")
    field_count = len(rows[0] if rows else names)
    rows = [row for row in rows if len(row) == field_count]  # the reader reports the others by line
    if rows and len(_trimmed(names)) > field_count:
        raise InputError(f"its header names {len(names)} columns, but line {start + 1} has {field_count}; correct it")
    if hints.columns:
        roles = roles_by_hint(hints.columns, max(len(_trimmed(rows[0] if rows else names)), 4))
    elif names:
        if rows and len(_trimmed(rows[0])) > len(names):
            raise InputError(f"line {start + 1} has more columns than the header; name them with --columns")
        roles = roles_by_name(names)
    else:
        filled = [index for index in range(field_count) if any(row[index] for row in rows)]
        roles = roles_by_value(_numbers(rows, filled), usual=["txyp", "xypt"])
        roles = Roles(tuple(filled[position] for position in roles.positions))
    if not hints.time_unit and roles.time_unit not in ("s", "ms"):
        _refuse_thousands([row[roles.positions[0]] for row in rows])
    timescale = Timescale(hints.time_unit or roles.time_unit, _numbers(rows, roles.positions[:1])[:, 0])
    sizes = [match for line in lines[:start] if (match := _SIZE_LINE.fullmatch(line.strip()))]
    size = (int(sizes[0][1]), int(sizes[0][2])) if sizes else None
    return Layout(start, separator, field_count, roles, timescale, size, rows)


def _refuse_thousands(times: Sequence[str]) -> None:
    marked = [time for time in times if not time.isdigit()]
    if marked and all(map(_GROUPED.fullmatch, times)):
        raise InputError(
            f"the time {marked[0]!r} is ambiguous; if it is a fraction, give its unit, such as --time-unit s, "
            "and if not, save the file without thousands separators"
        )


def _trimmed(fields: Sequence[str]) -> Sequence[str]:
    """Without the empty fields that a trailing separator leaves."""
    return fields[: max((index + 1 for index, field in enumerate(fields) if field), default=0)]


def _numbers(rows: Sequence[Sequence[str]], positions: Sequence[int]) -> np.typing.NDArray[np.float64]:
    numbers = ([as_number(row[position]) for position in positions] for row in rows)
    return np.array([row for row in numbers if None not in row], np.float64).reshape(-1, len(positions))


def _first_row(lines: Sequence[str]) -> tuple[int, str | None]:
    for index, line in enumerate(lines):
        for separator in SEPARATORS:
            fields = split(line, separator)
            numbers = _count_numbers(fields)
            if numbers >= 4 and (separator or numbers > len(fields) / 2):
                # A faulty first row must be reported, not skipped as a title.
                faulty = (i for i in range(index) if _is_nearly_a_row(split(lines[i], separator)))
                return next(faulty, index), separator
    faulty = (i for i, line in enumerate(lines) if any(_is_nearly_a_row(split(line, s)) for s in SEPARATORS))
    if (first := next(faulty, None)) is not None:
        raise InputError(f"line {first + 1} ({lines[first][:60]!r}) is not a time, x, y and a polarity; correct it")
    return len(lines), None


def _is_nearly_a_row(fields: Sequence[str]) -> bool:
    return _count_numbers(fields) >= max(3, len(fields) - 1)


def _header(lines: Sequence[str], separators: Sequence[str | None]) -> list[str]:
    """The line nearest to the rows that names most of t, x, y and p. It may be a comment."""
    best: list[str] = []
    for line in lines:
        line = re.sub(r"^[\s#%/]*[#%/] *((columns|fields|format):)?", "", line, flags=re.IGNORECASE)
        line = re.sub(r"(?<! ) +(?=[(\[])", "", line)  # "t [s]" is one name
        for separator in (*separators, ",", None):
            names = split(line, separator)
            found = len(match_names(names))
            if found >= max(2, len(match_names(best))) and (separator or len(names) <= 2 * found):
                best = names
                break
    return best
