"""How the host's hot loops are compiled with Numba, and cached.

Compiled code holds the steps and constants of other files, but Numba's own cache watches only a kernel's file. This
one watches all that the file imports from midge, directly or not. So import them by full name, at the top of the file.

NUMBA_BOUNDSCHECK=1 checks every index, and has cache files of its own. Dividing by zero gives inf or NaN, as in NumPy.
"""

import functools
import hashlib
import logging
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching, config
from numba.extending import register_jitable

log = logging.getLogger(__name__)

Function = TypeVar("Function", bound=Callable[..., Any])
# Widens a field to 64 bits with a sign. In Numba, int() would leave it unsigned, and a difference would wrap.
signed = cast(Callable[[Any], int], np.int64)
# Parsing the files with `ast` would take tens of milliseconds at every start.
_IMPORT = re.compile(r"\n(?:from|import) (midge[\w.]*)(?: import (\([^)]*|.*))?")


def kernel(function: Function) -> Function:
    """Called from Python or from other kernels. It is cached, and lets other threads run."""
    dispatcher: Any = numba.njit(nogil=True, error_model="numpy")(function)
    dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


def step(function: Function) -> Function:
    """Called from compiled code. It cannot allocate, so it need not count references, which doubles a loop's time."""
    return cast(Function, cast(Any, register_jitable)(_nrt=False, error_model="numpy")(function))


def inline(function: Function) -> Function:
    """A step that is always inlined: for an inner loop, or for arguments with many arrays. It is slower to compile."""
    return cast(Function, cast(Any, register_jitable)(_nrt=False, error_model="numpy", forceinline=True)(function))


def checks_bounds() -> bool:
    return bool(vars(config)["BOUNDSCHECK"])


class _Cache(caching.FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        cast(Any, super()).__init__(function)
        self._checked = checks_bounds()
        name = self._impl.filename_base + (".checked" if self._checked else "")
        self._cache_file = cast(Any, caching).IndexDataCacheFile(self.cache_path, name, _stamp(function.__module__))

    def load_overload(self, signature: Any, context: Any) -> Any:
        if (compiled := cast(Any, super()).load_overload(signature, context)) is None:
            _announce_compiling()
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if checks_bounds() == self._checked:  # Numba reads the environment again each time that it compiles
            cast(Any, super()).save_overload(signature, compiled)


@functools.cache
def _announce_compiling() -> None:
    log.info("compiling for this machine, which can take a minute; later runs start at once")


@functools.cache
def _stamp(module: str) -> dict[str, bytes]:
    """The digests of a module and of all that it imports from midge, directly or not."""
    digests: dict[str, bytes] = {}
    waiting = [module]
    while waiting:
        if (name := waiting.pop()) not in digests:
            digests[name], imported = _read(name)
            waiting += imported
    return digests


@functools.cache
def _read(module: str) -> tuple[bytes, set[str]]:
    """A loaded module's digest, and the modules of midge's packages that it imports at its top level."""
    if not (file := getattr(sys.modules.get(module), "__file__", None)):
        return b"", set()
    content, imported = Path(file).read_bytes(), set()
    for home, names in _IMPORT.findall("\n" + content.decode()) if file.endswith(".py") else ():
        # A name is a module of the package `home`, or else something that `home` holds.
        members = [f"{home}.{name}" for name in re.findall(r"\w+", re.sub(r"#.*| as \w+", "", names))]
        imported |= {member if member in sys.modules else home for member in members} or {home}
    return hashlib.sha256(content).digest(), imported
