"""What the board does with the input it is fed. Once started, a job allocates nothing."""

import struct

from midge_board.sensor_job import SensorJob
from midge_core import CornerFinder, LabelingFilter, OpticFlow, protocol
from midge_core._kernels import CORNER_COUNT, RESULT_WORDS, RING, VECTOR_WORDS
from midge_core.corners import packed_size
from midge_core.protocol import TIME_BYTES

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from typing import Any


def put_time(reply: bytearray, hardware: "Any", start_us: int, end_us: int) -> None:
    """A job looks up what it needs before it reads the clock, so that the time is the kernels' alone."""
    struct.pack_into("<I", reply, 0, hardware.ticks_diff(end_us, start_us))


class Pieces:
    """Gathers an input that is longer than a message."""

    def __init__(self, size: int, kernels: "Any") -> None:
        self.data = bytearray(size)
        self._kernels, self._filled = kernels, 0

    def add(self, request: bytearray, length: int) -> bool:
        """Whether that made it whole."""
        if self._filled + length > len(self.data):
            raise ValueError("more pixels than the frame holds")
        self._kernels.copy_bytes(self.data, self._filled, request, length)
        self._filled = (self._filled + length) % len(self.data)
        return not self._filled


class CornerJob:
    """Takes a frame's pixels in pieces, and answers the last piece with the corners and how many passed the test."""

    def __init__(self, settings: bytearray, hardware: "Any") -> None:
        width, height, *weights = struct.unpack_from(protocol.CORNERS_SETTINGS, settings)
        self._hardware = hardware
        self._finder = CornerFinder(width, height, weights, hardware.kernels)
        self._frame = Pieces(width * height, hardware.kernels)

    def feed(self, request: bytearray, length: int, reply: bytearray) -> int:
        kernels = self._hardware.kernels
        if not self._frame.add(request, length):
            return 0
        ticks_us, finder, frame = self._hardware.ticks_us, self._finder, self._frame.data
        start_us = ticks_us()
        found = finder.find(frame)
        put_time(reply, self._hardware, start_us, ticks_us())
        kernels.copy_bytes(reply, TIME_BYTES, self._finder.corners, 8 * CORNER_COUNT)
        reply[TIME_BYTES + 8 * CORNER_COUNT] = found
        return TIME_BYTES + 8 * CORNER_COUNT + 1


class FlowJob:
    """Takes a frame's pixels and then its stride in pieces, and answers the last piece with the fit and the vectors."""

    def __init__(self, settings: bytearray, hardware: "Any") -> None:
        width, height, left, top, roi_width, roi_height, *weights = struct.unpack_from(protocol.FLOW_SETTINGS, settings)
        packed_size(width, height)  # refuses a senseless size before memory is sought for it
        self._hardware = hardware
        self._input = Pieces(width * height + protocol.STRIDE_BYTES, hardware.kernels)
        self._frame = memoryview(self._input.data)[: width * height]
        self._flow = OpticFlow(width, height, (left, top, roi_width, roi_height), weights, hardware.kernels)

    def feed(self, request: bytearray, length: int, reply: bytearray) -> int:
        kernels, data = self._hardware.kernels, self._input.data
        if not self._input.add(request, length):
            return 0
        ticks_us, flow, frame = self._hardware.ticks_us, self._flow, self._frame
        stride = data[-4] | data[-3] << 8 | data[-2] << 16
        start_us = ticks_us()
        count = flow.track(frame, stride)
        put_time(reply, self._hardware, start_us, ticks_us())
        kernels.copy_bytes(reply, TIME_BYTES, self._flow.state, 4 * RESULT_WORDS)
        kernels.copy_bytes(reply, TIME_BYTES + 4 * RESULT_WORDS, self._flow.vectors, 4 * VECTOR_WORDS * count)
        return TIME_BYTES + 4 * (RESULT_WORDS + VECTOR_WORDS * count)


class FilterJob:
    """Takes event words and then the number of held events, and answers with a keep-bit for each of both."""

    def __init__(self, settings: bytearray, hardware: "Any") -> None:
        (window_ticks,) = struct.unpack_from(protocol.FILTER_SETTINGS, settings)
        self._hardware = hardware
        self._filter = LabelingFilter(window_ticks, hardware.kernels)
        self._keep = bytearray(RING + hardware.payload_bytes // 4)

    def feed(self, request: bytearray, length: int, reply: bytearray) -> int:
        kernels = self._hardware.kernels
        count, held = length // 4, request[length - 2] | request[length - 1] << 8
        if length % 4 != 2 or held > RING:
            raise ValueError("not events and a held count")
        kernels.clear_words(self._keep, (held + 3) // 4)
        ticks_us, labeling, keep = self._hardware.ticks_us, self._filter, self._keep
        start_us = ticks_us()
        labeling.mark(request, count, keep, held)
        put_time(reply, self._hardware, start_us, ticks_us())
        end: int = kernels.pack_bits(reply, TIME_BYTES, self._keep, held + count)
        return end


JOBS = {
    protocol.START_CORNERS: CornerJob,
    protocol.START_FILTER: FilterJob,
    protocol.START_FLOW: FlowJob,
    protocol.START_SENSOR: SensorJob,
}
