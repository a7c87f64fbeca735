"""Tables of numbers in text, as people save them: where the rows start, their separator, header and unit of time."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
from numpy.typing import NDArray

from midge.errors import InputError

BOOLEANS = {"true": "1", "false": "0"}
TIME_UNITS_NS = {"s": 10**9, "ms": 10**6, "us": 1000, "ns": 1}
_UNITS = (
    "(?P<s>s|secs?|seconds?)|(?P<ms>ms|msecs?|milliseconds?)|"
    "(?P<us>[uµμ]s|usecs?|microseconds?)|(?P<ns>ns|nsecs?|nanoseconds?)"
)
# Matched against a name's `words`. "ts" and "times" are plurals; "t_s" is in seconds.
TIME_NAME = f"ts|times|(?:time ?)?stamps|(?:t|ts|times?|(?:time ?)?stamps?)(?: in)? ?(?:{_UNITS})?"

_BLOCK_CHARACTERS = 1 << 18
_HEAD_LINES = 1000  # these decide the layout
_ROW_NUMBERS = 4  # at least: a time and three values
# In the order tried: a decimal comma must not pass for a separator. None is any run of spaces.
_SEPARATORS = (";", "\t", ",", "|", None)
_COMMENT_MARKS = ("#", "%", "//")
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?", re.ASCII)
_MISSING = re.compile(r"[-+]?(nan|inf)|n/?a|null|none|error", re.IGNORECASE)
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")  # a bad value, not a comment
_GROUPED = re.compile(r"0|[1-9]\d{0,2}([.,]\d{3})*")
_GROUPING_SPACE = re.compile(r"(?<=\d)[\xa0\u202f](?=\d{3})")  # unlike a point or a comma, it can mean nothing else
_NOT_UTF_8 = "is not UTF-8 text; save it as UTF-8"


class Kind(NamedTuple):
    """What a table is expected to hold."""

    row: str  # for messages, such as "a time and three rates"
    example: str  # of a header
    count_known: Callable[[Sequence[str]], int]  # among a line's fields; two or more make it a header


class Row(NamedTuple):
    line_number: int
    line: str
    numbers: list[str]  # as NumPy spells them, and not yet floats, which would round a long time

    def error(self, trouble: str) -> str:
        return f"line {self.line_number} ({self.line.rstrip()[:60]!r}) {trouble}"


class _Header(NamedTuple):
    line_index: int
    names: list[str]
    separator: str | None


class UnfinishedRowError(InputError):
    """The last line starts like a row, and has no line break."""


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            yield file
    except csv.Error as error:
        raise InputError(f"is not a table of text ({error}); check that the suffix is right") from None


def read_block(file: TextIO) -> str:
    """The next lines, in bounded memory."""
    return file.read(_BLOCK_CHARACTERS) + file.readline(_BLOCK_CHARACTERS)


class Table:
    """The layout that a file's first block shows. A header alone is a table with no rows."""

    def __init__(self, block: str, kind: Kind) -> None:
        lines, self._kind = block.split("\n", _HEAD_LINES)[:_HEAD_LINES], kind
        if any("\0" in line for line in lines):
            raise InputError(f"{_NOT_UTF_8}, or give it the suffix of its real format")
        first, self.separator = self._first_row(lines)
        rows = [fields for line in lines[first:] if (fields := _split(line, self.separator))]
        self.width = len(rows[0]) if rows else 0
        separators = [self.separator] if rows else _SEPARATORS
        header, self.names, header_separator = self._header(lines[:first], separators, self.width)
        if not rows and not self.names:
            raise InputError(f"has no rows of {kind.row}; give text with the columns {kind.example}")
        if not rows:
            self.separator, self.width = header_separator, len(self.names)
        self.first_rows = [row for row in rows if len(row) == self.width]  # `rows` reports the others by line

        # A faulty first row must be reported, not skipped as a title.
        above = [_split(line, self.separator) for line in lines[:first]]
        faulty = (at for at, row in enumerate(above) if _is_nearly_a_row(row) or (at > header and self._fits(row)))
        self.titles = lines[: next(faulty, first)]  # every line above the rows
        below_header = above[header + 1 : len(self.titles)]
        self._units = next((fields for fields in below_header if len(fields) == len(self.names)), [])

    def _fits(self, fields: Sequence[str]) -> bool:
        """As wide as a row, and starts like one. Two values alone are a size, which a spreadsheet has padded."""
        return len(fields) == self.width and filled_width(fields) != 2 and _as_number(fields[0]) is not None

    def _first_row(self, lines: Sequence[str]) -> tuple[int, str | None]:
        for index, line in enumerate(lines):
            for separator in _SEPARATORS:
                fields = _split(line, separator)
                if (
                    (numbers := _count_numbers(fields)) >= _ROW_NUMBERS
                    and (
                        separator
                        or numbers > len(fields) / 2  # or it may be a sentence
                        or len(self._header(lines[index - 1 : index], [None], len(fields)).names) == len(fields)
                    )
                ):
                    return index, separator
        for number, line in enumerate(lines, 1):
            if any(_is_nearly_a_row(_split(line, separator)) for separator in _SEPARATORS):
                raise InputError(Row(number, line, []).error(f"is not {self._kind.row} in plain numbers; correct it"))
        return len(lines), None

    def _header(self, lines: Sequence[str], separators: Sequence[str | None], width: int) -> _Header:
        """The last line that has the most known names. It may be a comment."""
        best, most = _Header(len(lines), [], None), 2
        for index, line in enumerate(lines):
            line, is_comment = re.subn(r"^[\s#%/]*[#%/] *((columns|fields|format):)?", "", line, flags=re.IGNORECASE)
            for separator in (*separators, ",", None):
                names = _split(re.sub(r"(?<! ) +(?=[(\[])", "", line), separator)  # "t [s]" is one name
                if is_comment and separator not in separators and len(names) > width:
                    continue  # a sentence
                known = self._kind.count_known(names)
                if known >= most and (separator or len(names) <= 2 * known or len(names) == width):
                    best, most = _Header(index, names, separator), known
                    break
        return best

    def unit_below(self, position: int) -> str:
        """What a line of units under the header says of a column."""
        return self._units[position] if position < len(self._units) else ""

    def stated_time_unit(self, position: int) -> str | None:
        name, unit = self.names[position] if position < len(self.names) else "", self.unit_below(position)
        if "\ufffd" in name + unit:  # "µs" in another encoding would pass for seconds
            raise InputError(_NOT_UTF_8)
        return time_unit_in(name) or time_unit_in(f"t {unit}")

    def sample(self, positions: Sequence[int]) -> NDArray[np.float64]:
        """Those of the first rows that have numbers in these columns."""
        numbers = ([_as_number(row[position]) for position in positions] for row in self.first_rows)
        return np.array([row for row in numbers if None not in row], np.float64).reshape(-1, len(positions))

    def refuse_thousands(self, position: int, advice: str = "") -> None:
        times = [row[position] for row in self.first_rows]
        marked = [time for time in times if not time.isdigit()]
        if marked and all(map(_GROUPED.fullmatch, times)):
            raise InputError(
                f"the time {marked[0]!r} is ambiguous; {advice}if it has thousands separators, save it without them"
            )

    def rows(
        self, lines: Iterable[str], first_number: int, positions: Sequence[int], *, allow_longer: bool = False
    ) -> Iterator[Row]:
        """The numbers in these columns, of lines below the titles. Each line keeps its line break."""
        for line_number, line in enumerate(lines, first_number):
            if not (fields := _split(line, self.separator)):
                continue
            cells = [fields[position] if position < len(fields) else "" for position in positions]
            row = Row(line_number, line, [number for cell in cells if (number := _as_number(cell))])
            if len(row.numbers) < len(cells):
                cell = next(cell for cell in cells if not _as_number(cell))
                cause = f"{cell[:20]!r} is not a number" if cell and cell != "error" else "a value is missing"
            elif not allow_longer and any(fields[self.width :]):
                cause = "it has more columns than the first row"
            else:
                yield row
                continue
            error = UnfinishedRowError if _as_number(fields[0]) and not line.endswith("\n") else InputError
            raise error(row.error(f"is not {self._kind.row}: {cause}; correct it, or put # in front of it"))


