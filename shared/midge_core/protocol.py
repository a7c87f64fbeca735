"""The wire protocol's messages and framing, for both ends. See docs/protocol.md."""

from array import array

from midge_core import _kernels
from midge_core._kernels import CRC_BYTES, CRC_TABLE_WORDS

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from typing import Any, Protocol

    class Stream(Protocol):
        def wait(self, timeout_ms: int) -> bool:
            """Whether a byte came in time."""

        def readinto(self, buffer: bytearray, count: int) -> int:
            """Fills the front of `buffer`. Returns less than `count` if it gave up waiting."""

        def write(self, buffer: bytearray, count: int) -> object: ...


VERSION = 2
SYNC = 0xA5
FIELD_BYTES = 5  # sync, kind, sequence number, payload length
HEADER_BYTES = FIELD_BYTES + CRC_BYTES
QUIET_MS = 50  # a gap this long is never inside a header
STALL_MS = 1000  # a board that waits this long for a payload lets Ctrl-C in again

# Requests. The reply has the request's kind and sequence number. Integers are little-endian.
HELLO = ord("H")  # nothing -> the board's description, as JSON
FEED = ord("D")  # a stage's next input and a number -> nothing, or kernel time in µs and the stage's output
NUMBER_BYTES = TIME_BYTES = 4
# These start a stage of stages.py, to be fed. Each takes its settings, and gives nothing.
CORNERS, FLOW, FILTER = ord("C"), ord("O"), ord("F")
WEIGHTS = "50hi50hi2h"  # compact, so that a stage's settings fit the smallest input buffer
CORNERS_SETTINGS = "<2H" + WEIGHTS  # width, height, weights
FLOW_SETTINGS = "<8H" + WEIGHTS  # width, height, the region's x, y, width and height, sectors, focal length, weights
FILTER_SETTINGS = "<2HI"  # window in ticks, the shift from µs to ticks, and the most events in one feed

SENSOR = ord("S")  # starts a stage on the board's own sensor
SENSOR_SETTINGS = "<2B"  # the stage, and an index into FRAME_SIZES; then the stage's settings
ALL_EVENTS, ALL_FRAMES = ord("e"), ord("f")  # stages that pass their input on
FRAME_SIZES = (("QQVGA", 160, 120), ("QQQVGA", 80, 60), ("QVGA", 320, 240), ("VGA", 640, 480))
FRAME_CLOCK_MASK = 0x3FFFFFFF  # where MicroPython's ticks_us wraps
# Its feed is one of these, or MEMORY plus an index into the stage's `memory`; then an offset of 24 bits.
SIZE, STEP, INPUT, OUTPUT, MEMORY = range(5)
SIZE_REPLY = "<2H"  # zeros if there is no such sensor
STEP_REPLY = "<5I"  # kernel time, a frame's time, the stage's number, drops, output length; then the output's start
STEP_REPLY_BYTES = 20

# Other replies.
AGAIN = ord("A")  # the request came damaged
NO_MEMORY = ord("M")
REFUSED = ord("R")  # why, as text

# What `receive` returns in place of a kind.
SILENCE, STRAY, DAMAGED = -1, -2, -3


class Channel:
    """Sends and receives frames without allocating. The header has its own CRC, so a length can be trusted."""

    def __init__(self, stream: "Stream", capacity: int, kernels: "Any" = _kernels) -> None:
        self.capacity = capacity
        self.incoming, self.outgoing = bytearray(capacity + CRC_BYTES), bytearray(capacity + CRC_BYTES)
        self.sequence = self.length = 0  # of the frame last received
        self.last_byte = bytearray(1)
        self._stream, self._kernels = stream, kernels
        self._header = bytearray(HEADER_BYTES)
        self._crc_table = array("i", bytes(4 * CRC_TABLE_WORDS))
        kernels.fill_crc_table(self._crc_table)

    def send(self, kind: int, sequence: int, length: int) -> None:
        """The payload is the front of `outgoing`, which stays as it is."""
        header = self._header
        header[0], header[1], header[2] = SYNC, kind, sequence
        header[3], header[4] = length & 255, length >> 8
        self._stream.write(header, self._kernels.append_crc(header, FIELD_BYTES, self._crc_table))
        if length:
            self._stream.write(self.outgoing, self._kernels.append_crc(self.outgoing, length, self._crc_table))

    def receive(self, timeout_ms: int) -> int:
        """Returns a frame's kind, with its payload at the front of `incoming`; or SILENCE, STRAY or DAMAGED."""
        if not self._next_byte(timeout_ms):
            return SILENCE
        header = self._header
        header[0] = self.last_byte[0]
        if header[0] != SYNC:
            return STRAY
        for position in range(1, HEADER_BYTES):
            if not self._next_byte(QUIET_MS):
                return SILENCE
            header[position] = self.last_byte[0]
        self.sequence, self.length = header[2], header[3] | header[4] << 8
        if not self._kernels.crc_matches(header, HEADER_BYTES, self._crc_table) or self.length > self.capacity:
            return STRAY
        if self.length:
            count = self.length + CRC_BYTES
            if self._stream.readinto(self.incoming, count) < count:
                return DAMAGED
            if not self._kernels.crc_matches(self.incoming, count, self._crc_table):
                return DAMAGED
        return header[1]

    def _next_byte(self, timeout_ms: int) -> bool:
        return self._stream.wait(timeout_ms) and self._stream.readinto(self.last_byte, 1) == 1
