"""Emulated Picos for any test. Each has `.port`, `.flash` and `.power_cycle()`."""

import contextlib
import functools
import itertools
import os
import shutil
import time
from pathlib import PurePosixPath

import numpy as np
import pytest

import midge
from midge.board.ports import open_port
from midge.board.repl import raw_repl
from tests.support import unavailable

USERS_MAIN_PY = b"import time\nwhile True: print('my robot'); time.sleep_ms(20)\n"
WITHOUT_PIO = {"/boot.py": b"import sys; sys.modules['rp2'] = sys"}
PIECE_BYTES = 4096  # the emulated port drops output that is over 64 kB ahead of its reader
READ_TREE = """
import os
def tree(folder):
    for name, kind, *_ in os.ilistdir(folder or "/"):
        path = folder + "/" + name
        yield from tree(path) if kind == 0x4000 else [(path, os.stat(path)[6])]
def piece(path, start, count):
    with open(path, "rb") as file:
        file.seek(start)
        return file.read(count)
"""


@contextlib.contextmanager
def repl_of(pico):
    with open_port(pico.port) as port, raw_repl(port) as repl:
        yield repl


def read_files(repl):
    """Every file on the board: {path: content}."""
    repl.run(READ_TREE)
    return {
        path: b"".join(repl.evaluate(f"piece({path!r}, {at}, {PIECE_BYTES})") for at in range(0, size, PIECE_BYTES))
        for path, size in repl.evaluate("list(tree(''))")
    }


def write_files(repl, files):
    for path, content in files.items():
        for folder in reversed(PurePosixPath(path).parents[:-1]):
            repl.run(f"import os\ntry: os.mkdir({str(folder)!r})\nexcept OSError: pass")
        repl.run(f"with open({path!r}, 'wb') as file: file.write({content!r})")


def prints(pico, text):
    """Whether the program that the board is running prints `text`."""
    with open_port(pico.port) as port:
        return port.read_until(text).endswith(text)


def recorded_edges(pico, led, periods, timeout_s=60):
    """Wait for that many periods of an LED. Returns the nanoseconds of its edges, from the first time it lit."""
    from tools.emulated_pico import read_edges

    deadline = time.monotonic() + timeout_s
    while time.monotonic() < deadline:
        edges = [edge for edge in read_edges(pico.edges) if edge.pin == led.pin]
        edges = list(itertools.dropwhile(lambda edge: edge.level == led.active_low, edges))
        if len(edges) > periods * len(led.pattern_us):
            return np.array([edge.t_ns for edge in edges])
        time.sleep(0.05)
    pytest.fail(f"pin {led.pin} made only {len(edges)} edges")


def worst_error_us(pico, led, periods=20):
    """Against one ideal pattern from the first flash since power-on, so that drift would add up."""
    times_ns = recorded_edges(pico, led, periods)
    ideal_us = np.cumsum([0, *np.resize(led.pattern_us, len(times_ns) - 1)])
    return np.ptp(times_ns / 1000 - ideal_us)


@pytest.fixture(scope="session")
def emulator():
    """The EmulatedPico class, once its parts are built."""
    try:
        from tools.debian import UnavailableError
        from tools.emulated_pico import EmulatedPico
        from tools.emulated_pico.build import build
    except ModuleNotFoundError as error:  # Windows has no pty
        unavailable(f"the emulated Pico cannot run here: {error}")
    try:
        build()
    except UnavailableError as error:
        unavailable(str(error))
    return EmulatedPico


@pytest.fixture
def blank_pico(emulator):
    """MicroPython and no files."""
    with emulator() as pico:
        yield pico


@pytest.fixture(scope="session")
def flashed_image(emulator, tmp_path_factory):
    """`flashed_image(build)` is a flash file after `midge flash`. Copy it before use."""

    @functools.cache
    def image(build):
        with emulator(flash=tmp_path_factory.mktemp(build) / "flash.bin") as pico:
            midge.flash(pico.port, build=build)
        return pico.flash

    return image


@pytest.fixture
def flashed_pico(emulator, flashed_image, tmp_path_factory):
    """`flashed_pico(build)` powers on a fresh board that has the "native" or "viper" firmware."""
    with contextlib.ExitStack() as picos:

        def power_on(build="native"):
            flash = shutil.copyfile(flashed_image(build), tmp_path_factory.mktemp("pico") / "flash.bin")
            return picos.enter_context(emulator(flash=flash))

        yield power_on


@pytest.fixture
def silent_port():
    """A serial port with nothing behind it: (its name, the far end's descriptor)."""
    master, slave = pytest.importorskip("pty").openpty()
    yield os.ttyname(slave), master
    os.close(master)
    os.close(slave)
