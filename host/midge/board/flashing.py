"""`midge.flash`: choose a build for the board, install it, and see it run."""

import logging
from dataclasses import dataclass

from midge.board.bundle import SEAL, bundle
from midge.board.files import BoardFiles, Changes, Startup
from midge.board.interpreter import Interpreter, read_interpreter
from midge.board.link import attach
from midge.board.ports import find_port, open_port
from midge.board.repl import BoardCodeError, Repl, raw_repl
from midge.compiler import builds_for
from midge.errors import BoardError, InputError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Flashed:
    port: str
    interpreter: Interpreter
    build: str
    library: bool  # the board has midge_core and no firmware
    changes: Changes


def flash(board: str = "auto", *, library: bool = False, build: str | None = None) -> Flashed:
    """Install the firmware on the board at a port, or on the one that "auto" finds.

    `library` installs only `midge_core`, for a program of your own, and leaves main.py alone. `build` is "native" or
    "viper"; left out, it is the fastest that the board runs.
    """
    if board == "virtual":
        raise InputError("the virtual board has nothing to flash: it always runs this version's firmware")
    port = find_port(board)
    with open_port(port) as serial_port, raw_repl(serial_port) as repl:
        interpreter = read_interpreter(repl)
        builds = builds_for(interpreter.architecture)
        build = build or builds[0]
        if build not in builds:
            raise InputError(f"{interpreter} has no {build!r} build. Choose {' or '.join(builds)}")
        files = BoardFiles(repl)
        startup = Startup.of(files)
        # Firmware left as it is would no longer match the library, and the board's main.py may be using it.
        only_core = library and not files.has_package("midge_board") and not startup.firmware
        if library and not only_core:
            log.info("the board also has the firmware, which is kept in step with the library")
        log.info("installing the %s build for %s", build, interpreter)
        main_program = None if library else Startup(firmware=True, marker=startup.marker).program
        changes = files.install(bundle(interpreter.architecture, build, only_core), main_program, SEAL)
        repl.reset()  # boot.py may have imported the old files
        _check_import(repl, files.lib, "midge_core" if only_core else "midge_board")
    if not library:
        with open_port(port) as serial_port:
            if (running := attach(serial_port)[0].info.build) != build:
                raise BoardError(f"the board on {port} answers with the {running} build. Flash it again")
    return Flashed(port, interpreter, build, only_core, changes)


def _check_import(repl: Repl, lib: str, package: str) -> None:
    try:
        repl.run(f"import {package}, midge_core")
    except BoardCodeError as error:
        raise BoardError(
            f"{package} is installed on {repl.port}, but importing it raises {error.reason}. "
            f"Check that boot.py leaves memory free and {lib} in sys.path"
        ) from None
    for name in (package, "midge_core"):
        if not (file := repl.evaluate(f"{name}.__file__")).startswith(f"{lib}/"):
            raise BoardError(f"{file} on {repl.port} hides the {name} installed in {lib}. Rename or remove it")
