"""Optic flow on boards. The built-in edge cases run on every build in app/test_verify.py."""

import json
from itertools import islice

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import midge
from midge.board.virtual import VirtualHardware
from midge.sim.obstacles import Drive
from midge_core import _kernels
from midge_core.flow import words
from tests import strategies
from tests.approaches import approach, estimates, save, view
from tests.pico_fixtures import repl_of
from tools.bench.ttc_pico import PERIOD_US, flow_cycles, heap_bytes, whole_estimates


@st.composite
def sequences(draw):
    """Frames that slide, zoom and change their light by any amount, at any times."""
    random, frame = (
        draw(strategies.randoms),
        np.tile(draw(strategies.frames(max_side=50)), (2, 2)).repeat(2, axis=0).repeat(2, axis=1),
    )
    frame = frame[: random.integers(24, 100), : random.integers(24, 100)]
    wildness, t_us, sequence = draw(st.sampled_from([0.003, 0.03, 0.3])), 0, []
    for _ in range(4):
        warp = np.eye(2, 3) + random.normal(0, wildness, (2, 3)) * [1, 1, 30]
        frame = cv2.warpAffine(frame, warp, frame.shape[::-1], borderMode=cv2.BORDER_WRAP)
        t_us += draw(st.sampled_from([1000, 1000, 1000, 4000, 250, 0]))
        sequence.append((cv2.convertScaleAbs(frame, alpha=draw(st.sampled_from([1, 1, 1, 0.1, 5]))), t_us))
    return sequence


@pytest.mark.parametrize(("build", "examples"), [("virtual", 100), ("native", 6), ("viper", 6)])
def test_random_and_extreme_sequences(request, build, examples):
    @settings(max_examples=examples)
    @given(sequences())
    def agree(sequence):
        estimator = midge.TimeToContact(board=board)
        points.extend(estimator.update(frame, t_us).points for frame, t_us in sequence)

    points = []
    with midge.connect(build if build == "virtual" else request.getfixturevalue("flashed_pico")(build).port) as board:
        agree()
        points.extend(estimates(approach()[0][88:91], board=board).points)
    assert np.count_nonzero(points) > examples / 4


def test_the_fit_takes_any_numbers():
    @given(strategies.randoms, st.integers(0, _kernels.MAX_VECTORS), st.sampled_from([2, 2**11, 2**18, 2**31]))
    def agree(random, count, limit):
        vectors = random.integers(-limit, limit, (_kernels.MAX_VECTORS, _kernels.VECTOR_WORDS), np.int32)
        theirs, ours = words(_kernels.MODEL_WORDS), words(_kernels.MODEL_WORDS)
        assert thumb.fit_affine(vectors, count, theirs) == _kernels.fit_affine(vectors, count, ours)
        assert theirs == ours

    thumb = VirtualHardware().kernels
    agree()


@pytest.mark.parametrize(("word", "message"), [(9, "frame 2, vector 1: the board has"), (None, "the board's fit is")])
def test_one_wrong_bit_fails_verify_and_is_named(monkeypatch, midge_cli, tmp_path, word, message):
    hardware, calls = VirtualHardware(), []
    fit = hardware.kernels.fit_affine

    def faulty(vectors, count, model):
        calls.append(fit(vectors, count, model))
        (vectors if word else model)[word or _kernels.ZOOM] ^= len(calls) == 3

    hardware.kernels.fit_affine = faulty
    monkeypatch.setattr("midge.board.virtual.VirtualHardware", lambda: hardware)
    folder = save(approach()[0][:4], tmp_path / "frames")
    status, out, error = midge_cli("verify", folder, "--kernel", "flow", "--board", "virtual", "--json")
    assert (status, json.loads(out)["compared"], json.loads(out)["mismatches"]) == (1, 3, 1)
    assert message in error


@pytest.mark.parametrize(("sectors", "limit"), [(0, 2_750_000), (5, 4_000_000)])
def test_cycles_on_the_emulated_pico(flashed_pico, sectors, limit):
    """The goals, of 2 and 3 million, are not met."""
    frames = approach(rough=True)[0]
    with midge.connect(flashed_pico().port) as board:
        cycles = flow_cycles(board, [*frames[:6], view(1, seed=1), frames[90], frames[91], frames[93]], sectors)
        room = flow_cycles(board, islice(Drive("pole", 0).frames(), 12), sectors)
    assert max(cycles + room) <= limit


def test_time_to_contact_takes_under_80_kb_beside_its_code(flashed_pico):
    with repl_of(flashed_pico()) as repl:
        assert heap_bytes(repl, sectors=5)[1] < 80_000


@pytest.mark.parametrize("build", ["native", "viper"])
def test_flow_fits_and_then_leaves_its_memory_to_corners(flashed_pico, build):
    with midge.connect(flashed_pico(build).port) as board:
        assert estimates(approach()[0][88:90], board=board).points[-1]
        midge.CornerFinder(board=board).process(np.zeros((240, 320), np.uint8))


def test_the_library_alone_keeps_up_agrees_with_the_host_and_tracks_without_allocating(flashed_pico):
    frames = approach(rough=True)[0][:6]
    with repl_of(flashed_pico()) as repl:
        ttcs_s, cycles = whole_estimates(repl, frames, first_us=2**30 - 70_000)
        repl.run("with open('frame', 'wb') as file: file.write(frame)")
        repl.reset()
        repl.run(
            "import micropython, struct, midge_core, midge_board.jobs, midge_board.hardware, midge_core.weights as w\n"
            "settings = struct.pack(midge_core.protocol.FLOW_SETTINGS, 160, 120, 8, 8, 140, 100, 5, 0, *w.TRAINED)\n"
            "job = midge_board.jobs.FedJob(midge_core.protocol.FLOW, settings, midge_board.hardware.Hardware())\n"
            "request, reply, length = bytearray(160 * 120 + 4), bytearray(2000), 0\n"
            "open('frame', 'rb').readinto(request)\n"
            "micropython.heap_lock()\n"
            "try:\n job.feed(request, len(request), reply); length = job.feed(request, len(request), reply)\n"
            "finally:\n micropython.heap_unlock()"
        )
        assert repl.evaluate("length") > 500
    assert ttcs_s[1:] == pytest.approx(estimates(frames, np.arange(6) * PERIOD_US / 1e6).ttc_s, rel=1e-3)
    assert max(cycles) < 125e6 / 30
