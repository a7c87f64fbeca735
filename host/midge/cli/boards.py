"""The commands on a board: `midge flash`, `verify` and `doctor`."""

import argparse
import dataclasses
import json
from pathlib import Path

from midge import options
from midge.cli.options import SOURCE_OPTIONS, add_options, add_source_arguments, given, open_source, refuse_unread
from midge.cli.progress import progress
from midge.errors import BoardError, InputError, MidgeError

_KERNEL_OPTIONS = {**options.WEIGHTS, **options.SECTORS, **options.window(50)}


def add_flash(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--board", default="auto", metavar="auto|PORT", help="the board; auto finds it by USB id")
    parser.add_argument("--library", action="store_true", help="install only midge_core, and leave main.py alone")
    parser.add_argument("--build", choices=["native", "viper"], help="default: the fastest that the board runs")
    parser.add_argument("--uf2", type=Path, metavar="FILE", help="instead, copy MicroPython to a Pico in BOOTSEL mode")
    parser.set_defaults(run=_flash)


def _flash(arguments: argparse.Namespace) -> None:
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


def add_verify(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Without SOURCE, every kernel runs on built-in edge cases."
    add_source_arguments(parser, "events", "frames", optional=True)
    parser.add_argument("--board", default="auto", metavar="BOARD", help="auto (default), a serial port or virtual")
    parser.add_argument("--kernel", metavar="NAME", help="corners, flow or filter (default: filter for events)")
    add_options(parser, _KERNEL_OPTIONS)
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.set_defaults(run=_verify)


def _verify(arguments: argparse.Namespace) -> None:
    from midge.app.verify import Verification, VerificationError, job_for, verify

    try:
        source = open_source(arguments) if arguments.source else None
        if source:
            refuse_unread(arguments, [job_for(arguments.kernel, source).takes])
        else:
            options.refuse_idle("without a SOURCE", **given(arguments, SOURCE_OPTIONS))
        kernel_options = given(arguments, _KERNEL_OPTIONS)
        report = verify(source, board=arguments.board, kernel=arguments.kernel, progress=progress, **kernel_options)
    except (MidgeError, OSError) as error:
        unknown = dict.fromkeys(field.name for field in dataclasses.fields(Verification))  # 0 would read as a pass
        result = dataclasses.asdict(error.report) if isinstance(error, VerificationError) else unknown
        if arguments.json:
            print(json.dumps(result | {"error": str(error)}))
        raise
    if arguments.json:
        print(json.dumps(dataclasses.asdict(report) | {"error": None}))
        return
    print(f"{report.compared:,} {report.unit}: the {report.build} build on {report.board} agrees in every bit")
    if report.clock_hz and arguments.source:
        print(f"{report.cycles_each:,.0f} cycles each at {report.clock_hz / 1e6:g} MHz, the link excluded")


def add_doctor(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", nargs="?", help="try camera:, webcam:N or board: instead")
    parser.add_argument("--board", metavar="auto|virtual|PORT", help="the board to check (default: auto)")
    parser.set_defaults(run=_doctor)


def _doctor(arguments: argparse.Namespace) -> int:
    from midge.app.doctor import doctor

    if arguments.source:
        options.refuse_idle("with a SOURCE, which is tried in its place", board=arguments.board)
    checks = doctor(arguments.board or "auto", source=arguments.source)
    for check in checks:
        print(f"{'ok' if check.ok else 'FAILED':<8}{check.name:<13}{check.detail}")
    return 0 if all(check.ok for check in checks) else BoardError.exit_status
