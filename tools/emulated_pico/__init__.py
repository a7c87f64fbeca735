"""An emulated Raspberry Pi Pico: real MicroPython on rp2040js, behind a pty. See docs/boards.md."""

from tools.emulated_pico.errors import EmulatorCrashError, EmulatorUnavailableError
from tools.emulated_pico.pico import Edge, EmulatedPico, read_edges

__all__ = ["Edge", "EmulatedPico", "EmulatorCrashError", "EmulatorUnavailableError", "read_edges"]
