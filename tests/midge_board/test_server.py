"""The firmware's loop, on the virtual board and the emulated Pico."""

import contextlib
import runpy
import struct
import sys
import time
import zlib
from types import SimpleNamespace

import numpy as np
import pytest

import midge
from midge.board.ports import open_port
from midge.board.repl import raw_repl
from midge.board.requests import NoMemoryError
from midge.board.virtual import VirtualHardware
from midge_board.jobs import JOBS
from midge_board.server import Server
from midge_core import _kernels, event_word, protocol
from midge_core.stages import COUNT_BITS
from tests.midge_core.test_protocol import Tape, encoded
from tests.oracles.labeling import filtered
from tests.strategies import crowded_events


@pytest.fixture
def board():
    with midge.connect("virtual") as connected:
        yield connected


def filter_settings(window_ticks):
    return struct.pack(protocol.FILTER_SETTINGS, window_ticks, 0, 3000)


def test_a_pico_describes_itself(flashed_pico):
    with midge.connect(flashed_pico("native").port) as board:
        info = board.info
    assert (info.build, info.architecture, info.clock_hz) == ("native", "armv6m", 125_000_000)
    assert info.kernel_hash == _kernels.KERNEL_HASH
    assert 320 * 240 < info.max_frame_pixels < info.free_bytes < 264 * 1024


def test_a_repeated_request_gets_the_same_reply_and_is_not_applied_again(board):
    board.start(None, protocol.FILTER, filter_settings(50))
    pair = struct.pack("<3I", word_at(5), word_at(7), 2)
    first = board.requester.request(protocol.FEED, pair)
    board.requester._sequence -= 1
    assert board.requester.request(protocol.FEED, struct.pack("<3I", word_at(6), word_at(6), 2)) == first
    assert first[protocol.TIME_BYTES :] == b"\x00"


def word_at(x):
    return event_word(x, 5, 1, 0, 50)


@pytest.mark.parametrize(
    ("requests", "reason"),
    [
        ([(protocol.FEED, b"abcdef")], "no job"),
        ([(ord("z"), b"")], "does not know"),
        ([(protocol.FILTER, filter_settings(0xFFFF))], "window is 0 to 254"),
        ([(protocol.FILTER, filter_settings(1)), (protocol.FEED, b"abc")], "not an input"),
        ([(protocol.FILTER, filter_settings(1)), (protocol.FEED, b"word\xff\xff\xff\xff")], "more events"),
        ([(protocol.FILTER, filter_settings(1)), (protocol.FEED, b"word\xff\xff\x01\x00")], "more events"),
        ([(protocol.CORNERS, struct.pack("<2H", 5, 5))], "sides are 18"),
        ([(protocol.CORNERS, struct.pack("<2H", 20, 20)), (protocol.FEED, bytes(405))], "more pixels"),
    ],
)
def test_a_senseless_request_is_refused_and_the_board_carries_on(board, requests, reason):
    with pytest.raises(midge.BoardError, match=reason):
        [board.requester.request(*request) for request in requests]
    midge.CornerFinder(board=board).process(np.zeros((20, 20), np.uint8))
    assert board.compared == 1


