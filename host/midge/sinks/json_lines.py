"""Rows as JSON Lines: an object for each row, with null for what is unknown."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from midge.staging import cut_to_whole_lines

salvage = cut_to_whole_lines


@contextmanager
def open_table(path: Path, dtype: np.dtype[Any]) -> Iterator[Callable[[NDArray[Any]], None]]:
    names = dtype.names or ()
    line = "{" + ",".join(f"{json.dumps(name)}:%s" for name in names) + "}\n"
    with path.open("a", encoding="utf-8", newline="") as file:

        def write(rows: NDArray[Any]) -> None:
            file.write("".join(line % row for row in zip(*(_literals(rows[name]) for name in names), strict=True)))
            file.flush()

        yield write


def _literals(column: NDArray[Any]) -> list[Any]:
    if column.dtype.kind == "f":
        return list(np.where(np.isfinite(column), column.astype(str), "null").tolist())
    return list(column.tolist()) if column.dtype.kind in "iu" else list(map(json.dumps, column.tolist()))
