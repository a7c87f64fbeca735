import zlib
from array import array

import pytest
from hypothesis import given
from hypothesis import strategies as st

from midge_core import _kernels, protocol


class Tape:
    """A stream that plays back what was written to it."""

    def __init__(self, data=b""):
        self.data = bytearray(data)

    def wait(self, timeout_ms):
        return bool(self.data)

    def readinto(self, buffer, count):
        taken, self.data = self.data[:count], self.data[count:]
        buffer[: len(taken)] = taken
        return len(taken)

    def write(self, buffer, count):
        self.data += buffer[:count]


def encoded(kind, sequence, payload):
    tape = Tape()
    channel = protocol.Channel(tape, 300)
    channel.outgoing[: len(payload)] = payload
    channel.send(kind, sequence, len(payload))
    return bytes(tape.data)


def decoded(data, capacity=300):
    tape, frames = Tape(data), []
    channel = protocol.Channel(tape, capacity)
    while tape.data:
        if (kind := channel.receive(0)) >= 0:
            frames.append((kind, channel.sequence, bytes(channel.incoming[: channel.length])))
    return frames


@given(st.binary(max_size=300))
def test_the_crc_is_zlibs(data):
    table, buffer = array("i", bytes(1024)), bytearray(data + bytes(4))
    _kernels.fill_crc_table(table)
    _kernels.append_crc(buffer, len(data), table)
    assert int.from_bytes(buffer[-4:], "little") == zlib.crc32(data)


def test_a_frame_is_laid_out_as_documented():
    header = b"\xa5D\x07\x02\x00"
    parts = [part + zlib.crc32(part).to_bytes(4, "little") for part in (header, b"hi")]
    assert encoded(protocol.FEED, 7, b"hi") == b"".join(parts)


@given(st.lists(st.tuples(st.integers(0, 255), st.integers(0, 255), st.binary(max_size=300)), max_size=5))
def test_frames_come_back_as_they_were_sent(frames):
    assert decoded(b"".join(encoded(*frame) for frame in frames)) == frames


def test_no_flipped_or_dropped_byte_gives_a_frame():
    frame = encoded(protocol.FEED, 7, bytes(range(40)))
    for position in range(len(frame)):
        for replacement in (b"", *(bytes([frame[position] ^ 1 << bit]) for bit in range(8))):
            assert decoded(frame[:position] + replacement + frame[position + 1 :]) == []


@given(st.lists(st.sampled_from([b"\xa5", b"\x00", b"\xff", b"D", b"\x03"]) | st.binary(max_size=4)))
def test_rubbish_is_passed_over(pieces):
    assert decoded(b"".join(pieces) + bytes(8) + encoded(protocol.FEED, 1, b"x")) == [(protocol.FEED, 1, b"x")]


@pytest.mark.parametrize(("capacity", "count"), [(100, 1), (99, 0)])
def test_a_payload_past_the_capacity_is_not_read(capacity, count):
    assert len(decoded(encoded(protocol.FEED, 1, bytes(100)), capacity)) == count


def test_hello_does_nothing_at_a_repl():
    assert not set(encoded(protocol.HELLO, 0, b"")) & set(b"\x01\x02\x03\x04\x05\r\n")
