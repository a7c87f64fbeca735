"""Put midge's packages and main.py on a board, without ever destroying a file of the user's."""

import base64
import hashlib
import itertools
import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NamedTuple

from midge.board.repl import SERVE, Repl
from midge.errors import BoardError

log = logging.getLogger(__name__)

CHUNK_BYTES = 1536
FOLDER = -1  # in place of a size
FOLDER_BLOCKS = 2  # a littlefs metadata pair
SPARE_BLOCKS = 2  # littlefs copies a block to change it
PART_SUFFIX = ".midge-part"
BUILT_SUFFIXES = (".mpy", PART_SUFFIX)  # midge writes no other kind of file into its packages
MAIN_PY_MAX_BYTES = 4096
HELPERS = f"""
import binascii, hashlib, os, sys
def size(path):
    try:
        stat = os.stat(path)
    except OSError:
        return None
    return {FOLDER} if stat[0] & 0x4000 else stat[6]
def walk(path):
    yield path, size(path)
    if size(path) == {FOLDER}:
        for name in os.listdir(path):
            yield from walk(path + '/' + name)
def digest(path):
    state = hashlib.sha256()
    with open(path, 'rb') as file:
        while chunk := file.read(512):
            state.update(chunk)
    return state.digest()
def read(path):
    with open(path, 'rb') as file:
        return file.read()
"""


@dataclass(frozen=True)
class Changes:
    """Paths on the board."""

    written: tuple[str, ...]
    unchanged: tuple[str, ...]
    removed: tuple[str, ...]
    kept_main_py: str | None  # where the user's main.py went


def stamped(program: str) -> bytes:
    """A main.py whose first line vouches for the rest, so that any edit makes the file the user's."""
    stamp = hashlib.sha256(program.encode()).hexdigest()[:16]
    return f"# Written by midge ({stamp}). Once you edit this file, midge keeps it as yours.\n{program}".encode()


