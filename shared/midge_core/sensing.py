"""What a board does with its own sensor's input, and the messages for that. See docs/protocol.md.

A stage's `run` takes the input and one number, allocates nothing, and returns the length of its `output`. That depends
only on those and on the buffers in `memory`. So the host, given a copy of all three, can repeat any one step.
"""

import struct
from array import array

from midge_core import _kernels, protocol
from midge_core._kernels import (
    BATCH_ROWS,
    CORNER_COUNT,
    MAX_VECTORS,
    MAX_WAITING,
    QUEUE_SHIFT,
    QUEUE_WINDOW,
    QUEUE_WORDS,
    QUEUED,
    RESULT_WORDS,
    VECTOR_WORDS,
)
from midge_core.corners import CornerFinder
from midge_core.flow import OpticFlow, words
from midge_core.labeling import LabelingFilter

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from typing import Any

ALL_EVENTS, ALL_FRAMES = ord("e"), ord("f")  # stages that pass their input on; the others go by their job's kind
START = "<2B"  # the stage, and an index into FRAME_SIZES; then the stage's settings
FRAME_SIZES = (("QQVGA", 160, 120), ("QQQVGA", 80, 60), ("QVGA", 320, 240), ("VGA", 640, 480))
FILTER_SETTINGS = "<2H"  # window in ticks, and the shift from µs to ticks

# A feed is one of these, or MEMORY plus an index into `memory`; then an offset of 24 bits into that buffer.
SIZE, STEP, INPUT, OUTPUT, MEMORY = range(5)
SIZE_REPLY = "<2H"  # zeros if there is no such sensor
STEP_REPLY = "<5I"  # kernel time, a frame's time, the stage's number, drops, output length; then the output's start
STEP_REPLY_BYTES = 20
FRAME_CLOCK_MASK = 0x3FFFFFFF  # where MicroPython's ticks_us wraps
EVENT_BYTES = 8


class AllFrames:
    memory: "tuple[Any, ...]" = ()

    def __init__(self, settings: "Any", kernels: "Any" = _kernels) -> None:
        self.output: Any = None

    def run(self, frame: "Any", stride: int) -> int:
        self.output = frame
        return len(frame)


class Corners:
    """The output is that of the corner job."""

    memory: "tuple[Any, ...]" = ()

    def __init__(self, settings: "Any", kernels: "Any" = _kernels) -> None:
        width, height, *weights = struct.unpack_from(protocol.CORNERS_SETTINGS, settings)
        self._finder, self._kernels = CornerFinder(width, height, weights, kernels), kernels
        self.output = bytearray(8 * CORNER_COUNT + 1)

    def run(self, frame: "Any", stride: int) -> int:
        self.output[-1] = self._finder.find(frame)
        self._kernels.copy_bytes(self.output, 0, self._finder.corners, 8 * CORNER_COUNT)
        return len(self.output)


class Flow(OpticFlow):
    """The output is that of the flow job."""

    def __init__(self, settings: "Any", kernels: "Any" = _kernels) -> None:
        width, height, left, top, roi_width, roi_height, *weights = struct.unpack_from(protocol.FLOW_SETTINGS, settings)
        super().__init__(width, height, (left, top, roi_width, roi_height), weights, kernels)
        self._saved_turn = bytearray(1)
        self.memory = self.state, self.vectors, self._pyramids, self._corners, self._candidates, self._saved_turn
        self.output = bytearray(4 * (RESULT_WORDS + VECTOR_WORDS * MAX_VECTORS))

    def run(self, frame: "Any", stride: int) -> int:
        self._turn = self._saved_turn[0]
        vector_bytes = 4 * VECTOR_WORDS * self.track(frame, stride)
        self._saved_turn[0] = self._turn
        self._kernels.copy_bytes(self.output, 0, self.state, 4 * RESULT_WORDS)
        self._kernels.copy_bytes(self.output, 4 * RESULT_WORDS, self.vectors, vector_bytes)
        return 4 * RESULT_WORDS + vector_bytes


class AllEvents:
    """The output is events as kernels/event_queue.py lays them out."""

    def __init__(self, settings: "Any", kernels: "Any" = _kernels) -> None:
        self._kernels, self._queue, self._words = kernels, words(QUEUE_WORDS), words(BATCH_ROWS)
        self._keep = bytearray(b"\x01" * (MAX_WAITING + BATCH_ROWS))
        self.memory: tuple[Any, ...] = self._queue, self._keep
        self.output = bytearray(EVENT_BYTES * (MAX_WAITING + BATCH_ROWS))

    def run(self, rows: "Any", count: int) -> int:
        """A batch without events has taken longer than any event waits."""
        waiting = self._queue[QUEUED]
        added = self._kernels.queue_rows(rows, count, self._queue, self._words)
        self._mark(added, waiting)
        kept: int = self._kernels.release_events(self._queue, self._keep, MAX_WAITING if added else 0, self.output)
        return EVENT_BYTES * kept

    def _mark(self, added: int, waiting: int) -> None:
        """Every flag stays raised."""


class FilteredEvents(AllEvents):
    def __init__(self, settings: "Any", kernels: "Any" = _kernels) -> None:
        window_ticks, tick_shift = struct.unpack_from(FILTER_SETTINGS, settings)
        self._filter = LabelingFilter(window_ticks, kernels)  # the largest buffer first, while the heap is whole
        super().__init__(settings, kernels)
        self._queue[QUEUE_WINDOW], self._queue[QUEUE_SHIFT] = window_ticks, tick_shift
        self.memory += (self._filter.state,)

    def _mark(self, added: int, waiting: int) -> None:
        self._filter.mark(self._words, added, self._keep, waiting)


def size_bytes(buffer: "Any") -> int:
    return len(buffer) * (4 if isinstance(buffer, array) else 1)


EVENT_STAGES: "dict[int, Any]" = {ALL_EVENTS: AllEvents, protocol.START_FILTER: FilteredEvents}
FRAME_STAGES: "dict[int, Any]" = {ALL_FRAMES: AllFrames, protocol.START_CORNERS: Corners, protocol.START_FLOW: Flow}
