"""Files out. A format is one module here, with `open_writer` or `open_table`, and one line in a table below."""

import importlib
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from midge.errors import BoardError, InputError, MismatchError
from midge.events import Events, as_events, check_sensor
from midge.sinks.staging import PathLike, WriteError, atomic_path, cut_to_whole_lines, is_stream, writing

__all__ = ["Sink", "atomic_path", "open_events", "open_rows"]

EVENT_FORMATS = {".aedat4": "aedat4", ".npz": "npz", ".csv": "csv_text"}
ROW_FORMATS = {".csv": "csv_text", ".txt": "csv_text", ".jsonl": "json_lines", ".mcap": "mcap_file"}
KEEPS_ROWS = (KeyboardInterrupt, BoardError, MismatchError)
_LINE_SUFFIXES = (".csv", ".txt", ".jsonl")

Write = Callable[[NDArray[Any]], None]
Opener = Callable[[Path | None], AbstractContextManager[Write]]  # None is standard output


class Sink:
    """Takes structured arrays, and counts their rows."""

    def __init__(self, write: Write) -> None:
        self.count = 0
        self._write = write

    def write(self, rows: NDArray[Any]) -> None:
        if len(rows):
            self._write(rows)
            self.count += len(rows)


@contextmanager
def open_events(
    out: PathLike | None, width: int, height: int, *, inputs: Iterable[PathLike | None] = ()
) -> Iterator[Sink]:
    """Write packets of events in the format of `out`'s suffix. "-" is CSV on standard output, and None discards."""
    check_sensor(width, height)

    @contextmanager
    def opener(path: Path | None) -> Iterator[Write]:
        module = importlib.import_module(f"midge.sinks.{EVENT_FORMATS[suffix]}")
        with module.open_writer(path, width, height) as write:
            yield lambda packet: write(on_sensor(as_events(packet)))

    def on_sensor(events: Events) -> Events:
        if events["x"].max() >= width or events["y"].max() >= height:
            raise InputError(f"{out}: an event lies outside the {width}x{height} sensor; open it with the true size")
        return events

    suffix = _suffix(out, EVENT_FORMATS)
    with _open(out, opener, inputs) as sink:
        yield sink


@contextmanager
def open_rows(out: PathLike | None, dtype: DTypeLike, *, inputs: Iterable[PathLike | None] = ()) -> Iterator[Sink]:
    """Write structured rows in the format of `out`'s suffix. "-" is CSV on standard output, and None discards."""
    module = importlib.import_module(f"midge.sinks.{ROW_FORMATS[_suffix(out, ROW_FORMATS)]}")
    with _open(out, lambda path: module.open_table(path, np.dtype(dtype)), inputs) as sink:
        yield sink


def _suffix(out: PathLike | None, known: Collection[str]) -> str:
    if out is None or out == "-":
        return ".csv"
    if (suffix := Path(out).suffix.lower()) in known:
        return suffix
    if is_stream(Path(out)):
        return ".csv"
    raise InputError(f"{out}: cannot write that kind of file; end its name in {', '.join(known)}, or give - for CSV")


@contextmanager
def _open(out: PathLike | None, opener: Opener, inputs: Iterable[PathLike | None]) -> Iterator[Sink]:
    sink = Sink(lambda rows: None)
    if out is None:
        yield sink
        return

    def keep(error: BaseException) -> bool:
        if isinstance(error, WriteError) and path is not None:
            # Lines and AEDAT 4 packets need no ending. The other formats do, and there is no room for it.
            if path.suffix.lower() in _LINE_SUFFIXES:
                return cut_to_whole_lines(path) > 0
            return path.suffix.lower() == ".aedat4" and sink.count > 0
        return isinstance(error, KEEPS_ROWS) and sink.count > 0

    with nullcontext() if out == "-" else atomic_path(out, inputs=inputs, keep=keep) as path:
        writer = ExitStack()  # opened and closed by hand, so that only its own errors are blamed on `out`
        with writing(out):
            sink = Sink(writing(out)(writer.enter_context(opener(path))))
        try:
            yield sink
        finally:
            with writing(out):
                writer.close()
