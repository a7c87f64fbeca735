"""Replies with a good CRC and bad content end in a MidgeError or the host's own result, never in anything else."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import midge
from midge.board.link import Board
from midge.board.requests import Requester
from midge.errors import MidgeError
from midge.events import from_columns
from midge_core import protocol
from tests.oracles.labeling import filtered
from tests.strategies import crowded_events

FRAME = np.random.default_rng(0).integers(0, 256, (16, 20), np.uint8).repeat(4, axis=0).repeat(4, axis=1)
LONE = np.arange(100)
JOBS = {
    "corners": lambda board: midge.CornerFinder(board=board).process(FRAME),
    "filter": lambda board: filtered(crowded_events(300), 64, 64, [100], board=board),
    "lone events": lambda board: filtered(from_columns(LONE * 1000, LONE, LONE, LONE * 0), 128, 128, board=board),
    "flow": lambda board: [
        estimator.update(np.roll(FRAME, shift, 1)).ttc_s
        for estimator in [midge.TimeToContact(30, board=board)]
        for shift in range(3)
    ],
}
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from([0, 1, 5, 2**16, 10**400]) | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2),
)


class Tampering:
    """Stands between a Board and the virtual board's link, and changes one reply to a feed."""

    name = "a wire"

    def __init__(self, requester, change, at):
        self.requester, self.change, self.feeds_left, self.changed = requester, change, at, False

    def request(self, kind, payload):
        reply = self.requester.request(kind, payload)
        self.feeds_left -= kind == protocol.FEED
        if kind != protocol.FEED or self.feeds_left:
            return reply
        self.changed = self.change(reply) != reply
        return self.change(reply)


@pytest.fixture(scope="module")
def virtual():
    with midge.connect("virtual") as board:
        yield board.requester, vars(board.info) | {"max_payload_bytes": 4096}


@pytest.mark.parametrize("job", JOBS)
def test_a_reply_of_another_length_is_always_caught(virtual, job):
    requester, told = virtual
    changes = [lambda reply, end=end: reply[:end] for end in (0, 1, 4, 5, 45, -28, -4, -1)]
    changes += [lambda reply, more=more: reply + bytes(more) for more in (1, 4, 28)]
    caught = 0
    for at in (1, 2, 4):
        for change in changes:
            tampering = Tampering(requester, change, at)
            try:
                JOBS[job](Board(tampering, json.dumps(told).encode()))
            except (midge.BoardError, midge.MismatchError) as error:
                assert "midge flash" in str(error) and tampering.changed
                caught += 1
            else:
                assert not tampering.changed
    assert caught >= 8


@pytest.mark.parametrize("job", JOBS)
@given(st.binary(max_size=300), st.integers(0, 300), st.integers(1, 4))
def test_rubbish_in_a_reply_never_reaches_the_result(virtual, job, rubbish, start, at):
    requester, told = virtual
    tampering = Tampering(requester, lambda reply: reply[:start] + rubbish + reply[start + len(rubbish) :], at)
    try:
        result = JOBS[job](Board(tampering, json.dumps(told).encode()))
    except (midge.BoardError, midge.MismatchError):
        assert tampering.changed
    else:
        np.testing.assert_array_equal(result, JOBS[job](None))


@given(st.binary() | JSON_VALUES.map(lambda value: json.dumps(value).encode()) | st.just(b"[" * 60_000))
def test_a_greeting_that_is_no_description(virtual, greeting):
    with pytest.raises(midge.BoardError, match="Run `midge flash`"):
        Board(virtual[0], greeting)


@settings(max_examples=300)
@given(st.data())
def test_a_description_with_one_senseless_field(virtual, data):
    requester, told = virtual
    name = data.draw(st.sampled_from(sorted(told)))
    told = data.draw(JSON_VALUES.map(lambda value: told | {name: value}) | st.just({**told, name: None}))
    try:
        board = Board(requester, json.dumps(told).encode())
        assert np.array_equal(JOBS["corners"](board), JOBS["corners"](None))
    except MidgeError as error:
        assert "Run `midge flash`" in str(error) or "--resize" in str(error)


class Script:
    """A stream that answers each request with whatever frames it was given."""

    def __init__(self, frames):
        self.data, self.listening = bytearray(), True
        channel = protocol.Channel(self, 100)
        for kind, sequence, payload in frames:
            channel.outgoing[: len(payload)] = payload
            channel.send(kind, sequence, len(payload))
        self.listening = False

    def write(self, buffer, count):
        self.data += buffer[: count * self.listening]

    def wait(self, timeout_ms):
        if not self.data:
            raise OSError("the script has ended")
        return True

    def readinto(self, buffer, count):
        buffer[:count], self.data = self.data[:count], self.data[count:]
        return count


@settings(max_examples=300)
@given(st.lists(st.tuples(st.sampled_from(b"HDCAMRz\0"), st.integers(0, 2), st.binary(max_size=100)), max_size=8))
def test_only_a_reply_with_the_requests_kind_and_number_is_its_answer(frames):
    answers = [(kind, payload) for kind, sequence, payload in frames if sequence == 1 and kind in b"DMR"]
    requester = Requester(Script(frames), "a script")
    if answers and answers[0][0] == protocol.FEED:
        assert requester.request(protocol.FEED, b"") == answers[0][1]
    else:
        with pytest.raises(midge.BoardError, match="a script"):
            requester.request(protocol.FEED, b"")
