"""CSV, formatted a column at a time: each is a block of characters padded with NULs, which are then dropped."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from midge.events import EVENT_DTYPE
from midge.staging import cut_to_whole_lines

_ROWS_AT_ONCE = 1 << 14
salvage = cut_to_whole_lines


def open_writer(path: Path | None, width: int, height: int) -> AbstractContextManager[Callable[[NDArray[Any]], None]]:
    return open_table(path, EVENT_DTYPE)


@contextmanager
def open_table(path: Path | None, dtype: np.dtype[Any]) -> Iterator[Callable[[NDArray[Any]], None]]:
    names = dtype.names or ()
    sys.stdout.flush()
    # Appending, because /dev/stdout may be a file that the shell opened with >>.
    with nullcontext(sys.stdout.buffer) if path is None else path.open("ab") as file:

        def write(rows: NDArray[Any]) -> None:
            for start in range(0, len(rows), _ROWS_AT_ONCE):
                file.write(_lines([rows[name][start : start + _ROWS_AT_ONCE] for name in names]))
            file.flush()  # a program at the other end of a pipe is waiting

        file.write(",".join(names).encode() + b"\n")
        yield write


def _lines(columns: list[NDArray[Any]]) -> bytes:
    comma = np.full((1, len(columns[0])), ord(","), np.uint8)
    characters = np.concatenate([part for column in columns for part in (_characters(column), comma)])
    characters[-1] = ord("\n")
    return characters.T.tobytes().translate(None, b"\0")


def _characters(column: NDArray[Any]) -> NDArray[np.uint8]:
    """Row i holds the i-th character of every value."""
    if column.dtype.kind in "biu":
        return _digits(column)
    if column.dtype.kind == "f":
        text = np.where(np.isnan(column), b"", column.astype(np.bytes_))  # the shortest that reads back the same
    else:
        text = np.array([_quoted(value).encode() for value in column.astype(str)])
    return text.view(np.uint8).reshape(len(column), -1).T


def _digits(column: NDArray[Any]) -> NDArray[np.uint8]:
    negative = column < 0
    rest = (np.abs(column.astype(np.int64)) if negative.any() else column).astype(np.uint64)
    largest = int(rest.max())
    rest = rest.astype(np.min_scalar_type(largest))  # narrow types divide faster
    characters = np.empty((len(str(largest)) + 1, len(column)), np.uint8)
    characters[0] = negative * np.uint8(ord("-"))
    for place in range(1, len(characters)):
        tens = rest // 10
        characters[-place] = (rest - tens * 10).astype(np.uint8) + ord("0")
        if place > 1:
            characters[-place] *= rest != 0
        rest = tens
    return characters if negative.any() else characters[1:]


def _quoted(text: str) -> str:
    if text.lstrip().startswith(("=", "+", "-", "@")):  # a spreadsheet would run it as a formula
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if set(text) & set(',"\r\n') else text