class BoardFiles:
    def __init__(self, repl: Repl) -> None:
        self._repl = repl
        repl.run(HELPERS)
        # Where the internal flash is /flash, the current folder may be an SD card, which can be taken out.
        self.lib = "/flash/lib" if "/flash/lib" in repl.evaluate("sys.path") else "/lib"
        self._root = PurePosixPath(self.lib).parent
        self._main_py = str(self._root / "main.py")

    def has_package(self, package: str) -> bool:
        return self._size(f"{self.lib}/{package}") == FOLDER

    def main_program(self) -> str | None:
        """The program in main.py, if that file is byte for byte one that midge wrote."""
        if not 0 < (self._size(self._main_py) or 0) <= MAIN_PY_MAX_BYTES:
            return None
        content = self._repl.evaluate(f"read({self._main_py!r})")
        program: str = content.partition(b"\n")[2].decode(errors="replace")
        return program if content == stamped(program) else None

    def install(self, packages: Mapping[str, bytes], main_program: str | None = None, seal: str = "") -> Changes:
        """Put `packages` on the board, and remove other .mpy files from their folders. Paths are relative to `lib`.

        With `main_program`, main.py runs that. Nothing changes unless everything fits. A power cut leaves each file
        either old or new, and the next call finishes the job. The file `seal` is absent while any other is unfinished.
        """
        wanted = {f"{self.lib}/{path}": packages[path] for path in sorted(packages, key=lambda p: (p == seal, p))}
        folders = {self.lib} | {
            f"{self.lib}/{parent}" for path in packages for parent in PurePosixPath(path).parents[:-1]
        }
        sizes = self._sizes_inside({PurePosixPath(path).parts[0] for path in packages})
        others = {path: size for path, size in sizes.items() if path not in wanted and size != FOLDER}
        stale = {path: size for path, size in others.items() if path.endswith(BUILT_SUFFIXES)}
        hiding = [path for path in others if path.endswith(".py") and path.removesuffix(".py") + ".mpy" in wanted]
        new_folders = [path for path in sorted(folders) if self._size(path) != FOLDER]
        if main_program is not None:
            wanted[self._main_py] = stamped(main_program)  # last, so that it never starts half a package
            if self.main_program() is not None:
                sizes[self._main_py] = self._size(self._main_py) or 0
        changed = {
            path: new for path, new in wanted.items() if sizes.get(path) != len(new) or not self._holds(path, new)
        }
        if (seal := f"{self.lib}/{seal}") in wanted and changed.keys() - {self._main_py}:
            changed = {path: new for path, new in wanted.items() if path in changed or path == seal}
        self._check_space([(sizes.get(path, 0), len(new)) for path, new in changed.items()], stale, new_folders)

        for path in [*(changed.keys() & sizes.keys() & {seal}), *stale]:
            self._repl.run(f"os.remove({path!r})")
        for path in hiding:  # MicroPython prefers .py to .mpy
            log.warning("your %s would hide midge's module, so it is now %s", path, self._move_aside(path))
        for path in new_folders:
            self._repl.run(f"os.mkdir({path!r})")
        kept_main_py = None
        for path, content in changed.items():
            self._upload(path + PART_SUFFIX, content)
            if path == self._main_py and path not in sizes:
                kept_main_py = self._keep_main_py()
            self._repl.run(f"os.rename({path + PART_SUFFIX!r}, {path!r})")
        if main_program is not None and (folder := self._repl.evaluate("os.getcwd()")) != str(self._root):
            log.warning("the board starts from %s, so it does not run %s at power-on", folder, self._main_py)
        return Changes(
            tuple(changed), tuple(path for path in wanted if path not in changed), tuple(stale), kept_main_py
        )

    def _size(self, path: str) -> int | None:
        size: int | None = self._repl.evaluate(f"size({path!r})")
        return size

    def _sizes_inside(self, packages: set[str]) -> dict[str, int]:
        """Of the packages' folders and all that is in them, each folder before its contents."""
        sizes = {}
        for package in filter(self.has_package, sorted(packages)):
            sizes.update(self._repl.evaluate(f"list(walk({f'{self.lib}/{package}'!r}))"))
        return sizes

    def _holds(self, path: str, content: bytes) -> bool:
        return bool(self._repl.evaluate(f"digest({path!r})") == hashlib.sha256(content).digest())

    def _check_space(self, old_and_new_sizes: list[tuple[int, int]], stale: dict[str, int], folders: list[str]) -> None:
        if not old_and_new_sizes:
            return
        block_bytes, _, _, free_blocks, *_ = self._repl.evaluate(f"os.statvfs({str(self._root)!r})")

        def blocks(size: int) -> int:
            return math.ceil(size / (int(block_bytes) - 8))  # littlefs spends about 8 bytes of a block on pointers

        growth = sum(max(0, blocks(new) - blocks(old)) for old, new in old_and_new_sizes)
        overlap = max(blocks(min(sizes)) for sizes in old_and_new_sizes)  # one file at a time is there twice
        reclaimed = sum(size // block_bytes for size in stale.values())
        needed = growth + overlap + FOLDER_BLOCKS * len(folders) + SPARE_BLOCKS - reclaimed
        if needed > free_blocks:
            raise BoardError(
                f"the board on {self._repl.port} has {free_blocks * block_bytes // 1024} kB of flash free, and midge "
                f"needs {math.ceil(needed * block_bytes / 1024)} kB. Nothing was changed. Make room with `mpremote rm`"
            )

    def _upload(self, path: str, content: bytes) -> None:
        self._repl.run(f"file = open({path!r}, 'wb')")
        for start in range(0, len(content), CHUNK_BYTES):
            text = base64.b64encode(content[start : start + CHUNK_BYTES])
            self._repl.run(f"file.write(binascii.a2b_base64({text!r}))")
        self._repl.run("file.close()")
        if not self._holds(path, content):
            self._repl.run(f"os.remove({path!r})")
            raise BoardError(
                f"{path.removesuffix(PART_SUFFIX)} reached the board on {self._repl.port} damaged. "
                "Try again, with another cable if it happens twice"
            )

    def _keep_main_py(self) -> str | None:
        if self._size(self._main_py) is None:
            return None
        kept = self._move_aside(self._main_py)
        log.warning("your main.py is now %s on the board. To run it at power-on again, copy it to main.py", kept)
        return kept

    def _move_aside(self, path: str) -> str:
        names = (f"{path.removesuffix('.py')}_kept_{number}.py" for number in itertools.count(1))
        kept = next(name for name in names if self._size(name) is None)
        self._repl.run(f"os.rename({path!r}, {kept!r})")
        return kept


class Startup(NamedTuple):
    """What midge's main.py starts: the firmware, the marker, or both, in whichever order they were installed."""

    firmware: bool = False
    marker: bool = False

    @classmethod
    def of(cls, files: BoardFiles) -> "Startup":
        """Neither, if main.py is the user's."""
        program = files.main_program() or ""
        return cls("midge_board" in program, "midge_marker" in program)

    @property
    def program(self) -> str:
        if self.firmware and self.marker:
            return "import midge_board, midge_marker; midge_marker.run(midge_board.serve)\n"
        return "import midge_marker; midge_marker.run()\n" if self.marker else f"{SERVE}\n"
