"""The files that go into a board's lib folder."""

import functools
import hashlib

from midge.compiler import MODULES
from midge.compiler.cache import kernels_module, package_folder

SEAL = "midge_board/_seal.mpy"


def _sources(package: str) -> dict[str, str]:
    paths = sorted(package_folder(package).glob("*.py"))
    return {f"{package}/{path.name}": path.read_text(encoding="utf-8") for path in paths}


@functools.cache
def firmware_hash() -> str:
    """Of all the Python that the firmware runs. The kernels have a hash of their own."""
    sources = _sources("midge_core") | _sources("midge_board")
    return hashlib.sha256(ascii(sorted(sources.items())).encode()).hexdigest()[:16]


def _compiled(sources: dict[str, str], architecture: str) -> dict[str, bytes]:
    from midge.compiler.mpy import compile_python  # it loads LLVM, which a connection does not need

    return {
        name.removesuffix(".py") + ".mpy": compile_python(text, name, architecture) for name, text in sources.items()
    }


def package_files(package: str, architecture: str) -> dict[str, bytes]:
    return _compiled(_sources(package), architecture)


def bundle(architecture: str, build: str, library: bool) -> dict[str, bytes]:
    core = {f"midge_core/{name}.mpy": kernels_module(name, build, architecture) for name in MODULES}
    core |= package_files("midge_core", architecture)
    if library:
        return core
    seal = {SEAL.removesuffix(".mpy") + ".py": f"FIRMWARE_HASH = {firmware_hash()!r}\n"}
    return core | _compiled(_sources("midge_board") | seal, architecture)
