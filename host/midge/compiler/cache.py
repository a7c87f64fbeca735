"""The installed kernels, built for a board once and then kept in the user's cache folder."""

import contextlib
import functools
import hashlib
import importlib.metadata
import importlib.util
import os
from collections.abc import Callable
from pathlib import Path

import platformdirs

from midge.compiler.frontend import read_program
from midge.compiler.tree import Kernel, Program


def package_folder(name: str) -> Path:
    spec = importlib.util.find_spec(name)
    assert spec and spec.origin
    return Path(spec.origin).parent


@functools.cache
def installed_program() -> Program:
    return read_program(package_folder("midge_core") / "kernels")


def kernels_module(name: str, build: str, architecture: str) -> bytes:
    """One of MODULES, as an .mpy file for midge_core."""

    def compile_it() -> bytes:
        from midge.compiler.mpy import compile_module

        return compile_module(installed_program(), name, build, architecture)

    return _cached(f"{installed_program().source_hash}-{name}-{build}-{architecture}.mpy", compile_it)


def kernel_code(kernel: Kernel, architecture: str) -> bytes:
    """One kernel's Thumb code, as the native build wraps it."""

    def compile_kernel() -> bytes:
        from midge.compiler.to_thumb import machine_code

        return machine_code(kernel, architecture)

    return _cached(f"{hashlib.sha256(repr(kernel).encode()).hexdigest()[:16]}-{architecture}.bin", compile_kernel)


@functools.cache
def _toolchain_hash() -> str:
    versions = [importlib.metadata.version(name).encode() for name in ("llvmlite", "mpy-cross")]
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    return hashlib.sha256(b"\0".join(versions + sources)).hexdigest()[:16]


def _cached(name: str, make: Callable[[], bytes]) -> bytes:
    path = platformdirs.user_cache_path("midge", appauthor=False) / "kernels" / _toolchain_hash() / name
    with contextlib.suppress(OSError):
        if built := path.read_bytes():  # a power cut can leave it empty
            return built
    built = make()
    with contextlib.suppress(OSError):  # a robot's home folder may be read-only
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_bytes(built)
        partial.replace(path)
    return built
