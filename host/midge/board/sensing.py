"""The host's end of a board that reads its own sensor: steps on request, and now and then one repeated as a check."""

import struct
import time
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from midge.board.stage import packed
from midge.errors import BoardError
from midge_core import protocol, stages
from midge_core._kernels import BATCH_ROWS, SENSOR_COLUMNS

if TYPE_CHECKING:
    from midge.board.link import Board

CHECK_INTERVAL_S = 2.0


class Step(NamedTuple):
    t_us: int  # of a frame, by the board's clock
    dropped: int
    output: bytes
    input: bytes | None  # if it was sent


class Sensing:
    """As `board.sensing`, it makes every job that is started there take the sensor's input.

    A job then finds its result for the latest frame in `output`, or gets only the events that its filter keeps.
    """

    def __init__(self, board: "Board", size_index: int) -> None:
        self.kind = 0  # of the running stage
        self.size = 0, 0
        self.output: bytes | None = None  # None until a job's kernel has had a frame
        self.events_unsent = 0
        self._board, self._size_index = board, size_index
        self._twin: Any = None
        self._steps = self._last_number = 0
        self._check_due_s = 0.0

    @property
    def reads_events(self) -> bool:
        return self.kind in stages.ON_EVENT_SENSOR

    def start(self, kind: int, settings: bytes = b"") -> None:
        """Afterwards `size` is zero if the board has no such sensor."""
        self.kind, self.output = 0, None
        start = struct.pack(protocol.SENSOR_SETTINGS, kind, self._size_index)
        self._board.requester.request(protocol.SENSOR, start + settings)
        self.size = struct.unpack_from(protocol.SIZE_REPLY, self._ask(protocol.SIZE, least_bytes=4))
        self.kind, self._twin = kind, (stages.ON_EVENT_SENSOR | stages.ON_FRAME_SENSOR)[kind](settings)
        self.events_unsent = self._steps = self._last_number = 0
        self._check_due_s = 0.0

    def step(self) -> Step:
        """Raises MismatchError if this step is checked, and the host's output differs."""
        has_kernel = self.kind not in (protocol.ALL_EVENTS, protocol.ALL_FRAMES)
        # Not the first step, whose memory is blank, nor in a quiet scene, where there would be nothing to compare.
        checked = has_kernel and self._last_number > 0 and time.monotonic() >= self._check_due_s
        if checked:
            for index, buffer in enumerate(self._twin.memory):
                view = memoryview(buffer).cast("B")
                view[:] = self._fetch(protocol.MEMORY + index, len(view))
        reply = self._ask(protocol.STEP, least_bytes=protocol.STEP_REPLY_BYTES)
        kernel_us, t_us, number, dropped, length = struct.unpack_from(protocol.STEP_REPLY, reply)
        if length not in (self._twin.sizes or [self.size[0] * self.size[1]]):
            raise self._board.senseless(f"an output of {length} bytes")
        output = self._fetch(protocol.OUTPUT, length, reply[protocol.STEP_REPLY_BYTES :])
        self._steps, self._last_number = self._steps + 1, number
        self.events_unsent += (number - length // stages.EVENT_BYTES) * self.reads_events
        self.output = output if has_kernel else None
        if not checked:
            return Step(t_us, dropped, output, None if has_kernel else output)
        self._board.kernel_us += kernel_us
        return Step(t_us, dropped, output, self._check(number, output))

    def _check(self, number: int, theirs: bytes) -> bytes:
        if self.reads_events and number > BATCH_ROWS:
            raise BoardError(f"the board on {self._board.port} reports more events than it holds. Run `midge flash`")
        size_bytes = 2 * SENSOR_COLUMNS * number if self.reads_events else self.size[0] * self.size[1]
        given = self._fetch(protocol.INPUT, size_bytes)
        self._twin.run(np.frombuffer(given, np.uint8).copy(), number)
        self._board.compared += number if self.reads_events else 1
        self._check_due_s = time.monotonic() + CHECK_INTERVAL_S
        if (ours := packed(self._twin)) != theirs:
            first = next((i for i, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b), len(theirs))
            unit = "batch" if self.reads_events else "frame"
            raise self._board.mismatch(1, f"its sensor's {unit} {self._steps - 1}, byte {first} of the output")
        return given

    def _ask(self, what: int, offset: int = 0, least_bytes: int = 1) -> bytes:
        reply = self._board.requester.request(protocol.FEED, struct.pack("<I", offset << 8 | what))
        if len(reply) < least_bytes:
            raise self._board.senseless(f"a reply of {len(reply)} bytes")
        return reply

    def _fetch(self, what: int, length: int, start: bytes = b"") -> bytes:
        data = bytearray(start)
        while len(data) < length:
            data += self._ask(what, len(data))
        return bytes(data[:length])
