"""Files out. A format is one module here, with `open_writer` or `open_table`, and one line in a table below.

Its `salvage(path)` makes a valid file of what a full disk left, and says whether that holds anything.
"""

import importlib
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from midge.errors import BoardError, InputError, MismatchError, is_interruption
from midge.events import Events, as_events, check_sensor
from midge.staging import PathLike, WriteError, atomic_path, is_stream, refuse_inputs, uninterrupted, writing

__all__ = ["Sink", "atomic_path", "open_events", "open_rows"]

EVENT_FORMATS = {".aedat4": "aedat4", ".npz": "npz", ".csv": "csv_text"}
ROW_FORMATS = {".csv": "csv_text", ".txt": "csv_text", ".jsonl": "json_lines", ".mcap": "mcap_file"}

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
        with module.open_writer(path, width, height) as write:
            yield lambda packet: write(on_sensor(as_events(packet)))

    def on_sensor(events: Events) -> Events:
        if events["x"].max() >= width or events["y"].max() >= height:
            raise InputError(f"{out}: an event lies outside the {width}x{height} sensor; open it with the true size")
        return events

    module = importlib.import_module(f"midge.sinks.{EVENT_FORMATS[_suffix(out, EVENT_FORMATS)]}")
    with _open(out, opener, module.salvage, inputs) as sink:
        yield sink


@contextmanager
def open_rows(out: PathLike | None, dtype: DTypeLike, *, inputs: Iterable[PathLike | None] = ()) -> Iterator[Sink]:
    """Write structured rows in the format of `out`'s suffix. "-" is CSV on standard output, and None discards."""
    module = importlib.import_module(f"midge.sinks.{ROW_FORMATS[_suffix(out, ROW_FORMATS)]}")
    with _open(out, lambda path: module.open_table(path, np.dtype(dtype)), module.salvage, inputs) as sink:
        yield sink


def keeps_rows(error: BaseException) -> bool:
    """Whether the run only stopped early, so that its rows so far are right."""
    return isinstance(error, BrokenPipeError | BoardError | MismatchError) or is_interruption(error)


def _suffix(out: PathLike | None, known: Collection[str]) -> str:
    if out is None or out == "-":
        return ".csv"
    if (suffix := Path(out).suffix.lower()) in known:
        return suffix
    if is_stream(Path(out)):
        return ".csv"
    raise InputError(f"{out}: cannot write that kind of file; end its name in {', '.join(known)}, or give - for CSV")


@contextmanager
def _open(
    out: PathLike | None, opener: Opener, salvage: Callable[[Path], bool], inputs: Iterable[PathLike | None]
) -> Iterator[Sink]:
    sink = Sink(lambda rows: None)
    if out is None:
        yield sink
        return

    def keep(error: BaseException) -> bool:
        if isinstance(error, WriteError) and path is not None:
            with suppress(OSError):
                return salvage(path)
        return keeps_rows(error) and sink.count > 0

    if out == "-":
        refuse_inputs(Path("/dev/stdout"), inputs)  # the shell's >> would feed a run its own rows
    with nullcontext() if out == "-" else atomic_path(out, inputs=inputs, keep=keep) as path:
        writer = ExitStack()  # opened and closed by hand, so that only its own errors are blamed on `out`
        with writing(out):
            sink = Sink(writing(out)(writer.enter_context(opener(path))))
        try:
            yield sink
        finally:
            with writing(out), uninterrupted() if path and not is_stream(path) else nullcontext():
                writer.close()