def test_no_words_or_weights_make_a_kernel_leave_its_buffers(board):
    random = np.random.default_rng(0)
    for _ in range(40):
        board.start(None, protocol.FILTER, filter_settings(random.integers(255)))
        for fed, mask in enumerate((0xFFFFFFFF, 0xFF000301, 0x00000300)):
            words = (random.integers(0, 2**32, 3000) & mask).astype("<u4").tobytes()
            held = int(random.integers(3001)) if fed else 0
            board.feed(words + struct.pack("<I", held << COUNT_BITS | 3000), [(3000 + held + 7) // 8])
        width, height = random.integers(18, 60, 2)
        weights = random.integers(-(2**15), 2**15, 104)
        board.start(None, protocol.CORNERS, struct.pack(protocol.CORNERS_SETTINGS, width, height, *weights))
        corners = np.frombuffer(board.feed(random.bytes(width * height + 4), [204]), "<i4", 50).reshape(25, 2)
        assert (corners < (width, height)).all()


@pytest.mark.parametrize("build", ["native", "viper"])
def test_feeding_a_job_allocates_nothing(flashed_pico, monkeypatch, build):
    """The heap is locked from the start of each job to the start of the next, so any allocation would end the loop."""
    pico = flashed_pico(build)
    monkeypatch.setattr("midge.board.link.RUNNING_TIMEOUT_S", 30)  # or a slow start gets the usual firmware
    with open_port(pico.port) as port, pytest.MonkeyPatch.context() as patch:
        patch.setattr("midge.board.repl.Repl.restart", lambda repl: None)
        with raw_repl(port) as repl:
            repl.launch(LOCKING_FIRMWARE)
    with midge.connect(pico.port) as board:
        assert board.info.name == "locking"
        filtered(crowded_events(3000), 64, 64, [1, 500], board=board)
        finder = midge.CornerFinder(board=board)
        for seed in range(3):
            finder.process(np.random.default_rng(seed).integers(0, 256, (70, 70), np.uint8))
        estimator = midge.TimeToContact(30, board=board)
        wall = np.random.default_rng(0).integers(0, 256, (12, 14), np.uint8).repeat(5, axis=0).repeat(5, axis=1)
        for shift in range(4):
            board.requester._stream.write(DAMAGED_FRAME, len(DAMAGED_FRAME))
            estimator.update(np.roll(wall, shift, axis=1))
        time.sleep(1.2 * protocol.STALL_MS / 1000)  # idle, while the stall timer fires
        assert estimator.update(np.roll(wall, 4, axis=1)).points
        assert board.compared == 3008


def senseless_requests(count):
    """Good frames: settings of every job that are mostly sound, then feeds of about the right length."""
    random = np.random.default_rng(count)
    for _ in range(count):
        width, height = random.integers(16, 52, 2).tolist()
        region = random.choice([[0, 0, width, height], random.integers(0, 52, 4)], p=[0.7, 0.3])
        kind = int(random.choice([*JOBS, random.integers(256)]))
        settings = struct.pack("<7H", width, height, *region, width % 3) + random.bytes(212)
        yield kind, settings if random.random() < 0.8 else random.bytes(random.integers(300))
        for extra in random.choice([0, 2, 4, 4, 4, -width * height], 3):
            yield protocol.FEED, random.bytes(width * height + extra)


@pytest.mark.parametrize(("build", "count"), [("virtual", 300), ("native", 15)])
def test_no_request_makes_the_firmware_raise(request, build, count):
    port = build if build == "virtual" else request.getfixturevalue("flashed_pico")(build).port
    outputs = 0
    with midge.connect(port) as board:
        for kind, payload in senseless_requests(count):
            try:
                with contextlib.suppress(NoMemoryError):
                    outputs += bool(board.requester.request(kind, payload))
            except midge.BoardError as error:
                assert "refused a request" in str(error) and "it raised" not in str(error)
        midge.CornerFinder(board=board).process(np.zeros((20, 20), np.uint8))
    assert outputs > count // 5


def test_a_job_that_raises_is_reported_and_the_board_carries_on(board, monkeypatch):
    monkeypatch.setitem(JOBS, protocol.FILTER, lambda *_: 1 // 0)
    with pytest.raises(midge.BoardError, match="it raised ZeroDivisionError"):
        midge.LabelingFilter(64, 64, board=board)
    midge.CornerFinder(board=board).process(np.zeros((20, 20), np.uint8))
    assert board.compared == 1


@pytest.mark.parametrize(
    ("platform", "buffer_bytes"), [("OpenMV4-H7", 512), ("pyboard", 256), ("esp32", 260), ("nrf52", 260)]
)
def test_a_whole_request_fits_the_buffer_of_a_port_that_drops_input(monkeypatch, platform, buffer_bytes):
    with monkeypatch.context() as patch:
        for module in ("machine", "micropython", "midge_board._seal"):
            patch.setitem(sys.modules, module, SimpleNamespace(FIRMWARE_HASH=""))
        patch.setattr(sys, "platform", platform)
        hardware = runpy.run_module("midge_board.hardware")["Hardware"]
    assert hardware.request_bytes + protocol.HEADER_BYTES + _kernels.CRC_BYTES < buffer_bytes


DAMAGED_HEADER = b"\xa5D\xff\x01\x00"
DAMAGED_FRAME = DAMAGED_HEADER + zlib.crc32(DAMAGED_HEADER).to_bytes(4, "little") + b"wrong" + b"stray"


LOCKING_FIRMWARE = f"""
import micropython
from midge_board.hardware import Console, Hardware
from midge_board.server import Server
class Locking(Server):
    def _answer(self, kind):
        if kind != {protocol.FEED} and self._job:
            micropython.heap_unlock()
        Server._answer(self, kind)
        if kind != {protocol.FEED} and self._job:
            micropython.heap_lock()
hardware = Hardware()
hardware.name = "locking"
Locking(Console(), hardware).run()
"""


@pytest.mark.parametrize(
    ("after_a_frame", "ends"),
    [(b"\r\x03\r\x01", True), (b"\x03", False), (b"\r\x03D", False), (b"x\r\x03", False)],
    ids=["mpremote at once", "a repeated byte", "a damaged sync byte", "amid stray bytes"],
)
def test_only_a_typed_ctrl_c_ends_the_firmware(after_a_frame, ends):
    class Script(Tape):
        silences = 0

        def wait(self, timeout_ms):
            self.silences += not self.data
            if self.silences > 3:
                raise TimeoutError
            return bool(self.data)

        def write(self, buffer, count):
            pass

    server = Server(Script(encoded(protocol.HELLO, 0, b"") + after_a_frame), VirtualHardware())
    with contextlib.nullcontext() if ends else pytest.raises(TimeoutError):
        server.run()
