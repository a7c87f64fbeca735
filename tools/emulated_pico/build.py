"""Fetch rp2040js and build MicroPython for the Pico, once, into the user's cache."""

import fcntl
import hashlib
import logging
import os
import platform
import re
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import platformdirs

from tools.debian import UnavailableError, apt_get_as_root, install_missing, run

log = logging.getLogger(__name__)

UF2_VARIABLE = "MIDGE_PICO_UF2"
RP2040JS = "rp2040js@1.4.1"  # the scripts beside this file reach into its internals
DEBIAN_SUITE = "trixie"
# Debian source package: where it goes in MicroPython's tree, and the SHA-256 of its upstream tarball.
SOURCES = {
    "micropython": (".", "7b25be99a502f070b2de81dafc08da7051d992325d6e67daa9045a918fffdbea"),  # 1.25.0
    "pico-sdk": ("lib/pico-sdk", "179c5531e75ac7f82d0679e70b6e8881f871738dc0ef17baf3b4ff4679291c41"),  # 2.1.1
    "tinyusb": ("lib/tinyusb", "ab8cf93573e975958cfa2c5d1d93a13f49ab66b005efa0a44b3368f3e25dd36d"),  # 0.18.0
}
# Debian leaves out micropython-lib and mbedtls, and midge needs neither: (file, pattern, replacement).
EDITS = (
    ("ports/rp2/boards/manifest.py", r"^require\(.*\n", ""),
    ("ports/rp2/CMakeLists.txt", r"(set\(MICROPY_SSL_MBEDTLS) ON", r"\1 OFF"),
    ("ports/rp2/CMakeLists.txt", r"^.*(mbedtls_port\.c|micropy_lib_mbedtls).*\n", ""),
    ("ports/rp2/mpconfigport.h", r"(MICROPY_(SSL_MBEDTLS|PY_SSL|PY_CRYPTOLIB|PY_HASHLIB_SHA1) +)\(1\)", r"\1(0)"),
)
# Debian package: a command or a file that shows it is there, however it was installed.
NODE_PACKAGES = {"nodejs": "node", "npm": "npm"}
TOOLCHAIN_PACKAGES = {
    "cmake": "cmake",
    "g++": "g++",
    "make": "make",
    "python3": "python3",
    "xz-utils": "xz",
    "gcc-arm-none-eabi": "arm-none-eabi-gcc",
    "libnewlib-arm-none-eabi": "/usr/lib/arm-none-eabi/newlib/libc.a",
    "libstdc++-arm-none-eabi-newlib": "/usr/lib/arm-none-eabi/newlib/libstdc++.a",
}
NAME_A_UF2 = f"download MicroPython 1.25 for RPI_PICO from micropython.org and set {UF2_VARIABLE} to that file"


class Parts(NamedTuple):
    node_modules: Path
    micropython_uf2: Path


def build() -> Parts:
    """Make whatever the cache lacks. Parallel callers wait for the first."""
    cache = platformdirs.user_cache_path("midge") / "emulated_pico"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if named := os.environ.get(UF2_VARIABLE):
            uf2 = Path(named)
            if not uf2.is_file():
                raise UnavailableError(f"{UF2_VARIABLE} names {uf2}, which is not a file")
        else:
            uf2 = cached(cache / "micropython", repr((SOURCES, EDITS)), _build_micropython) / "firmware.uf2"
        install_missing(NODE_PACKAGES)
        return Parts(cached(cache / "rp2040js", RP2040JS, _fetch_rp2040js) / "node_modules", uf2)


def cached(stem: Path, recipe: str, make: Callable[[Path], None]) -> Path:
    """The folder that `make` fills. It gets its name last, so a build cut short is never taken for a whole one."""
    folder = stem.with_name(f"{stem.name}-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}")
    if not folder.exists():
        partial = folder.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        make(partial)
        partial.rename(folder)
    return folder


def _fetch_rp2040js(folder: Path) -> None:
    log.info("fetching %s", RP2040JS)
    run("npm", "install", "--no-save", "--ignore-scripts", "--no-audit", "--prefix", folder, RP2040JS)


def _debian_mirror() -> str:
    query = ("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian")
    if not run(*query):
        apt_get_as_root()
    mirrors = run(*query).split()
    if not mirrors:
        raise UnavailableError(f"apt knows no Debian mirror: add one, or {NAME_A_UF2}")
    return mirrors[0]


def _unpack_sources(work: Path, tree: Path) -> None:
    """Uses an apt state of its own, so that the machine's sources stay as they are."""
    for folder in ("lists/partial", "cache/archives/partial", "empty"):
        (work / folder).mkdir(parents=True)
    keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
    (work / "sources.list").write_text(f"deb-src [signed-by={keyring}] {_debian_mirror()} {DEBIAN_SUITE} main\n")
    places = {"Etc::SourceList": "sources.list", "Etc::SourceParts": "empty", "State::Lists": "lists", "Cache": "cache"}
    apt_get = ["apt-get", *(f"-oDir::{option}={work / place}" for option, place in places.items())]
    run(*apt_get, "update")
    run(*apt_get, "source", "--download-only", *SOURCES, cwd=work)
    for package, (place, sha256) in SOURCES.items():
        [tarball] = work.glob(f"{package}_*.orig.tar.?z")
        if hashlib.sha256(tarball.read_bytes()).hexdigest() != sha256:
            raise UnavailableError(f"Debian's {tarball.name} is not the pinned source: {NAME_A_UF2}")
        (tree / place).mkdir(parents=True, exist_ok=True)
        run("tar", "--extract", "--strip-components=1", "--file", tarball, "--directory", tree / place)


def _build_micropython(folder: Path) -> None:
    if sys.platform != "linux" or platform.freedesktop_os_release()["ID"] != "debian":
        raise UnavailableError(f"MicroPython is built from source only on Debian: {NAME_A_UF2}")
    install_missing(TOOLCHAIN_PACKAGES)
    log.info("building MicroPython for the emulated Pico; this takes a few minutes, once")
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        tree, output, jobs = Path(scratch, "micropython"), Path(scratch, "build"), f"-j{os.cpu_count()}"
        _unpack_sources(Path(scratch), tree)
        (tree / "lib/micropython-lib/README.md").touch()  # the build takes this file as proof of the submodule
        for file, pattern, replacement in EDITS:
            (tree / file).write_text(re.sub(pattern, replacement, (tree / file).read_text(), flags=re.MULTILINE))
        run("make", jobs, "-C", tree / "mpy-cross")
        options = ("-DMICROPY_BOARD=RPI_PICO", "-DPICO_NO_PICOTOOL=1", "-DPICO_BUILD_DOCS=0")
        run("cmake", "-G", "Unix Makefiles", "-S", tree / "ports/rp2", "-B", output, *options)
        run("make", jobs, "-C", output)
        convert = (sys.executable, tree / "tools/uf2conv.py", "--convert", "--base=0x10000000", "--family=RP2040")
        run(*convert, "--output", folder / "firmware.uf2", output / "firmware.bin")
