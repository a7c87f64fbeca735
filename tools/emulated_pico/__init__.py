"""An emulated Raspberry Pi Pico: real MicroPython on rp2040js, behind a pty. See docs/boards.md."""

from tools.emulated_pico.errors import EmulatorCrashError
from tools.emulated_pico.pico import Edge, EmulatedPico, read_edges

__all__ = ["Edge", "EmulatedPico", "EmulatorCrashError", "read_edges"]
