"""The command loop. It answers every whole request once, and a repeated one with the same reply."""

import json

from midge_board.jobs import JOBS
from midge_core import protocol

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from typing import Any

CTRL_C, RETURN = 3, 13
RESERVED_BYTES = 24_000  # for the rest of a job, and for holes in the heap


class Server:
    def __init__(self, stream: "protocol.Stream", hardware: "Any") -> None:
        self._hardware = hardware
        self._channel = protocol.Channel(stream, hardware.payload_bytes, hardware.kernels)
        self._job: Any = None
        self._sequence = -1
        self._reply_kind = self._reply_length = 0

    def run(self) -> None:
        """Returns when someone types Ctrl-C, as mpremote does. Amid other bytes, 0x03 is a damaged frame's data."""
        channel, previous = self._channel, protocol.SILENCE
        while True:
            kind = channel.receive(protocol.QUIET_MS)
            if kind == protocol.STRAY and channel.last_byte[0] == RETURN and previous >= protocol.SILENCE:
                previous = protocol.SILENCE  # a key, as no damaged frame came before it
                continue
            if kind == protocol.STRAY and channel.last_byte[0] == CTRL_C and previous == protocol.SILENCE:
                kind = channel.receive(protocol.QUIET_MS)  # after a damaged sync byte comes a letter
                if kind == protocol.SILENCE or (kind == protocol.STRAY and channel.last_byte[0] <= RETURN):
                    return
            previous = kind
            if kind == protocol.DAMAGED:
                channel.send(protocol.AGAIN, channel.sequence, 0)
            elif kind >= 0:
                if kind == protocol.HELLO or channel.sequence != self._sequence:
                    self._sequence = channel.sequence
                    self._answer(kind)
                channel.send(self._reply_kind, self._sequence, self._reply_length)

    def _answer(self, kind: int) -> None:
        try:
            self._reply_kind, self._reply_length = kind, self._apply(kind)
        except MemoryError:
            self._reply_kind, self._reply_length = protocol.NO_MEMORY, 0
        except ValueError as error:
            self._reply_kind, self._reply_length = protocol.REFUSED, self._put_text(str(error))
        except Exception as error:  # or the REPL would get the host's next bytes, as if typed
            self._job = None
            self._reply_kind, self._reply_length = protocol.REFUSED, self._put_text(f"it raised {error!r}")

    def _apply(self, kind: int) -> int:
        channel = self._channel
        if kind == protocol.FEED:
            if self._job is None:
                raise ValueError("it has no job, so it must have restarted")
            length: int = self._job.feed(channel.incoming, channel.length, channel.outgoing)
            return length
        if kind != protocol.HELLO and kind not in JOBS:
            raise ValueError("it does not know that command")
        self._job = None
        free_bytes = self._hardware.free_bytes()  # this also collects the last job's memory
        if kind == protocol.HELLO:
            return self._put_text(json.dumps(self._description(free_bytes)))
        self._job = JOBS[kind](kind, channel.incoming, self._hardware)
        return 0

    def _description(self, free_bytes: int) -> "dict[str, object]":
        hardware = self._hardware
        return {
            "protocol_version": protocol.VERSION,
            "kernel_hash": hardware.kernels.KERNEL_HASH,
            "firmware_hash": hardware.firmware_hash,
            "build": hardware.kernels.BUILD,
            "architecture": hardware.kernels.ARCHITECTURE,
            "name": hardware.name,
            "clock_hz": hardware.clock_hz,
            "free_bytes": free_bytes,
            "max_frame_pixels": max(free_bytes - RESERVED_BYTES, 0),
            "max_payload_bytes": hardware.request_bytes,
        }

    def _put_text(self, text: str) -> int:
        data = text.encode()
        self._channel.outgoing[: len(data)] = data
        return len(data)
