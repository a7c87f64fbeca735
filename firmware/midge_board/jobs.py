"""What the board does with the input it is fed. Once started, a job allocates nothing."""

import struct

from midge_core import CornerFinder, LabelingFilter, protocol
from midge_core._kernels import CORNER_COUNT, RING
from midge_core.protocol import TIME_BYTES

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from typing import Any


def put_time(reply: bytearray, hardware: "Any", start_us: int) -> None:
    elapsed_us = hardware.ticks_diff(hardware.ticks_us(), start_us)
    struct.pack_into("<I", reply, 0, elapsed_us)


class CornerJob:
    """Takes a frame's pixels in pieces, and answers the last piece with the corners and how many passed the test."""

    def __init__(self, settings: bytearray, hardware: "Any") -> None:
        width, height, *weights = struct.unpack_from(protocol.CORNERS_SETTINGS, settings)
        self._hardware = hardware
        self._finder = CornerFinder(width, height, weights, hardware.kernels)
        self._frame = bytearray(width * height)
        self._filled = 0

    def feed(self, request: bytearray, length: int, reply: bytearray) -> int:
        kernels = self._hardware.kernels
        if self._filled + length > len(self._frame):
            raise ValueError("more pixels than the frame holds")
        kernels.copy_bytes(self._frame, self._filled, request, length)
        self._filled = (self._filled + length) % len(self._frame)
        if self._filled:
            return 0
        start_us = self._hardware.ticks_us()
        found = self._finder.find(self._frame)
        put_time(reply, self._hardware, start_us)
        kernels.copy_bytes(reply, TIME_BYTES, self._finder.corners, 8 * CORNER_COUNT)
        reply[TIME_BYTES + 8 * CORNER_COUNT] = found
        return TIME_BYTES + 8 * CORNER_COUNT + 1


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
        start_us = self._hardware.ticks_us()
        self._filter.mark(request, count, self._keep, held)
        put_time(reply, self._hardware, start_us)
        end: int = kernels.pack_bits(reply, TIME_BYTES, self._keep, held + count)
        return end


JOBS = {protocol.START_CORNERS: CornerJob, protocol.START_FILTER: FilterJob}
