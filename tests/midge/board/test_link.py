"""The link under injected faults."""

import contextlib
import functools
import os
import random
import select
import struct
import threading
import time
import tty
from types import SimpleNamespace

import numpy as np
import pytest

import midge
from midge.board import requests, virtual
from midge.board.link import Board, greet
from midge.board.ports import open_port
from midge.board.repl import Repl
from midge.board.requests import Requester
from midge.board.virtual import VirtualBoard, VirtualHardware, Wire
from midge_core import protocol
from midge_core.weights import TRAINED
from tests.oracles.labeling import filtered
from tests.strategies import crowded_events


class Damage:
    """Drops, flips or repeats about one byte in `one_in`."""

    def __init__(self, one_in, seed):
        self.one_in, self.random, self.count = one_in, random.Random(seed), 0

    def __call__(self, data):
        data, position = bytearray(data), 0
        while (position := position + int(self.random.expovariate(1 / self.one_in))) < len(data):
            byte = data[position]
            data[position : position + 1] = self.random.choice([[], [byte ^ 1 << self.random.randrange(8)], [byte] * 2])
            position, self.count = position + 2, self.count + 1
        return data


class FaultyWire(Wire):
    def __init__(self, damage):
        super().__init__()
        self.damage = damage

    def put(self, data):
        data = self.damage(data)
        for part in (data[: len(data) // 3], data[len(data) // 3 :]):  # split, too
            super().put(part)


class ToBoard(FaultyWire):
    """Tells the wire back when the board is waiting for bytes that have not been sent."""

    wanted, back = 0, None

    def wait(self, count, timeout_s):
        if len(self._data) < count:
            with self.back._changed:
                self.wanted = count
                self.back._changed.notify()
        try:
            return super().wait(count, timeout_s)
        finally:
            self.wanted = 0


class ToHost(FaultyWire):
    """Also the host's clock: a wait for a board that is itself waiting passes at once."""

    def __init__(self, damage, forth):
        super().__init__(damage)
        self.forth, forth.back, self.now_s = forth, self, 0.0

    def wait(self, count, timeout_s):
        with self._changed:
            self._changed.wait_for(
                lambda: len(self._data) >= count or self._failure or self.forth.wanted > len(self.forth._data)
            )
        self.now_s += timeout_s * (len(self._data) < count)
        return super().wait(count, 0)

    def monotonic(self):
        return self.now_s


class SmallBuffer(Wire):
    """Drops what does not fit, as an ESP32's UART does."""

    def put(self, data):
        super().put(data[: 260 - len(self._data)])


@contextlib.contextmanager
def virtual_board(to_board, to_host, request_bytes=4096):
    hardware = VirtualHardware()
    hardware.payload_bytes, hardware.request_bytes = 4096, request_bytes
    with contextlib.closing(VirtualBoard(hardware, (to_board, to_host))) as running:
        requester = Requester(running.port, "a faulty wire")
        yield Board(requester, greet(requester))


@contextlib.contextmanager
def faulty_cable(port, to_board, to_host):
    """A second pty that leads to `port`, damaging what passes."""
    near, far = os.openpty()
    tty.setraw(far)
    board, done = os.open(port, os.O_RDWR | os.O_NOCTTY), threading.Event()

    def relay():
        while not done.is_set():
            for ready in select.select([near, board], [], [], 0.05)[0]:
                target, damage = (board, to_board) if ready == near else (near, to_host)
                data = damage(os.read(ready, 4096))
                while data:
                    data = data[os.write(target, data) :]

    thread = threading.Thread(target=relay, daemon=True)
    thread.start()
    try:
        yield os.ttyname(far)
    finally:
        done.set()
        thread.join()
        for descriptor in (near, far, board):
            os.close(descriptor)


def run_both_kernels(board, event_count):
    events, frame = crowded_events(event_count), np.random.default_rng(0).integers(0, 256, (60, 80), np.uint8)
    assert np.array_equal(filtered(events, 64, 64, board=board), filtered(events, 64, 64))
    assert np.array_equal(midge.CornerFinder(board=board).process(frame), midge.find_corners(frame))
    assert board.compared == event_count + 1


@pytest.fixture
def impatient(monkeypatch):
    """Waits cut to what an in-memory wire needs. One that proves too short only adds a repeat."""
    for name, value in {"POLL_MS": 1, "FIRST_TIMEOUT_S": 0.02, "SHORTEST_TIMEOUT_S": 0.002}.items():
        monkeypatch.setattr(requests, name, value)
    monkeypatch.setattr(requests, "MAX_ATTEMPTS", 200)
    monkeypatch.setattr(virtual, "PATIENCE_S", 0.002)


@pytest.mark.parametrize("seed", range(4))
def test_thousands_of_faults_in_both_directions_change_nothing(impatient, monkeypatch, seed):
    """The four seeds together inject over 10,000."""
    to_board, to_host = Damage(450, seed), Damage(450, seed + 100)
    back = ToHost(to_host, forth := ToBoard(to_board))
    monkeypatch.setattr(requests, "time", back)
    with virtual_board(forth, back, request_bytes=240) as board:
        run_both_kernels(board, 140_000)
    assert to_board.count + to_host.count >= 2500
    assert min(to_host.count, board.requester.repeats) > 100


def test_one_damaged_byte_in_10_000_at_full_payloads_changes_nothing():
    to_board = Damage(10_000, seed=1)
    with virtual_board(FaultyWire(to_board), FaultyWire(Damage(10_000, seed=2))) as board:
        run_both_kernels(board, 40_000)
    assert min(to_board.count, board.requester.repeats) >= 5


def test_the_emulated_pico_behind_a_cable_that_damages_one_byte_in_10_000(flashed_pico):
    to_board, to_host = Damage(10_000, seed=3), Damage(1000, seed=4)
    with faulty_cable(flashed_pico("native").port, to_board, to_host) as port, midge.connect(port) as board:
        run_both_kernels(board, 40_000)
    assert to_board.count >= 3 and to_host.count


@pytest.mark.parametrize(
    ("direction", "text"),
    [(0, b"\xa5H"), (0, b"import midge_board"), (0, b"serve"), (0, b"\x01"), (1, b"soft reboot"), (1, b"kernel_hash")],
)
def test_a_damaged_byte_anywhere_in_the_handshake_is_got_over(flashed_pico, monkeypatch, direction, text):
    monkeypatch.setattr("midge.board.repl.ANSWER_TIMEOUT_S", 2.0)
    pico, hits = flashed_pico("native"), []
    with open_port(pico.port) as port:
        Repl(port).reset()  # as mpremote leaves a board

    def once(data):
        if text in data and not hits:
            hits.append(data.index(text) + len(text) - 1)
            return data[: hits[0]] + b"?" + data[hits[0] + 1 :]
        return data

    with faulty_cable(pico.port, *((once, bytes), (bytes, once))[direction]) as port, midge.connect(port) as board:
        run_both_kernels(board, 100)
    assert hits


def test_a_board_with_a_260_byte_buffer_loses_nothing():
    with virtual_board(SmallBuffer(), Wire(), request_bytes=240) as board:
        run_both_kernels(board, 2000)


@pytest.mark.parametrize(
    ("side", "damage"),
    [(0, Damage(50, seed=1)), (1, Damage(5, seed=1)), (0, lambda data: data[:260]), (1, lambda data: data[:5])],
    ids=["noise to the board", "noise to the host", "a buffer that it did not declare", "it stops in mid-frame"],
)
def test_a_hopeless_link_is_a_board_error(impatient, monkeypatch, side, damage):
    monkeypatch.setattr(requests, "GIVE_UP_S", 0.3)
    wires = FaultyWire(bytes), FaultyWire(bytes)
    with virtual_board(*wires) as board:
        labeling = midge.LabelingFilter(64, 64, board=board)
        wires[side].damage = damage
        with pytest.raises(midge.BoardError, match="on a faulty wire"):
            labeling.process(crowded_events(2000))


def test_firmware_from_another_version_is_refused(monkeypatch):
    monkeypatch.setattr("midge_core._kernels.KERNEL_HASH", "0123")
    with pytest.raises(midge.BoardError, match=r"another version of midge\. Run `midge flash`"):
        midge.connect("virtual")


def test_a_filter_whose_board_took_another_job_says_so():
    with midge.connect("virtual") as board:
        finder, frame = midge.CornerFinder(board=board), np.zeros((20, 20), np.uint8)
        finder.process(frame)
        labeling = midge.LabelingFilter(64, 64, board=board)
        finder.process(frame)
        with pytest.raises(midge.BoardError, match="another job"):
            labeling.process(crowded_events(10))


@pytest.mark.parametrize(("round_trip_s", "tries"), [(0.03, 7), (1.0, 16)])
def test_a_slow_board_gets_no_fewer_tries_than_a_fast_one(monkeypatch, round_trip_s, tries):
    clock, answers = SimpleNamespace(now_s=0.0), [protocol.FEED]
    monkeypatch.setattr(requests, "time", SimpleNamespace(monotonic=lambda: clock.now_s))
    requester = Requester(SimpleNamespace(write=lambda *_: None), "a slow wire")

    def answer_once(kind, timeout_s):
        clock.now_s += round_trip_s if answers else timeout_s
        return answers.pop() if answers else protocol.SILENCE

    monkeypatch.setattr(requester, "_await", answer_once)
    requester.request(protocol.FEED, b"")
    with pytest.raises(midge.BoardError, match="stopped answering"):
        requester.request(protocol.FEED, b"")
    assert requester.repeats + 1 == tries


def test_the_timeout_follows_a_board_that_becomes_slower(monkeypatch):
    requester, round_trip_s = Requester(SimpleNamespace(write=lambda *_: None), "a wire"), 0
    monkeypatch.setattr(requester, "_await", lambda kind, wait_s: kind if wait_s > round_trip_s else protocol.SILENCE)
    requester.request(protocol.FEED, b"")
    round_trip_s = 0.3
    for _ in range(2):
        requester.request(protocol.FEED, b"")
    assert requester.repeats == 2


def test_a_board_that_prints_for_ever_in_mid_reply_does_not_hold_the_host(silent_port, monkeypatch):
    monkeypatch.setattr(requests, "LONGEST_TIMEOUT_S", 0.1)
    with open_port(silent_port[0]) as port:
        monkeypatch.setattr(port, "read", lambda count: time.sleep(0.01) or b".")
        assert 0 < requests.SerialStream(port).readinto(bytearray(100), 100) < 100


def test_a_pico_that_loses_power_in_mid_run_is_a_board_error_and_then_works(flashed_pico):
    pico = flashed_pico("native")
    with midge.connect(pico.port) as board:
        labeling = midge.LabelingFilter(64, 64, board=board)
        pico.power_cycle()
        with pytest.raises(midge.BoardError):
            labeling.process(crowded_events(10))
    with midge.connect(pico.port) as board:
        run_both_kernels(board, 100)


def test_a_heap_in_pieces_is_mended_by_starting_the_firmware_afresh(flashed_pico, monkeypatch):
    monkeypatch.setattr("midge.board.link.RUNNING_TIMEOUT_S", 30)
    pico = flashed_pico("native")
    with open_port(pico.port) as port:
        repl = Repl(port)
        repl.reset()
        repl.launch("import midge_board; held = [bytearray(30_000) for _ in range(4)]; midge_board.serve()")
    with midge.connect(pico.port) as board:
        assert board.info.free_bytes < 320 * 240
        board.start(None, protocol.CORNERS, struct.pack(protocol.CORNERS_SETTINGS, 320, 240, *TRAINED))
        assert board.feed(bytes(100), [0]) == b""


@pytest.mark.parametrize("job", [midge.CornerFinder, midge.TimeToContact, functools.partial(midge.MarkerTracker, 9, 9)])
def test_a_boards_name_is_not_a_board(job):
    with pytest.raises(midge.InputError, match=r"midge\.connect\('virtual'\)"):
        job(board="virtual")
