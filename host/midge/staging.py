"""Writes beside the target and renames on success, so that a failed run never destroys an earlier result."""

import itertools
import logging
import os
import secrets
import shutil
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from midge.errors import InputError

log = logging.getLogger(__name__)
PathLike = str | os.PathLike[str]
_LONGEST_LINE_BYTES = 1 << 16
_OPEN_FILE_NAMES = ("/dev/stdout", "/dev/stderr", "/dev/fd/*", "/proc/*/fd/*")
_being_written: set[Path] = set()


class WriteError(InputError):
    """An output could not be written, as when its disk is full."""


def is_stream(path: Path) -> bool:
    """A device, a pipe, or a name for a file that is already open: all are written in place."""
    return any(map(path.match, _OPEN_FILE_NAMES)) or (path.exists() and not path.is_file() and not path.is_dir())


@contextmanager
def writing(path: PathLike) -> Iterator[None]:
    """Put the output's name on the errors of whatever writes it."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise WriteError(f"{path}: cannot be written ({error.strerror or error}); choose another place") from None


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C and SIGTERM until the block is over, for writes that would spoil a file if left half done."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    caught: list[int] = []
    raising = (number for number in numbers if signal.getsignal(number) is signal.default_int_handler)
    handlers = {number: signal.signal(number, lambda number, _: caught.append(number)) for number in raising}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(caught[0])


def refuse_inputs(path: Path, inputs: Iterable[PathLike | None]) -> None:
    if path.is_file() and any(each is not None and Path(each).exists() and path.samefile(each) for each in inputs):
        raise InputError(f"{path}: is also an input, and would be overwritten; choose another name")


@contextmanager
def atomic_path(
    path: PathLike,
    *,
    inputs: Iterable[PathLike | None] = (),
    keep: Callable[[BaseException], bool] = lambda error: False,
) -> Iterator[Path]:
    """Give a path to write, with the same suffix, which becomes `path` if the block succeeds.

    After an error it is deleted, unless `keep(error)`: then it takes a name that is still free.
    """
    path = Path(path)
    with writing(path):
        refuse_inputs(path, inputs)
        if path.is_dir():
            raise InputError(f"{path}: is a folder; give the name of a file in it")
    if is_stream(path):
        yield path
        return

    target = path.resolve()  # a link stays a link
    if target in _being_written:
        raise InputError(f"{path}: is named for two outputs; give each its own file")
    staged = target.with_name(f".midge-{secrets.token_hex(4)}{path.suffix}")
    with writing(path):
        if target.exists():
            target.open("ab").close()  # a rename would get past a write-protected file
        staged.touch(exist_ok=False)
    try:
        _being_written.add(target)
        yield staged
        with writing(path):
            if target.exists():
                shutil.copymode(target, staged)
            staged.replace(target)
    except BaseException as error:
        if staged.exists() and keep(error):
            log.warning("stopped early; the output so far is in %s", staged.replace(_free_name(target)))
        raise
    finally:
        _being_written.discard(target)
        staged.unlink(missing_ok=True)


def new_folder(path: PathLike) -> Path:
    """Make a folder for a set of outputs. One that holds anything is refused, so that nothing is overwritten."""
    folder = Path(path)
    with writing(folder):
        if folder.exists() and any(folder.iterdir()):
            raise InputError(f"{folder}: is not empty; choose a new folder")
        folder.mkdir(parents=True, exist_ok=True)
    return folder


def cut_to_whole_lines(path: Path) -> bool:
    """Returns whether any are left."""
    with path.open("r+b") as file:
        start = file.seek(max(path.stat().st_size - _LONGEST_LINE_BYTES, 0))
        return file.truncate(start + file.read().rfind(b"\n") + 1) > 0


def _free_name(target: Path) -> Path:
    tags = itertools.chain(["", ".partial"], (f".partial{number}" for number in itertools.count(2)))
    return next(name for tag in tags if not (name := target.with_stem(target.stem + tag)).exists())
