"""The virtual board: the real firmware loop in a thread, behind the real wire protocol, running the real Thumb code."""

import operator
import threading
import time

from midge.board.bundle import firmware_hash
from midge.board.thumb_machine import ARENA_BYTES, ThumbKernels
from midge.compiler.cache import installed_program
from midge_board.server import Server

PATIENCE_S = 0.05  # the host's, for the rest of a reply


class Wire:
    """Bytes on their way in one direction."""

    def __init__(self) -> None:
        self._failure: Exception | None = None
        self._data = bytearray()
        self._changed = threading.Condition()

    def put(self, data: bytes | bytearray) -> None:
        with self._changed:
            self._data += data
            self._changed.notify()

    def close(self, failure: Exception) -> None:
        """The reader raises `failure` when it runs out of bytes."""
        with self._changed:
            self._failure = failure
            self._changed.notify()

    def wait(self, count: int, timeout_s: float | None) -> bool:
        if len(self._data) >= count:
            return True
        with self._changed:
            self._changed.wait_for(lambda: len(self._data) >= count or self._failure, timeout_s)
        if self._failure and len(self._data) < count:
            raise self._failure
        return len(self._data) >= count

    def take(self, count: int) -> bytearray:
        with self._changed:
            taken = self._data[:count]
            del self._data[:count]
        return taken


class WireEnd:
    """A protocol.Stream. With no `patience_s` a read blocks until it is full, as a board's does."""

    def __init__(self, incoming: Wire, outgoing: Wire, patience_s: float | None) -> None:
        self._incoming, self._outgoing, self._patience_s = incoming, outgoing, patience_s

    def wait(self, timeout_ms: int) -> bool:
        return self._incoming.wait(1, timeout_ms / 1000)

    def readinto(self, buffer: bytearray, count: int) -> int:
        self._incoming.wait(count, self._patience_s)
        data = self._incoming.take(count)
        buffer[: len(data)] = data
        return len(data)

    def write(self, buffer: bytearray, count: int) -> None:
        self._outgoing.put(buffer[:count])


class VirtualHardware:
    name = "virtual Cortex-M0+"
    clock_hz = 0  # Unicorn counts no cycles, so kernel times are the host's
    payload_bytes = request_bytes = 60_000  # each kernel call costs a fixed time here, so fewer is faster
    ticks_diff = staticmethod(operator.sub)

    def __init__(self) -> None:
        self.kernels, self.firmware_hash = ThumbKernels(installed_program()), firmware_hash()

    def ticks_us(self) -> int:
        return time.perf_counter_ns() // 1000

    def free_bytes(self) -> int:
        return ARENA_BYTES


class VirtualBoard:
    """Runs from construction until `close`. `port` is the host's end of the cable."""

    def __init__(self, hardware: VirtualHardware | None = None, wires: tuple[Wire, Wire] | None = None) -> None:
        self._to_board, self._to_host = wires or (Wire(), Wire())
        self.port = WireEnd(self._to_host, self._to_board, patience_s=PATIENCE_S)
        server = Server(WireEnd(self._to_board, self._to_host, patience_s=None), hardware or VirtualHardware())
        self._thread = threading.Thread(target=self._run, args=(server,), daemon=True)
        self._thread.start()

    def _run(self, server: Server) -> None:
        try:
            server.run()
            raise ConnectionError("its firmware took a byte for Ctrl-C")
        except Exception as error:
            self._to_host.close(error)

    def close(self) -> None:
        self._to_board.close(ConnectionError("unplugged"))
        self._thread.join()