def words(name: str) -> str:
    """A column's name in lower case, with one space for any punctuation."""
    return " ".join(re.findall(r"[^\W_]+", name.lower().replace("°", " deg ")))


def time_unit_in(name: str) -> str | None:
    match = re.fullmatch(TIME_NAME, words(name))
    return match.lastgroup if match else None


def usual_time_unit(first_times: NDArray[Any]) -> str:
    """Where none is stated."""
    return "us" if is_whole(first_times) else "s"


def is_whole(column: NDArray[Any]) -> bool:
    return column.dtype.kind != "f" or bool((column == np.floor(column)).all())


def filled_width(fields: Sequence[str]) -> int:
    """Without the empty fields that a trailing separator leaves."""
    return max((index + 1 for index, field in enumerate(fields) if field), default=0)


def _split(line: str, separator: str | None) -> list[str]:
    """A line's fields, or none for a comment or an empty row."""
    line = _SPREADSHEET_ERROR.sub("error", line).partition("#")[0]
    if line.lstrip(' \t"').startswith(_COMMENT_MARKS):
        return []
    if separator is None:
        fields = line.replace('"', " ").split()
    elif '"' in line:
        fields = [field.strip() for field in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    else:  # the same, but faster
        fields = [field.strip() for field in line.split(separator)]
    return fields if any(fields) else []


def _as_number(field: str) -> str | None:
    """The field as NumPy spells a number, if it is one."""
    field = field.lower().replace(",", ".")
    if not field.isascii():
        field = _GROUPING_SPACE.sub("", field.replace("−", "-"))
    return field if _NUMBER.fullmatch(field) else BOOLEANS.get(field)


def _count_numbers(fields: Sequence[str]) -> int:
    return sum(_as_number(field) is not None for field in fields)


def _is_nearly_a_row(fields: Sequence[str]) -> bool:
    numbers = _count_numbers(fields)
    values = numbers + sum(_MISSING.fullmatch(field) is not None for field in fields)
    return numbers > 0 and values >= max(_ROW_NUMBERS, len(fields)) - 1
