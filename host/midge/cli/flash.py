"""`midge flash`."""

import argparse
from pathlib import Path

from midge.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--board", default="auto", metavar="auto|PORT", help="the board; auto finds it by USB id")
    parser.add_argument("--library", action="store_true", help="install only midge_core, and leave main.py alone")
    parser.add_argument("--build", choices=["native", "viper"], help="default: the fastest that the board runs")
    parser.add_argument("--uf2", type=Path, metavar="FILE", help="instead, copy MicroPython to a Pico in BOOTSEL mode")


def run(arguments: argparse.Namespace) -> None:
    if arguments.uf2:
        _copy_uf2(arguments)
        return
    from midge.board.flashing import flash

    flashed = flash(arguments.board, library=arguments.library, build=arguments.build)
    changes = flashed.changes
    print(
        f"{flashed.port} has the {'library' if flashed.library else 'firmware'}, {flashed.build} build: "
        f"{len(changes.written)} files written, {len(changes.unchanged)} unchanged, {len(changes.removed)} removed"
    )
    if changes.kept_main_py:
        print(f"Your main.py is kept as {changes.kept_main_py}")


def _copy_uf2(arguments: argparse.Namespace) -> None:
    from midge.board.uf2 import copy_to_boot_drive

    if arguments.board != "auto" or arguments.library or arguments.build:
        raise InputError("--uf2 goes alone: copy the image first, then run `midge flash` with the other options")
    drive = copy_to_boot_drive(arguments.uf2)
    print(f"Copied {arguments.uf2} to {drive}. Once the board has restarted, run `midge flash`")
