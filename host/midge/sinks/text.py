"""Rows as lines: CSV, and JSON Lines."""

import json
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from midge.sinks import Layout, Writer

_ROWS_AT_ONCE = 1 << 14
_LONGEST_LINE_BYTES = 1 << 16


class _Lines(Writer):
    def write(self, rows: NDArray[Any]) -> None:
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            self.file.write(self._text([rows[name][start : start + _ROWS_AT_ONCE] for name in rows.dtype.names or ()]))
        self.file.flush()  # a program at the other end of a pipe is waiting

    def salvage(self, draft: Path) -> bool:
        with draft.open("r+b") as file:
            start = file.seek(max(draft.stat().st_size - _LONGEST_LINE_BYTES, 0))
            return file.truncate(start + file.read().rfind(b"\n") + 1) > 0

    def _text(self, columns: list[NDArray[Any]]) -> bytes:
        raise NotImplementedError


class JsonLines(_Lines):
    """An object for each row, with null for what is unknown."""

    def _text(self, columns: list[NDArray[Any]]) -> bytes:
        line = "{" + ",".join(f"{json.dumps(name)}:%s" for name in self.layout.dtype.names or ()) + "}\n"
        return "".join(line % row for row in zip(*map(_literals, columns), strict=True)).encode()


def _literals(column: NDArray[Any]) -> list[Any]:
    if column.dtype.kind == "f":
        return list(np.where(np.isfinite(column), column.astype(str), "null").tolist())
    return list(column.tolist()) if column.dtype.kind in "iu" else list(map(json.dumps, column.tolist()))


class Csv(_Lines):
    """Formatted a column at a time: each is a block of characters padded with NULs, which are then dropped."""

    def __init__(self, file: IO[bytes], layout: Layout) -> None:
        super().__init__(file, layout)
        file.write(",".join(layout.dtype.names or ()).encode() + b"\n")
        file.flush()  # so that a file that is followed is valid from its start

    def _text(self, columns: list[NDArray[Any]]) -> bytes:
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
