"""Requests to a board, one at a time, repeated until the reply comes whole."""

import time

import serial

from midge.board.ports import OTHER_READERS
from midge.errors import BoardError
from midge_core import protocol

CAPACITY_BYTES = 0xFFFF
MAX_ATTEMPTS = 30
GIVE_UP_S, GIVE_UP_ROUND_TRIPS = 10.0, 60  # whichever is longer, so that a slow board gets as many tries
FIRST_TIMEOUT_S, SHORTEST_TIMEOUT_S, LONGEST_TIMEOUT_S = 2.0, 0.1, 4.0
FORGETTING = 0.8  # so that one slow reply does not slow every later recovery
POLL_MS = 10
READ_AHEAD_BYTES = 1024  # the largest input buffer that a board has


class NoMemoryError(BoardError):
    """The board could not allocate what a job needs."""


class SerialStream:
    """A serial port as a protocol.Stream."""

    PATIENCE_S = 0.5  # between two bytes of a payload

    def __init__(self, port: serial.Serial) -> None:
        self._port = port
        self._received, self._unsent = bytearray(), bytearray()

    def _fetch(self, timeout_s: float) -> bool:
        if self._port.timeout != timeout_s:  # setting it reconfigures the port
            self._port.timeout = timeout_s
        data = self._port.read(max(self._port.in_waiting, 1))
        self._received += data
        return bool(data)

    def wait(self, timeout_ms: int) -> bool:
        if self._unsent:
            unsent, self._unsent = self._unsent, bytearray()
            self._port.write(unsent)
        return bool(self._received) or self._fetch(timeout_ms / 1000)

    def readinto(self, buffer: bytearray, count: int) -> int:
        deadline_s = time.monotonic() + LONGEST_TIMEOUT_S  # a board that restarts in mid-frame may print for ever
        while len(self._received) < count and time.monotonic() < deadline_s and self._fetch(self.PATIENCE_S):
            pass
        count = min(count, len(self._received))
        buffer[:count] = self._received[:count]
        del self._received[:count]
        return count

    def write(self, buffer: bytearray, count: int) -> None:
        """Goes out at the next `wait`, in one piece, so that a host that is killed seldom leaves half a frame."""
        self._unsent += buffer[:count]


class Requester:
    """The board remembers its last reply by sequence number, so a repeated request is never applied twice."""

    def __init__(self, stream: "protocol.Stream", name: str) -> None:
        self.name = name
        self.repeats = 0
        self._stream = stream
        self._channel = protocol.Channel(stream, CAPACITY_BYTES)
        self._sequence = 0
        self._slowest_s: dict[tuple[int, int], float] = {}  # by kind and size of request

    def hello(self, timeout_s: float) -> bytes | None:
        """One try. Its bytes hold no control key and no line end, so a REPL that gets them does nothing."""
        self._sequence = 0
        try:
            self._channel.send(protocol.HELLO, self._sequence, 0)
            return self._payload() if self._await(protocol.HELLO, timeout_s) == protocol.HELLO else None
        except OSError as error:
            raise self._lost(error) from None

    def request(self, kind: int, payload: bytes | bytearray | memoryview) -> bytes:
        self._sequence = (self._sequence + 1) % 256
        self._channel.outgoing[: len(payload)] = payload
        try:
            answer = self._repeat(kind, len(payload))
        except OSError as error:
            raise self._lost(error) from None
        if answer == protocol.NO_MEMORY:
            raise NoMemoryError(
                f"the board on {self.name} has too little memory for this job. Free some in its boot.py"
            )
        if answer == protocol.REFUSED:
            reason = self._payload().decode(errors="replace")
            raise BoardError(f"the board on {self.name} refused a request: {reason}. Run the command again")
        return self._payload()

    def _repeat(self, kind: int, length: int) -> int:
        shape = kind, length.bit_length()
        slowest_s = self._slowest_s.get(shape)
        timeout_s = FIRST_TIMEOUT_S if slowest_s is None else max(4 * slowest_s, SHORTEST_TIMEOUT_S)
        first_s = time.monotonic()
        for attempt in range(MAX_ATTEMPTS):
            sent_s = time.monotonic()
            self._channel.send(kind, self._sequence, length)
            answer = self._await(kind, timeout_s)
            now_s = time.monotonic()
            if answer in (kind, protocol.NO_MEMORY, protocol.REFUSED):
                if not attempt:  # a later reply may be to any of the attempts
                    self._slowest_s[shape] = max(FORGETTING * (slowest_s or 0), now_s - sent_s)
                elif slowest_s:  # Karn's rule: keep the longer timeout, or one that is too short is never mended
                    self._slowest_s[shape] = timeout_s / 4
                return answer
            if now_s - first_s > max(GIVE_UP_S, GIVE_UP_ROUND_TRIPS * (slowest_s or 0)):
                break
            self.repeats += 1
            if answer == protocol.SILENCE:
                timeout_s = min(2 * timeout_s, LONGEST_TIMEOUT_S)
                if now_s - sent_s > 0.7 * protocol.STALL_MS / 1000:
                    # A board stalled this long takes byte 0x03 for Ctrl-C, so finish its read with zeros first.
                    self._stream.write(bytearray(length + READ_AHEAD_BYTES), length + READ_AHEAD_BYTES)
        raise BoardError(f"the board on {self.name} stopped answering. Check the cable, {OTHER_READERS}, and try again")

    def _await(self, kind: int, timeout_s: float) -> int:
        """Passes over stray bytes, and over late replies to earlier requests."""
        deadline_s = time.monotonic() + timeout_s
        while time.monotonic() < deadline_s:
            answer = self._channel.receive(POLL_MS)
            expected = answer in (kind, protocol.AGAIN, protocol.DAMAGED, protocol.NO_MEMORY, protocol.REFUSED)
            if expected and self._channel.sequence == self._sequence:
                return answer
        return protocol.SILENCE

    def _payload(self) -> bytes:
        return bytes(self._channel.incoming[: self._channel.length])

    def _lost(self, error: OSError) -> BoardError:
        return BoardError(f"lost the board on {self.name} ({error}). Plug it in again, or {OTHER_READERS}")
