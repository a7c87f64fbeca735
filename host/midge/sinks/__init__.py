"""Files out. A format is a `Writer`, and one line in a table below. See docs/files.md."""

import importlib
import os
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from midge._packets import extent_of
from midge.errors import InputError
from midge.events import EVENT_DTYPE, as_events, check_sensor
from midge.job import EVENTS, Table
from midge.signals import uninterrupted
from midge.staging import PathLike, Target, WriteError, is_stream, refuse_inputs, writing

if TYPE_CHECKING:
    from midge.sources import Recording

EVENT_FORMATS = {".aedat4": "aedat4.Aedat4", ".npz": "aedat4.Npz", ".csv": "text.Csv"}
ROW_FORMATS = {".csv": "text.Csv", ".txt": "text.Csv", ".jsonl": "text.JsonLines", ".mcap": "mcap_file.Mcap"}
Inputs = Iterable[PathLike | None]  # the files that an output may not replace
SYNC_INTERVAL_S = 0.4  # the most that a live run's sudden death can lose, besides what the disk has yet to take


class Layout(NamedTuple):
    table: Table
    dtype: np.dtype[Any]
    size: tuple[int, int] | None = None  # of the sensor, if the rows are events
    rest_of: "Recording | None" = None  # whose IMU samples and frames go with them
    draft: Path | None = None  # None if the file is a pipe or a device


class Writer:
    """After `sync`, the file as it stands must be readable, with every row so far."""

    draft_suffix: ClassVar[str | None] = None  # if the draft is in another format, which `deliver` converts
    holds_recording: ClassVar[bool] = False  # IMU samples and frames, besides events

    def __init__(self, file: IO[bytes], layout: Layout) -> None:
        self.file, self.layout = file, layout

    def write(self, rows: NDArray[Any]) -> None:
        raise NotImplementedError

    def sync(self) -> None:
        self.file.flush()

    def close(self, *, complete: bool) -> None:
        self.sync()

    def salvage(self, draft: Path) -> bool:
        """Make a valid file of what a full disk left, and say whether it holds any rows."""
        raise NotImplementedError

    def deliver(self, target: Target, draft: Path, *, complete: bool) -> None:
        target.finish(draft, complete=complete)


class Sink:
    """Takes structured arrays, and counts their rows. However its `with` block ends, they are kept."""

    def __init__(self, out: PathLike, kind: type[Writer], layout: Layout, inputs: Inputs, live: bool) -> None:
        self.count, self._name = 0, out
        self._failure: Exception | None = None
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._syncer = threading.Thread(target=self._keep_synced, daemon=True)
        with ExitStack() as resources, writing(out):
            if out == "-":
                refuse_inputs(Path("/dev/stdout"), inputs)  # the shell's >> would feed a run its own rows
                sys.stdout.flush()
                self._writer = kind(sys.stdout.buffer, layout)
            else:
                self._target = resources.enter_context(Target(out, inputs, live=live))
                draft = self._target.draft(growing=True, suffix=kind.draft_suffix)
                try:  # appending, because /dev/stdout may be a file that the shell opened with >>
                    file = draft.open("wb") if draft else self._target.path.open("ab")
                    resources.callback(_close, file)
                    self._writer = kind(file, layout._replace(draft=draft))
                except BaseException:
                    if draft:
                        draft.unlink()
                    raise
            self._resources = resources.pop_all()
        if live:
            self._syncer.start()

    def __enter__(self) -> "Sink":
        return self

    def __exit__(self, error: object, *_: object) -> None:
        draft, complete = self._writer.layout.draft, False
        is_file = draft and not self._target.is_stream  # a pipe may never be read, so it must not hold Ctrl-C back
        with self._resources, uninterrupted() if is_file else nullcontext():
            try:
                self._closing.set()
                if self._syncer.is_alive():
                    self._syncer.join()
                if self._failure:
                    raise self._failure
                with self._blamed():
                    self._writer.close(complete=not error)
                complete = not error
            finally:
                if draft:
                    _close(self._writer.file)
                    holds_rows = self._writer.salvage(draft) if self._failure else self.count
                    if complete or holds_rows:
                        self._writer.deliver(self._target, draft, complete=complete)
                    else:
                        draft.unlink()

    def write(self, rows: NDArray[Any]) -> None:
        if self._failure:
            raise self._failure
        if len(rows):
            rows = self._on_sensor(rows)
            with self._lock, self._blamed():
                self._writer.write(rows)
            self.count += len(rows)

    def _on_sensor(self, rows: NDArray[Any]) -> NDArray[Any]:
        if (size := self._writer.layout.size) is None:
            return rows
        width, height = extent_of(events := as_events(rows))
        if width > size[0] or height > size[1]:
            raise InputError(f"{self._name}: an event lies outside the {size[0]}x{size[1]} sensor; give its true size")
        return events

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            with writing(self._name):
                yield
        except WriteError as error:
            self._failure = error
            raise

    def _keep_synced(self) -> None:
        """In a thread, so that neither a quiet source nor a slow disk matters."""
        with suppress(WriteError, BrokenPipeError):  # the next write raises them
            while not self._closing.wait(SYNC_INTERVAL_S):
                with self._blamed():
                    with self._lock:
                        self._writer.sync()
                    if self._writer.layout.draft:
                        os.fsync(self._writer.file.fileno())


def _close(file: IO[bytes]) -> None:
    with suppress(OSError):  # whatever it still holds has failed to be written once already
        file.close()


def open_events(
    out: PathLike,
    width: int,
    height: int,
    *,
    inputs: Inputs = (),
    live: bool = False,
    rest_of: "Recording | None" = None,
) -> Sink:
    """Write packets of events in the format of `out`'s suffix. "-" is CSV on standard output.

    The IMU samples and frames of `rest_of` go with them where the format holds those, and else there is a warning.
    """
    check_sensor(width, height)
    kind = _writer_for(out, EVENT_FORMATS)
    carried = rest_of if rest_of and kind.holds_recording and not rest_of.is_device else None
    if rest_of:
        rest_of.warn_of_left_out(carried=bool(carried))
    return Sink(out, kind, Layout(EVENTS, EVENT_DTYPE, (width, height), carried), inputs, live)


def open_rows(
    out: PathLike, dtype: DTypeLike, table: Table | None = None, *, inputs: Inputs = (), live: bool = False
) -> Sink:
    """Write structured rows in the format of `out`'s suffix. "-" is CSV on standard output."""
    return Sink(out, _writer_for(out, ROW_FORMATS), Layout(table or Table("rows"), np.dtype(dtype)), inputs, live)


def _writer_for(out: PathLike, formats: Mapping[str, str]) -> type[Writer]:
    suffix = Path(out).suffix.lower()
    if suffix not in formats and not (out == "-" or is_stream(Path(out))):
        raise InputError(
            f"{out}: cannot write that kind of file; end its name in {', '.join(formats)}, or give - for CSV"
        )
    module, name = formats.get(suffix, formats[".csv"]).split(".")
    kind: type[Writer] = getattr(importlib.import_module(f"midge.sinks.{module}"), name)
    return kind
