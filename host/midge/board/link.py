"""A connection to a board's firmware."""

import contextlib
import functools
import json
import logging
import struct
from collections.abc import Callable, Container
from dataclasses import dataclass, fields
from typing import Self

import serial

from midge.board.ports import find_port, open_port
from midge.board.requests import CAPACITY_BYTES, NoMemoryError, Requester, SerialStream
from midge.board.sensing import Sensing
from midge.errors import BoardError, MismatchError
from midge_core import _kernels, protocol

log = logging.getLogger(__name__)

VIRTUAL = "virtual"
RUNNING_TIMEOUT_S = 0.5  # for firmware that is already running
HELLO_TIMEOUTS_S = (0.5, 0.5, 1.0, 2.0)
START_TRIES = 3  # the REPL has no check against damaged bytes
MIN_PAYLOAD_BYTES = struct.calcsize(protocol.FLOW_SETTINGS)


@dataclass(frozen=True)
class BoardInfo:
    protocol_version: int
    kernel_hash: str
    firmware_hash: str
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
        self.restart: Callable[[], object] | None = None
        self.resources = contextlib.ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> str:
        raise TypeError(f"the board on {self.port} cannot be pickled or copied, and nor can a job that runs on it")

    def close(self) -> None:
        self.resources.close()

    def start(self, owner: object, kind: int, settings: bytes) -> None:
        self.job = None
        if self.sensing:
            self.sensing.start(kind, settings)
        else:
            self._start_fed_job(kind, settings)
        self.job = owner

    def _start_fed_job(self, kind: int, settings: bytes) -> None:
        try:
            self.requester.request(kind, settings)
        except NoMemoryError:
            if not self.restart:
                raise
            self.restart()  # earlier jobs may have left the heap in pieces
            self.requester.request(kind, settings)

    def feed(self, data: bytes | memoryview, sizes: Container[int]) -> bytes:
        """Give the running job its next input, and return its output, whose length must be among `sizes`."""
        job, self.job = self.job, None  # if this is interrupted, nobody knows how much the job has had
        reply = self.requester.request(protocol.FEED, data)
        time_us, output = reply[: protocol.TIME_BYTES], reply[protocol.TIME_BYTES :]
        if len(output) not in sizes or (reply and not output):
            raise self.senseless(f"a reply of {len(reply)} bytes")
        self.job = job
        self.kernel_us += int.from_bytes(time_us, "little")
        return output

    def senseless(self, what: str) -> BoardError:
        return BoardError(f"the board on {self.port} sent {what}, which makes no sense. Run `midge flash`")

    def mismatch(self, count: int, place: str) -> MismatchError:
        self.mismatches += count
        return MismatchError(
            f"the board on {self.port} ({self.info.build} build) differs from the host at {place}. "
            "Run `midge flash` to check and mend its files"
        )

    def _checked(self, description: bytes) -> BoardInfo:
        from midge.board.bundle import firmware_hash  # a run with no board is spared the compiler's imports

        senseless = self.senseless(f"the greeting {description[:40]!r}")
        try:
            told = json.loads(description)
            versions = told["protocol_version"], told.get("kernel_hash"), told.get("firmware_hash")
        except (ValueError, TypeError, KeyError, RecursionError):
            raise senseless from None
        if versions != (protocol.VERSION, _kernels.KERNEL_HASH, firmware_hash()):
            raise BoardError(f"the firmware on {self.port} is from another version of midge. Run `midge flash`")
        if any(type(told.get(field.name)) is not field.type for field in fields(BoardInfo)):
            raise senseless
        info = BoardInfo(**{field.name: told[field.name] for field in fields(BoardInfo)})
        counts = info.clock_hz, info.free_bytes, info.max_frame_pixels
        if not (MIN_PAYLOAD_BYTES <= info.max_payload_bytes <= CAPACITY_BYTES and all(0 <= n < 2**32 for n in counts)):
            raise senseless
        return info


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


def attach(port: serial.Serial) -> tuple[Board, bool]:
    """The board on an open port, and whether its firmware had to be started."""
    requester = Requester(SerialStream(port), str(port.port))
    description = requester.hello(RUNNING_TIMEOUT_S)
    restart = functools.partial(_start_and_greet, port, requester, START_TRIES)
    board = Board(requester, description or restart())
    board.restart = restart
    return board, not description


def connect(board: str = "auto") -> Board:
    """`board` is "auto", a serial port or "virtual". Use the result in a `with` block."""
    with contextlib.ExitStack() as resources:
        if board == VIRTUAL:
            from midge.board.virtual import VirtualBoard

            virtual = resources.enter_context(contextlib.closing(VirtualBoard()))
            requester = Requester(virtual.port, "the virtual port")
            connected = Board(requester, greet(requester))
        else:
            connected, started = attach(resources.enter_context(open_port(find_port(board))))
            if started:
                log.info("started the firmware on %s. To run a program of your own there, reset it", connected.port)
        connected.resources = resources.pop_all()
        return connected
