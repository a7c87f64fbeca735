import argparse
import contextlib
import logging
import signal
import sys
from pathlib import Path

from midge.errors import MidgeError
from tools.debian import UnavailableError
from tools.emulated_pico import EmulatedPico, EmulatorCrashError
from tools.emulated_pico.build import build


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m tools.emulated_pico", description="Serve an emulated Pico and print its port, until Ctrl-C."
    )
    parser.add_argument("--build", action="store_true", help="only build and cache the emulator")
    parser.add_argument("--flash", type=Path, metavar="FILE", help="keep the board's flash in this file")
    parser.add_argument("--edges", type=Path, metavar="FILE", help="log GPIO edges: pin, level, nanoseconds")
    arguments = parser.parse_args()
    logging.basicConfig(format="emulated Pico: %(message)s", level=logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if arguments.build:
            build()
            return
        with EmulatedPico(arguments.edges, arguments.flash) as pico, contextlib.suppress(KeyboardInterrupt):
            print(pico.port, flush=True)
            pico.wait()
    except (EmulatorCrashError, UnavailableError, MidgeError, OSError) as error:
        sys.exit(str(error))


main()
