"""Run code on a board through MicroPython's raw REPL. mpremote speaks the protocol; here every wait has an end."""

import ast
import contextlib
import struct
import time
from collections.abc import Iterator
from typing import Any

import serial
from mpremote.transport import TransportError
from mpremote.transport_serial import SerialTransport

from midge.board.ports import OTHER_READERS, TIMEOUT_S
from midge.board.uf2 import INSTALL_MICROPYTHON
from midge.errors import BoardError

SERVE = "import midge_board; midge_board.serve()"
RAW_BANNER = b"raw REPL; CTRL-B to exit\r\n"
SOFT_REBOOT = b"soft reboot\r\n"
ENTER_RAW, LEAVE_RAW, INTERRUPT, RESET, CTRL_C = b"\r\x01", b"\r\x02", b"\r\x03", b"\x04", b"\x03"
# The firmware takes Ctrl-C for what it is only after 50 ms of silence, or after a second of it in mid-frame.
SILENCE_S = 0.1
BANNER_WAITS_S = (0.3, 1.5, 2.0)
BOOT_WAIT_S = 5.0  # a boot.py that takes longer is interrupted: it may be the board's whole program
ANSWER_TIMEOUT_S = 15.0  # erasing a large flash sector
# A program that catches KeyboardInterrupt in a loop ends only if another comes while it handles one.
# Not many, since a board that has Ctrl-C off for a moment buffers them, and a full buffer hides the next.
VOLLEY_COUNT, VOLLEY_GAP_S = 40, 0.003


class BoardCodeError(BoardError):
    """Code sent to the board raised. `reason` is the last line of its traceback."""

    def __init__(self, port: str | None, traceback: bytes) -> None:
        self.reason = traceback.decode(errors="replace").strip().rpartition("\n")[2]
        super().__init__(f"the board on {port} raised {self.reason}. Plug it in again, and run `midge doctor`")


class NoFirmwareError(BoardError):
    """There is no MicroPython, or no midge on it. Unlike a damaged byte, this will not pass."""


class _Transport(SerialTransport):  # type: ignore[misc]
    """mpremote's transport, on a port that is already open."""

    def __init__(self, port: serial.Serial) -> None:
        self.serial = port
        self.use_raw_paste = True

    def read_until(self, _min_num_bytes: int, ending: bytes, **_: object) -> bytes:
        # mpremote's own polls every 10 ms, and never gives up on a device that keeps talking.
        data: bytes = self.serial.read_until(ending)
        if not data.endswith(ending):
            raise TransportError("no answer")
        return data


