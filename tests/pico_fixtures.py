"""Emulated Picos for any test. Each has `.port`, `.flash` and `.power_cycle()`."""

import contextlib
import functools
import shutil

import pytest

import midge
from tests.support import unavailable


@pytest.fixture(scope="session")
def emulator():
    """The EmulatedPico class, once its parts are built."""
    try:
        from tools.emulated_pico import EmulatedPico, EmulatorUnavailableError
        from tools.emulated_pico.build import build
    except ModuleNotFoundError as error:  # Windows has no pty
        unavailable(f"the emulated Pico cannot run here: {error}")
    try:
        build()
    except EmulatorUnavailableError as error:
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
