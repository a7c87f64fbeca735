"""Everything that a board does for a host, whether the input comes from that host or from the board's own sensor.

The host runs the same classes, alone or to check a board. See docs/protocol.md.

A stage is made from packed settings. `run` takes an input and one number; `pack` then lays the result out in `output`,
and returns its length, which is among `sizes`. Neither allocates. `memory` lists the buffers that it carries from step
to step. On a sensor, the result depends on nothing else but the input and the number, so a host that has a copy of all
three can repeat any one step. `adopt` stands in for `run` on a host whose board has already taken that step.
"""

import struct

from midge_core import _kernels, protocol
from midge_core._kernels import (
    BATCH_ROWS,
    HELD,
    MAX_VECTORS,
    MAX_WAITING,
    QUEUE_SHIFT,
    QUEUE_WINDOW,
    QUEUE_WORDS,
    QUEUED,
    REAL_CORNERS,
    RESULT_WORDS,
    RING,
    VECTOR_WORDS,
)
from midge_core.corners import CornerFinder
from midge_core.flow import words
from midge_core.labeling import LabelingFilter
from midge_core.zones import ZonedFlow

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from typing import Any

COUNT_BITS = 17  # the filter's number is its held events, and below them this many bits for the new ones
COUNT_MASK = (1 << COUNT_BITS) - 1
EVENT_BYTES = 8
FIT_BYTES, VECTOR_BYTES = 4 * RESULT_WORDS, 4 * VECTOR_WORDS


class Corners(CornerFinder):
    """The output is 25 times x and y, and then a word with a bit for each that is a corner."""

    memory: "tuple[Any, ...]" = ()
    sizes = (4 * (REAL_CORNERS + 1),)

    def __init__(self, settings: "Any", kernels: "Any" = _kernels) -> None:
        width, height, *weights = struct.unpack_from(protocol.CORNERS_SETTINGS, settings)
        super().__init__(width, height, weights, kernels)
        self.frame_bytes, self.output = width * height, self.corners

    def run(self, frame: "Any", _stride: int) -> None:
        if len(frame) != self.frame_bytes:
            raise ValueError("the frame is not of the size that was set")
        self._act_corner(frame, self._size, self._table, self.corners)

    def pack(self) -> int:
        return self.sizes[0]

    def adopt(self, output: bytes, _stride: int) -> None:
        _kernels.copy_bytes(self.corners, 0, output, len(output))


class Flow(ZonedFlow):
    """The number is the frame's stride. The output is the fit, the verdicts, and then the vectors."""

    def __init__(self, settings: "Any", kernels: "Any" = _kernels) -> None:
        width, height, *rest = struct.unpack_from(protocol.FLOW_SETTINGS, settings)
        super().__init__(width, height, (rest[0], rest[1], rest[2], rest[3]), rest[6:], rest[4], rest[5], kernels)
        self._head_bytes = FIT_BYTES + 4 * len(self.verdicts)
        self.sizes = range(self._head_bytes, self._head_bytes + VECTOR_BYTES * MAX_VECTORS + 1, VECTOR_BYTES)
        self.frame_bytes, self.output = width * height, bytearray(self.sizes[-1])
        tracker = self.state, self.vectors, self._pyramids, self._corners, self._candidates, self._search
        self.memory = tracker + (self.zones, self._images, self.verdicts)  # noqa: RUF005 (MicroPython has no * there)

    run = ZonedFlow.track  # a call costs a Pico 3,000 cycles

    def pack(self) -> int:
        self._kernels.copy_bytes(self.output, 0, self.state, FIT_BYTES)
        self._kernels.copy_bytes(self.output, FIT_BYTES, self.verdicts, self._head_bytes - FIT_BYTES)
        self._kernels.copy_bytes(self.output, self._head_bytes, self.vectors, VECTOR_BYTES * self.count)
        return self._head_bytes + VECTOR_BYTES * self.count

    def adopt(self, output: bytes, _stride: int) -> None:
        self.count = (len(output) - self._head_bytes) // VECTOR_BYTES
        _kernels.copy_bytes(self.state, 0, output, FIT_BYTES)
        _kernels.fetch_bytes(self.verdicts, output, FIT_BYTES, self._head_bytes - FIT_BYTES)
        _kernels.fetch_bytes(self.vectors, output, self._head_bytes, len(output) - self._head_bytes)


