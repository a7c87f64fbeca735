"""Which MicroPython a board runs, and whether it can load midge's builds."""

from dataclasses import dataclass

from midge.board.repl import Repl
from midge.board.uf2 import INSTALL_MICROPYTHON
from midge.compiler import builds_for
from midge.errors import BoardError

MPY_FORMAT = (6, 3)  # MicroPython 1.23 and later
# mpy-cross's names, by the value of MP_NATIVE_ARCH_* in MicroPython's py/persistentcode.h.
ARCHITECTURES = {
    1: "x86",
    2: "x64",
    3: "armv6",
    4: "armv6m",  # Cortex-M0+
    5: "armv7m",
    6: "armv7em",
    7: "armv7emsp",  # Cortex-M4, M7 and M33
    8: "armv7emdp",
    9: "xtensa",
    10: "xtensawin",
    11: "rv32imc",
}


@dataclass(frozen=True)
class Interpreter:
    version: str
    machine: str
    architecture: str

    def __str__(self) -> str:
        return f"MicroPython {self.version} on {self.machine} ({self.architecture})"


def read_interpreter(repl: Repl) -> Interpreter:
    """Raises BoardError unless the board's MicroPython can run a build."""
    repl.run("import sys; python = sys.implementation")
    name, numbers, machine, mpy = repl.evaluate(
        "(python.name, python.version[:3], getattr(python, '_machine', sys.platform), getattr(python, '_mpy', 0))"
    )
    version = ".".join(map(str, numbers))
    mpy_format, architecture = (mpy & 0xFF, mpy >> 8 & 3), ARCHITECTURES.get(mpy >> 10 & 15, "")
    subject = f"MicroPython {version} on {repl.port}"
    if name != "micropython":
        raise BoardError(f"the board on {repl.port} runs {name}, not MicroPython. {INSTALL_MICROPYTHON}")
    if mpy_format < MPY_FORMAT:
        raise BoardError(f"{subject} is too old: midge needs 1.23 or later. {INSTALL_MICROPYTHON}")
    if mpy_format > MPY_FORMAT:
        raise BoardError(f"{subject} has a newer .mpy format than midge writes. Update midge, or use MicroPython 1.25")
    if not builds_for(architecture):
        lack = f"is for {architecture}, which midge has no build for" if architecture else "has no native code emitter"
        raise BoardError(f"{subject} {lack}. Use the standard MicroPython on a Cortex-M, ESP32 or 32-bit RISC-V board")
    return Interpreter(version, machine, architecture)
