"""Where an output is written until it is complete, so that no run destroys an earlier result or hides its own."""

import itertools
import logging
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from midge.errors import InputError

log = logging.getLogger(__name__)
PathLike = str | os.PathLike[str]
_OPEN_FILE_NAMES = ("/dev/stdout", "/dev/stderr", "/dev/fd/*", "/proc/*/fd/*")
_claimed: set[Path] = set()  # the outputs of this process, and their drafts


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


def refuse_inputs(path: Path, inputs: Iterable[PathLike | None]) -> None:
    if path.is_file() and any(each is not None and Path(each).exists() and path.samefile(each) for each in inputs):
        raise InputError(f"{path}: is also an input, and would be overwritten; choose another name")


class Target:
    """The name of an output. Use it in a `with` block around the run, so that a bad one is refused before the work."""

    def __init__(self, name: PathLike, inputs: Iterable[PathLike | None] = (), *, live: bool = False) -> None:
        path = Path(name)
        self.name, self._suffix, self._live = name, path.suffix, live  # a link's own suffix, which chose the format
        with writing(name):
            refuse_inputs(path, inputs)
            if path.is_dir():
                raise InputError(f"{name}: is a folder; give the name of a file in it")
            self.is_stream = is_stream(path)
            self.path = path
            if not self.is_stream:
                with suppress(FileNotFoundError):
                    os.close(os.open(path, os.O_WRONLY))  # a rename would get past a write-protected file
                self.path = path.resolve()  # a link stays a link
                if self.path in _claimed:
                    raise InputError(f"{name}: is named for two outputs; give each its own file")
                tempfile.TemporaryFile(dir=self.path.parent).close()
        self._names, self._scratch = {self.path}, ExitStack()

    def __enter__(self) -> "Target":
        _claimed.add(self.path)
        return self

    def __exit__(self, *_: object) -> None:
        _claimed.difference_update(self._names)
        self._scratch.close()

    def draft(self, *, growing: bool = False, suffix: str | None = None) -> Path | None:
        """A new file beside the target, `out.partial.csv`. If `growing` live, it takes the target's name when free.

        A stream is written in place, and has none, unless the draft is in another format and so has its own `suffix`.
        """
        if self.is_stream:
            return (
                Path(self._scratch.enter_context(tempfile.TemporaryDirectory()), f"draft{suffix}") if suffix else None
            )
        tags = itertools.chain([".partial"], map(".partial{}".format, itertools.count(2)))
        names = (self.path.with_name(f"{self.path.stem}{tag}{suffix or self._suffix}") for tag in tags)
        with writing(self.name):
            if growing and self._live and not suffix and _created(self.path):
                return self.path
            draft = next(name for name in names if name not in _claimed and _created(name))
            if self.path.exists():
                with suppress(PermissionError):  # FAT has no rights to copy
                    shutil.copymode(self.path, draft)
        self._names.add(draft)
        _claimed.add(draft)
        return draft

    def finish(self, draft: Path, *, complete: bool) -> None:
        """Only a complete draft replaces an earlier file."""
        if complete or not (self.path.exists() or draft.suffix != self._suffix):
            with writing(self.name):
                draft = draft.replace(self.path)
        if not complete:
            log.warning("stopped early; the output so far is in %s", draft)

    @contextmanager
    def written(self, *, complete: bool = True) -> Iterator[Path]:
        """For a file that is written in one go. If that fails, nothing is left of it."""
        draft = self.draft()
        try:
            with writing(self.name):
                yield draft or self.path
                if draft and self._live:  # the growing draft goes next, and a robot is switched off soon after its run
                    with draft.open("ab") as file:
                        os.fsync(file.fileno())
        except BaseException:
            if draft:
                draft.unlink()
            raise
        if draft:
            self.finish(draft, complete=complete)


def _created(path: Path) -> bool:
    with suppress(FileExistsError):
        path.touch(exist_ok=False)
        return True
    return False


def new_folder(path: PathLike) -> Path:
    """Make a folder for a set of outputs. One that holds anything is refused, so that nothing is overwritten."""
    folder = Path(path)
    with writing(folder):
        if folder.exists() and any(folder.iterdir()):
            raise InputError(f"{folder}: is not empty; choose a new folder")
        folder.mkdir(parents=True, exist_ok=True)
    return folder