class Filter(LabelingFilter):
    """The input is event words. `keep` has a flag for each event still held, and then for each new one.

    The output is those flags as bits.
    """

    frame_bytes = 0

    def __init__(self, settings: "Any", kernels: "Any" = _kernels) -> None:
        window_ticks, _, most_events = struct.unpack_from(protocol.FILTER_SETTINGS, settings)
        super().__init__(window_ticks, kernels)
        self.keep, self._flags = bytearray(RING + min(most_events, COUNT_MASK)), 0
        self.output = bytearray(len(self.keep) // 8 + 1)
        self.memory, self.sizes = (self.state, self.keep), range(len(self.output) + 1)
        self._shift_bytes, self._pack_bits = kernels.shift_bytes, kernels.pack_bits

    def run(self, events: "Any", number: int) -> None:
        held, count = number >> COUNT_BITS, number & COUNT_MASK
        if held > self._flags or held + count > len(self.keep):
            raise ValueError("more events than it has had, or has room for")
        self._shift_bytes(self.keep, self._flags - held, held)
        struct.unpack_from("", events, 4 * count)  # raises unless it has that many
        struct.pack_into("<i", self.state, 4 * HELD, held)
        self._label_events(events, count, self.state, self.keep)
        self._flags = held + count

    def pack(self) -> int:
        length: int = self._pack_bits(self.output, 0, self.keep, self._flags)
        return length

    def adopt(self, _output: bytes, number: int) -> None:
        """The sensor sends only the events that have passed."""
        self._flags = (number >> COUNT_BITS) + (number & COUNT_MASK)
        self.keep[: self._flags] = b"\x01" * self._flags


class AllFrames:
    memory: "tuple[Any, ...]" = ()
    sizes = None  # that of the sensor's frames

    def __init__(self, settings: "Any", kernels: "Any" = _kernels) -> None:
        self.output: Any = None

    def run(self, frame: "Any", _stride: int) -> None:
        self.output = frame

    def pack(self) -> int:
        return len(self.output)


class AllEvents:
    """The input is OpenMV's rows, and the number counts them. The output is as kernels/event_queue.py lays it out."""

    sizes = range(0, EVENT_BYTES * (MAX_WAITING + BATCH_ROWS) + 1, EVENT_BYTES)

    def __init__(self, settings: "Any", kernels: "Any" = _kernels) -> None:
        self._kernels, self._queue, self._words = kernels, words(QUEUE_WORDS), words(BATCH_ROWS)
        self._keep = bytearray(b"\x01" * (MAX_WAITING + BATCH_ROWS))
        self.memory: tuple[Any, ...] = self._queue, self._keep
        self.output, self._kept = bytearray(self.sizes[-1]), 0

    def run(self, rows: "Any", count: int) -> None:
        """A batch without events has taken longer than any event waits."""
        waiting = self._queue[QUEUED]
        added = self._kernels.queue_rows(rows, count, self._queue, self._words)
        self._mark(added, waiting)
        self._kept = self._kernels.release_events(self._queue, self._keep, MAX_WAITING if added else 0, self.output)

    def pack(self) -> int:
        return EVENT_BYTES * self._kept

    def _mark(self, added: int, waiting: int) -> None:
        """Every flag stays raised."""


class FilteredEvents(AllEvents):
    def __init__(self, settings: "Any", kernels: "Any" = _kernels) -> None:
        window_ticks, tick_shift, _ = struct.unpack_from(protocol.FILTER_SETTINGS, settings)
        self._filter = LabelingFilter(window_ticks, kernels)  # the largest buffer first, while the heap is whole
        super().__init__(settings, kernels)
        self._queue[QUEUE_WINDOW], self._queue[QUEUE_SHIFT] = window_ticks, tick_shift
        self.memory += (self._filter.state,)

    def _mark(self, added: int, waiting: int) -> None:
        self._filter.mark(self._words, added, self._keep, waiting)


FED: "dict[int, Any]" = {protocol.CORNERS: Corners, protocol.FLOW: Flow, protocol.FILTER: Filter}
ON_FRAME_SENSOR: "dict[int, Any]" = {protocol.ALL_FRAMES: AllFrames, protocol.CORNERS: Corners, protocol.FLOW: Flow}
ON_EVENT_SENSOR: "dict[int, Any]" = {protocol.ALL_EVENTS: AllEvents, protocol.FILTER: FilteredEvents}
