"""`midge.doctor`: walk from the host to the firmware, and say what to do about the first thing that is broken."""

import contextlib
import importlib
import subprocess
from collections.abc import Callable, Generator, Iterator
from typing import TYPE_CHECKING, NamedTuple

import mpy_cross
import serial

from midge.board.files import BoardFiles, Startup
from midge.board.interpreter import MPY_FORMAT, read_interpreter
from midge.board.ports import describe, find_port, open_port, usb_ports
from midge.board.repl import Repl, raw_repl, require_firmware
from midge.board.uf2 import boot_drives
from midge.errors import BoardError, MidgeError
from midge.extras import MissingExtraError

if TYPE_CHECKING:
    from midge.board.link import Board

_TRIAL_US = 300_000


class Check(NamedTuple):
    name: str
    ok: bool
    detail: str  # what was found; on a failure, also what to do


def doctor(board: str = "auto", *, source: str | None = None) -> list[Check]:
    """The checks up to the first that fails. The board is usable if none does.

    No file on the board changes. Its program is stopped for the checks, and then started again.
    With a `source`, such as "camera:" or "webcam:0", that is tried in place of the board.
    """
    if source is not None:
        return list(_try_source(source))
    checks = []

    def passes(name: str, probe: Callable[[], str]) -> bool:
        try:
            checks.append(Check(name, True, probe()))
        except BoardError as error:
            checks.append(Check(name, False, str(error)))
        return checks[-1].ok

    if not (passes("host build", _host_build) and passes("mpy-cross", _mpy_cross)):
        return checks
    if board == "virtual":
        passes("link", lambda: _link(board))
        return checks
    if board == "auto":
        passes("event camera", _event_camera)
    passes("USB ports", lambda: ", ".join(map(describe, usb_ports())) or "none")
    passes("boot drives", lambda: ", ".join(map(str, boot_drives())) or "none")
    if passes("board", lambda: find_port(board)):
        with contextlib.closing(_examine(checks[-1].detail)) as findings:
            all(passes(name, lambda: next(findings)) for name in ("access", "MicroPython", "firmware", "link"))
    return checks


def _host_build() -> str:
    try:
        importlib.import_module("midge_core._kernels")
    except ImportError as error:
        raise BoardError(f"the compiled kernels do not load ({error}). Install midge again with pip") from None
    return "loads"


def _mpy_cross() -> str:
    try:
        version: str = mpy_cross.run("--version", stdout=subprocess.PIPE, text=True).communicate()[0].strip()
    except OSError as error:
        version = str(error)
    if not version.endswith("mpy v{}.{}".format(*MPY_FORMAT)):
        raise BoardError(f"mpy-cross gives {version!r}. Run `pip install --force-reinstall 'mpy-cross==1.25.*'`")
    return version


def _examine(name: str) -> Generator[str, None, None]:
    """Access, MicroPython, firmware and link in one visit, so that the board's own program starts again only once."""
    with open_port(name) as port:
        yield "permitted, and not in use"
        with raw_repl(port) as repl:
            yield str(read_interpreter(repl))
            require_firmware(repl)
            at_power_on = Startup.of(BoardFiles(repl)).firmware
            yield "installed" + ("" if at_power_on else "; main.py does not start it, so a job stops what main.py runs")
            found = _link_then_reset(port, repl)
    yield found


def _link_then_reset(port: serial.Serial, repl: Repl) -> str:
    from midge.board.link import attach  # needs the host build, which may be the broken part

    try:
        return _described(attach(port)[0])
    finally:
        with contextlib.suppress(BoardError):
            repl.reset()


def _link(board: str) -> str:
    from midge.board.link import connect

    with connect(board) as connected:
        return _described(connected)


def _described(board: "Board") -> str:
    info = board.info
    clock = f"{info.clock_hz / 1e6:g} MHz, " if info.clock_hz else ""  # the virtual board has none
    return (
        f"answers and is current: {info.build} build, {clock}"
        f"{info.free_bytes // 1024} kB free, frames up to {info.max_frame_pixels:,} pixels"
    )


def _try_source(source: str) -> Iterator[Check]:
    from midge.app.info import info  # it needs the host build, which may be the broken part
    from midge.sources import read

    name = "opens"
    try:
        recording = read(source)
        yield Check(name, True, f"{recording.format}, {recording.width}x{recording.height}")
        name, trial = "delivers", recording.between(None, recording.origin_us() + _TRIAL_US)
        count = info(trial)[unit := "events" if recording.has_events else "frames"]
        if not count:
            raise BoardError(f"no {unit} in {_TRIAL_US / 1e6} s. Take off the lens cap, and wave a hand in front of it")
        yield Check(name, True, f"{count:,} {unit} in {_TRIAL_US / 1e6} s, {trial.losses()}")
    except MidgeError as error:
        yield Check(name, False, str(error))


def _event_camera() -> str:
    """Having none is no fault."""
    from midge.sources import read
    from midge.sources.devices.camera import NoCameraError

    try:
        return read("camera:").format
    except NoCameraError:
        return "none; `midge doctor camera:` says more"
    except MissingExtraError as error:
        return f"not looked for: {error}"