class Repl:
    """Made by `raw_repl`."""

    def __init__(self, serial_port: serial.Serial) -> None:
        self.port = serial_port.port
        self._serial = serial_port
        self._transport = _Transport(serial_port)

    def run(self, code: str) -> str:
        """Returns what the code printed. Put outside text into `code` with `!r`."""
        with self._talking():
            output, traceback = self._transport.exec_raw(code)
        if traceback:
            raise BoardCodeError(self.port, traceback)
        return str(output.decode(errors="replace"))

    def evaluate(self, expression: str) -> Any:
        """The value must have a literal's repr."""
        output = self.run(f"print(repr({expression}))")
        try:
            return ast.literal_eval(output)
        except (SyntaxError, ValueError):
            raise BoardError(
                f"the board on {self.port} printed {output[:80]!r} instead of an answer. "
                "Stop whatever its boot.py leaves running"
            ) from None

    def launch(self, code: str) -> None:
        """Start code that takes the port over. From the moment this returns, byte 0x03 is data to it."""
        with self._talking():
            self._transport.exec_raw_no_follow(f"import micropython; micropython.kbd_intr(-1); print(end='!')\n{code}")
            self._transport.read_until(1, b"!")

    def reset(self) -> None:
        """Stop whatever runs, and come to a fresh interpreter that has not run main.py."""
        with self._talking():
            tries = enumerate(BANNER_WAITS_S)
            if not any(self._interrupt(wait_s, insist=bool(later)) for later, wait_s in tries):
                raise NoFirmwareError(
                    f"no MicroPython answers on {self.port}. If the board has it, {OTHER_READERS}, and plug it in "
                    "again; a program that ignores Ctrl-C must be removed, as docs/boards.md tells. "
                    f"Otherwise: {INSTALL_MICROPYTHON}"
                )
        with self._talking():
            self._serial.write(RESET)
            self._transport.read_until(1, SOFT_REBOOT)
            if not self._banner_comes(BOOT_WAIT_S):
                self._volley()
                self._transport.read_until(1, RAW_BANNER)

    def restart(self) -> None:
        """Leave the REPL, and let the board run its boot.py and main.py."""
        with self._talking():
            self._serial.write(INTERRUPT + LEAVE_RAW)
            self._transport.read_until(1, b">>> ")
            self._serial.write(RESET)
            self._transport.read_until(1, SOFT_REBOOT)

    def _interrupt(self, wait_s: float, insist: bool) -> bool:
        if insist:
            self._volley()
        for keys in (INTERRUPT, ENTER_RAW):  # apart, since Ctrl-C clears the board's input
            time.sleep(SILENCE_S)
            self._serial.read(self._serial.in_waiting)
            self._serial.write(keys)
        return self._banner_comes(wait_s)

    def _volley(self) -> None:
        for _ in range(VOLLEY_COUNT):
            self._serial.write(CTRL_C)
            time.sleep(VOLLEY_GAP_S)

    def _banner_comes(self, wait_s: float) -> bool:
        self._serial.timeout = wait_s
        return self._serial.read_until(RAW_BANNER).endswith(RAW_BANNER)

    @contextlib.contextmanager
    def _talking(self) -> Iterator[None]:
        """Lend the port our timeouts, and turn its failures into BoardError."""
        timeouts = self._serial.timeout, self._serial.write_timeout
        try:
            self._serial.timeout, self._serial.write_timeout = ANSWER_TIMEOUT_S, TIMEOUT_S
            yield
        except (OSError, TransportError, struct.error) as error:
            raise BoardError(
                f"the board on {self.port} stopped answering ({error}). Plug it in again, or {OTHER_READERS}"
            ) from None
        finally:
            with contextlib.suppress(OSError):  # unplugged
                self._serial.timeout, self._serial.write_timeout = timeouts


@contextlib.contextmanager
def raw_repl(serial_port: serial.Serial) -> Iterator[Repl]:
    """Borrow the board. However the block ends, the board goes back to its own program."""
    repl = _fresh(serial_port)
    with _restarting_on_error(repl):
        yield repl
    repl.restart()


def start_firmware(serial_port: serial.Serial) -> None:
    """Stop whatever the board runs and start the installed firmware, which is listening when this returns."""
    repl = _fresh(serial_port)
    with _restarting_on_error(repl):
        require_firmware(repl)
    repl.launch(SERVE)


def require_firmware(repl: Repl) -> None:
    try:
        repl.run("import midge_board.hardware")  # which needs the seal of a finished flash
    except BoardCodeError as error:
        absent = "no module named 'midge_board'" in error.reason
        trouble = "is not installed" if absent else f"does not load ({error.reason}), as after a flash cut short,"
        kind = NoFirmwareError if absent else BoardError
        raise kind(f"midge's firmware {trouble} on {repl.port}. Run `midge flash`") from None


def _fresh(serial_port: serial.Serial) -> Repl:
    repl = Repl(serial_port)
    repl.reset()
    return repl


@contextlib.contextmanager
def _restarting_on_error(repl: Repl) -> Iterator[None]:
    try:
        yield
    except BaseException:
        with contextlib.suppress(BoardError):  # the first error is the one to tell
            repl.restart()
        raise
