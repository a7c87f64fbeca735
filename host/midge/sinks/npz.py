"""Events as the arrays t, x, y and p, with width and height."""

import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from midge.events import EVENT_DTYPE, Events


@contextmanager
def open_writer(path: Path, width: int, height: int) -> Iterator[Callable[[Events], None]]:
    """A zip takes one member at a time, so the columns wait on disk; beside the output, as /tmp may be memory."""
    with ExitStack() as stack:
        folder = path.parent if path.is_file() else None
        spools = {name: stack.enter_context(tempfile.TemporaryFile(buffering=0, dir=folder)) for name in "txyp"}
        count = 0

        def write(events: Events) -> None:
            nonlocal count
            for name, spool in spools.items():
                rest = events[name].copy().data.cast("B")
                while rest:
                    rest = rest[spool.write(rest) :]
            count += len(events)

        try:
            yield write
        finally:
            try:
                _store(path, spools, count, width, height)
            except OSError:
                while folder and (count := count // 2):  # the later half gives up its room to the earlier
                    with suppress(OSError):
                        _store(path, spools, count, width, height)
                        break
                if folder and not count:
                    path.write_bytes(b"")
                raise


def salvage(path: Path) -> bool:
    """The writer has already stored what there was room for."""
    if not path.stat().st_size:
        return False
    with zipfile.ZipFile(path) as archive, archive.open("p.npy") as member:
        npy.read_magic(member)
        return npy.read_array_header_1_0(member)[0] != (0,)


def _store(path: Path, spools: Mapping[str, IO[bytes]], count: int, width: int, height: int) -> None:
    for name, spool in spools.items():
        spool.truncate(count * EVENT_DTYPE[name].itemsize)  # also when Ctrl-C came between two columns
    with path.open("wb") as file, zipfile.ZipFile(file, "w") as archive:
        for name, spool in spools.items():
            _store_column(archive, name, spool, count)
        for name, side in (("width", width), ("height", height)):
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, np.int64(side))


def _store_column(archive: zipfile.ZipFile, name: str, spool: IO[bytes], count: int) -> None:
    spool.seek(0)
    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
        npy.write_array_header_1_0(member, {"descr": EVENT_DTYPE[name].str, "fortran_order": False, "shape": (count,)})
        shutil.copyfileobj(spool, member)
