"""The files that go into a board's lib folder."""

from midge.compiler.cache import kernels_module, package_folder
from midge.compiler.mpy import compile_python


def package_files(package: str, architecture: str) -> dict[str, bytes]:
    sources = {f"{package}/{path.name}": path for path in sorted(package_folder(package).glob("*.py"))}
    return {
        name.removesuffix(".py") + ".mpy": compile_python(path.read_text(encoding="utf-8"), name, architecture)
        for name, path in sources.items()
    }


def bundle(architecture: str, build: str, library: bool) -> dict[str, bytes]:
    core = {"midge_core/_kernels.mpy": kernels_module(build, architecture), **package_files("midge_core", architecture)}
    return core if library else core | package_files("midge_board", architecture)
