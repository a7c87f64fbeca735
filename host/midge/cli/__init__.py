"""The `midge` command. It only parses and prints: the work is done in `midge.app` and the jobs."""

import argparse
import contextlib
import importlib
import logging
import os
import sys
from collections.abc import Sequence

from midge.errors import InputError, MidgeError, is_interruption, lost_interrupt
from midge.job import JOBS, job_named
from midge.signals import interrupting, repeat_soon

# Besides the jobs. A name: the module here that has `add_NAME(parser)`, and what it does.
COMMANDS = {
    "demo": ("recordings", "run every job on simulated scenes through the virtual board"),
    "info": ("recordings", "describe a recording"),
    "convert": ("recordings", "write a recording as AEDAT 4, .npz or CSV"),
    "led": ("led", "program a blinking LED marker, or write a code book"),
    "flash": ("boards", "install the firmware on a MicroPython board"),
    "verify": ("boards", "check a board against the host, bit for bit"),
    "doctor": ("boards", "say why a board or a camera is not usable"),
    "sim": ("sim", "make a simulated scene with its ground truth"),
    "train": ("recordings", "evolve ACT-CORNER weights on your photos"),
}
INTERRUPTED_STATUS = 130


def build_parser(chosen: Sequence[str]) -> argparse.ArgumentParser:
    """Only the `chosen` commands get their arguments, and so their imports."""
    parser = argparse.ArgumentParser(prog="midge", description="Vision for small robots.")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, (module, summary) in (JOBS | COMMANDS).items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name in chosen and name in JOBS:
            importlib.import_module("midge.cli.jobs").add_arguments(command, job_named(name))
        elif name in chosen:
            getattr(importlib.import_module(f"midge.cli.{module}"), f"add_{name}")(command)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    if "_ARGCOMPLETE" in os.environ:  # the shell is asking what could come next
        import argcomplete

        argcomplete.autocomplete(build_parser([*JOBS, *COMMANDS]))
    logging.basicConfig(format="midge: %(message)s")
    for name in ("midge", "midge.jit"):  # the second still speaks while a job warms up in silence
        logging.getLogger(name).setLevel(logging.INFO)
    sys.unraisablehook = _repeat_lost_interrupt
    try:
        with interrupting():
            arguments = build_parser(argv[:1]).parse_args(argv)
            status: int | None = arguments.run(arguments)
        sys.stdout.flush()
        return status or 0
    except MidgeError as error:
        return _report(error, error.exit_status)
    except BrokenPipeError:
        return 0
    except OSError as error:
        return _report(error, InputError.exit_status)
    except BaseException as error:
        if not is_interruption(error):
            raise
        return INTERRUPTED_STATUS
    finally:
        _drop_unwritable_output()


def _report(error: Exception, status: int) -> int:
    with contextlib.suppress(OSError):
        print(f"midge: {error}", file=sys.stderr)
    return status


def _drop_unwritable_output() -> None:
    """Or Python tries again as it exits, complains, and changes the exit status."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _repeat_lost_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """Python discards a Ctrl-C that comes in a callback or a finaliser, and Numba runs many while it compiles."""
    if isinstance(lost.exc_value, KeyboardInterrupt):
        lost_interrupt.set()
        repeat_soon()
    else:
        sys.__unraisablehook__(lost)
