"""The link under injected faults."""

import contextlib
import random

import numpy as np
import pytest

import midge
from midge.board import requests
from midge.board.link import Board
from midge.board.requests import Requester
from midge.board.virtual import VirtualBoard, VirtualHardware, Wire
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
        super().put(self.damage(data))


@contextlib.contextmanager
def virtual_board(to_board, to_host):
    hardware = VirtualHardware()
    hardware.payload_bytes = 4096
    with contextlib.closing(VirtualBoard(hardware, (FaultyWire(to_board), FaultyWire(to_host)))) as virtual:
        yield Board(Requester(virtual.port, "a faulty wire"))


def test_damage_in_both_directions_changes_nothing():
    to_board, to_host, events = Damage(10_000, seed=1), Damage(1000, seed=2), crowded_events(60_000)
    with virtual_board(to_board, to_host) as board:
        assert np.array_equal(filtered(events, 64, 64, board=board), filtered(events, 64, 64))
    assert min(to_board.count, to_host.count, board.requester.repeats) >= 5


def test_a_hopeless_link_is_a_board_error(monkeypatch):
    monkeypatch.setattr(requests, "GIVE_UP_S", 0.5)
    to_board = Damage(10**9, seed=1)
    with virtual_board(to_board, bytes) as board, pytest.raises(midge.BoardError, match="on a faulty wire"):
        labeling = midge.LabelingFilter(64, 64, board=board)
        to_board.one_in = 50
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


def test_a_pico_that_loses_power_in_mid_run_is_a_board_error_and_then_works(flashed_pico):
    pico = flashed_pico("native")
    with midge.connect(pico.port) as board:
        labeling = midge.LabelingFilter(64, 64, board=board)
        pico.power_cycle()
        with pytest.raises(midge.BoardError):
            labeling.process(crowded_events(10))
    assert midge.verify(board=pico.port, kernel="corners").mismatches == 0
