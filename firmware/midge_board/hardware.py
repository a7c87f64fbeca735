"""What the firmware needs from a MicroPython board. The virtual board has its own versions of both classes."""

import gc
import select
import sys
import time

import machine
import micropython

from midge_board._seal import FIRMWARE_HASH
from midge_core import _kernels
from midge_core.protocol import STALL_MS

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from collections.abc import Callable

CTRL_C = 3
WATCHES_PER_STALL = 2
# These ports make the host wait when their input buffer is full. The others drop bytes, so a whole request must fit.
WAITING_PLATFORMS = ("rp2", "mimxrt", "alif", "samd")
SMALL_REQUEST_BYTES = 240  # an ESP32 buffers 260 bytes, and some STM32 boards 256


class Console:
    """The REPL's port as a stream of plain bytes."""

    def __init__(self) -> None:
        # The stubs give these streams CPython's methods, which take no count.
        self.write: Callable[[bytearray, int], object] = sys.stdout.buffer.write  # type: ignore[assignment]
        self._readinto = sys.stdin.buffer.readinto  # type: ignore[union-attr]
        self._poller = select.poll()
        self._poller.register(sys.stdin, select.POLLIN)
        self._watches = -1  # since the present read began
        try:
            self._timer = machine.Timer(-1)
        except ValueError:  # the ESP32 has no software timers
            self._timer = machine.Timer(0)
        self._timer.init(period=STALL_MS // WATCHES_PER_STALL, callback=self._watch)
        micropython.kbd_intr(-1)

    def close(self) -> None:
        self._timer.deinit()
        micropython.kbd_intr(CTRL_C)

    def wait(self, timeout_ms: int) -> bool:
        for _ in self._poller.ipoll(timeout_ms):  # unlike poll, it makes no list
            return True
        return False

    def readinto(self, buffer: bytearray, count: int) -> int:
        self._watches = 0
        self._readinto(buffer, count)
        self._watches = -1
        micropython.kbd_intr(-1)
        return count

    def _watch(self, _timer: object) -> None:
        """A read has no timeout. If the host died in mid-frame, Ctrl-C is the only way out."""
        if self._watches >= 0:
            self._watches += 1
        if self._watches > WATCHES_PER_STALL:
            micropython.kbd_intr(CTRL_C)


class Hardware:
    kernels, firmware_hash = _kernels, FIRMWARE_HASH
    payload_bytes = 4096
    request_bytes = payload_bytes if sys.platform in WAITING_PLATFORMS else SMALL_REQUEST_BYTES

    def __init__(self) -> None:
        self.name = sys.implementation._machine
        self.ticks_us, self.ticks_diff = time.ticks_us, time.ticks_diff
        clocks_hz = machine.freq()
        self.clock_hz = clocks_hz[0] if isinstance(clocks_hz, tuple) else clocks_hz  # an STM32 lists its buses too

    def free_bytes(self) -> int:
        """Once the last job's buffers and kernels are gone."""
        _kernels.unload()
        gc.collect()
        return gc.mem_free()
