"""A connection to a board's firmware."""

import contextlib
import json
import struct
from dataclasses import dataclass, fields
from typing import Self

import serial

from midge.board.ports import find_port, open_port
from midge.board.requests import Requester, SerialStream
from midge.board.sensing import Sensing
from midge.errors import BoardError, MismatchError
from midge_core import _kernels, protocol

VIRTUAL = "virtual"
RUNNING_TIMEOUT_S = 0.5  # for firmware that is already running
HELLO_TIMEOUTS_S = (0.5, 0.5, 1.0, 2.0)
START_TRIES = 3  # the REPL has no check against damaged bytes


@dataclass(frozen=True)
class BoardInfo:
    protocol_version: int
    kernel_hash: str
    build: str
    architecture: str
    name: str
    clock_hz: int  # 0 on the virtual board, which counts no cycles
    free_bytes: int
    max_frame_pixels: int
    max_payload_bytes: int


class Board:
    """Made by `midge.connect`. It runs one job at a time, and counts what was checked against the host."""

    def __init__(self, requester: Requester, description: bytes) -> None:
        self.port = requester.name
        self.info = self._checked(description)
        self.compared = self.mismatches = self.kernel_us = 0
        self.job: object = None  # whoever started the running job
        self.sensing: Sensing | None = None  # if it is the source `board:`
        self.requester = requester
        self.resources = contextlib.ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.resources.close()

    def start(self, owner: object, kind: int, settings: bytes) -> None:
        self.job = None
        if self.sensing:
            self.sensing.start(kind, settings)
        else:
            self.requester.request(kind, settings)
        self.job = owner

    def feed(self, data: bytes | memoryview) -> bytes:
        """Give the running job its next input, and return its output."""
        job, self.job = self.job, None  # if this is interrupted, nobody knows how much the job has had
        reply = self.requester.request(protocol.FEED, data)
        self.job = job
        if reply:
            self.kernel_us += struct.unpack_from("<I", reply)[0]
        return reply[protocol.TIME_BYTES :]

    def mismatch(self, count: int, place: str) -> MismatchError:
        self.mismatches += count
        return MismatchError(
            f"the board on {self.port} ({self.info.build} build) differs from the host at {place}. "
            "Run `midge flash` to check and mend its files"
        )

    def _checked(self, description: bytes) -> BoardInfo:
        told = json.loads(description)
        if (told["protocol_version"], told.get("kernel_hash")) != (protocol.VERSION, _kernels.KERNEL_HASH):
            raise BoardError(f"the firmware on {self.port} is from another version of midge. Run `midge flash`")
        return BoardInfo(**{field.name: told[field.name] for field in fields(BoardInfo)})


def greet(requester: Requester) -> bytes:
    """The description from firmware that should be running."""
    for timeout_s in HELLO_TIMEOUTS_S:
        if description := requester.hello(timeout_s):
            return description
    raise BoardError(f"the firmware on {requester.name} does not answer. Run `midge flash`, or `midge doctor`")


def _start_and_greet(port: serial.Serial, requester: Requester, tries: int) -> bytes:
    from midge.board.repl import NoFirmwareError, start_firmware

    try:
        start_firmware(port)
        return greet(requester)
    except BoardError as error:
        if tries == 1 or isinstance(error, NoFirmwareError):
            raise
    return _start_and_greet(port, requester, tries - 1)


def connect(board: str = "auto") -> Board:
    """`board` is "auto", a serial port or "virtual". Use the result in a `with` block."""
    with contextlib.ExitStack() as resources:
        if board == VIRTUAL:
            from midge.board.virtual import VirtualBoard

            virtual = resources.enter_context(contextlib.closing(VirtualBoard()))
            requester = Requester(virtual.port, "the virtual port")
            description = greet(requester)
        else:
            name = find_port(board)
            port = resources.enter_context(open_port(name))
            requester = Requester(SerialStream(port), name)
            description = requester.hello(RUNNING_TIMEOUT_S) or _start_and_greet(port, requester, START_TRIES)
        connected = Board(requester, description)
        connected.resources = resources.pop_all()
        return connected


def connect_if(board: str | Board | None) -> contextlib.AbstractContextManager[Board | None]:
    return connect(board) if isinstance(board, str) else board or contextlib.nullcontext()
