"""A gyro on the board, and its bias on the host."""

import functools
import math

import numpy as np
import pytest

import midge
import midge_core
from midge.board.virtual import VirtualHardware
from midge_core import _kernels
from tests.approaches import save
from tests.pico_fixtures import repl_of
from tests.turning import CAMERA, DISTANCE_M, FPS, flight
from tools.bench.ttc_pico import send_frame

BIAS = np.array([0.03, -0.05, 0.01])


@functools.cache
def nearing(camera=CAMERA):
    return list(flight(lambda t_s: (0, t_s), 0.5, wobble_rad=0.06, camera=camera))


def on_the_board(steps, camera=CAMERA, roi=None):
    contact = midge_core.TimeToContact(camera.width, camera.height, roi, focal_px=camera.fx)
    return [contact.update(frame.tobytes(), at * 10**6 // FPS, rates) for at, (frame, rates) in enumerate(steps)][1:]


@pytest.mark.parametrize(
    ("size", "roi"),
    [((160, 120), None), ((320, 240), None), ((160, 120), (85, 5, 70, 60)), ((480, 360), (0, 120, 240, 240))],
)
def test_the_board_removes_rotation_as_the_host_does(size, roi):
    camera = CAMERA.resized(*size)
    host, ours = midge.TimeToContact(FPS, camera=camera, roi=roi), on_the_board(nearing(camera), camera, roi)
    theirs = [host.update(frame, gyro_rad_per_s=rates) for frame, rates in nearing(camera)][1:]
    left, top, width, height = roi or (0, 0, *size)
    offset_px = np.array([left + (width - size[0]) / 2, top + (height - size[1]) / 2])
    ttcs_s = DISTANCE_M - np.arange(1, len(ours) + 1) / FPS
    assert np.median(np.abs([estimate.ttc_s for estimate in ours] / ttcs_s - 1)) < 0.04
    flows = np.array([estimate[2:4] for estimate in ours])
    assert np.abs(flows - offset_px / ttcs_s[:, None]).max() < 0.07 * camera.fx
    assert flows == pytest.approx(np.array([estimate[2:4] for estimate in theirs]), abs=0.3)


@pytest.mark.parametrize("rates", [(0, math.nan, 0), (math.inf, 0, 0), (0, 0), (0, 0, 0, 0)])
def test_bad_rates_are_refused(rates):
    with pytest.raises(ValueError, match="three rates"):
        on_the_board([(frame, rates) for frame, _ in nearing()[:2]])


def test_a_gyro_needs_the_focal_length_and_a_wild_turn_is_unknown():
    contact = midge_core.TimeToContact(160, 120)
    with pytest.raises(ValueError, match="focal_px"):
        for at, (frame, rates) in enumerate(nearing()):
            contact.update(frame.tobytes(), at * 30_000, rates)
    assert math.isnan(on_the_board([(frame, (1e30, 0, 0)) for frame, _ in nearing()[:2]])[0].flow_x)


def test_the_kernel_takes_any_numbers():
    random, thumb = np.random.default_rng(0), VirtualHardware().kernels
    for limit in (2**11, 2**18, 2**31):
        vectors = random.integers(-limit, limit, _kernels.MAX_VECTORS * _kernels.VECTOR_WORDS, np.int32)
        field, ours, theirs = vectors[-_kernels.ROTATION_WORDS :].copy(), vectors * 0, vectors * 0
        _kernels.remove_rotation(ours, vectors, _kernels.MAX_VECTORS, field)
        thumb.remove_rotation(theirs, vectors, _kernels.MAX_VECTORS, field)
        assert (ours == theirs).all()


def test_the_emulated_pico_removes_rotation(flashed_pico):
    steps, flows = nearing()[:4], []
    with repl_of(flashed_pico()) as repl:
        repl.run("import binascii, midge_core\nframe = bytearray(160 * 120)")
        repl.run(f"contact = midge_core.TimeToContact(160, 120, focal_px={CAMERA.fx})")
        for at, (frame, rates) in enumerate(steps):
            send_frame(repl, frame)
            flows.append(
                float(repl.evaluate(f"str(contact.update(frame, {at * 10**6 // FPS}, {rates.tolist()}).flow_x)"))
            )
    assert flows[1:] == pytest.approx([estimate.flow_x for estimate in on_the_board(steps)], abs=0.02)


def biases(steps, bias):
    estimator, found = midge.TimeToContact(FPS, camera=CAMERA), []
    for frame, rates in steps:
        estimate = estimator.update(frame, gyro_rad_per_s=rates + bias)
        found.append(estimator.gyro_bias_rad_per_s)
    return np.array(found), estimate


def test_a_slow_drift_keeps_its_flow_and_loses_the_bias():
    found, estimate = biases(flight(lambda t_s: (0.04 * t_s, 0), 5), BIAS)
    assert found[-1] == pytest.approx(BIAS, abs=0.004)
    assert estimate[2:4] == pytest.approx((-0.04 / DISTANCE_M * CAMERA.fx, 0), abs=0.8)


@pytest.mark.parametrize(
    "scene",
    [
        {"path": lambda t_s: (0.02 * t_s, 0), "wobble_rad": 0},
        {"path": lambda t_s: (0.6 * t_s, 0.3 * t_s), "slant": 0.5},
        {"path": lambda t_s: (0.1 * t_s - 0.012 * t_s**2, 0.4 * t_s)},
        {"path": lambda t_s: (0.03 * t_s, 0), "kind": "corridor", "seed": 29},
        {"path": lambda t_s: (0, 0.1 * t_s), "kind": "box"},
        {"path": lambda t_s: (0.06 * t_s, 0), "pan": lambda t_s: -0.03 * t_s, "wobble_rad": 0},
    ],
    ids=["drift", "slope", "braking descent", "corridor", "floor", "circling"],
)
def test_true_motion_is_not_taken_for_a_bias(scene):
    assert not biases(flight(seconds=3, **scene), 0)[0][:, :2].any()


def test_a_rest_shows_the_bias_and_the_summary_says_so(midge_cli, tmp_path):
    frames = [frame for frame, _ in flight(lambda t_s: (0, 0), 1.5, wobble_rad=0)]
    (tmp_path / "gyro.csv").write_text("".join(f"{t_us},0.03,-0.05,0.01\n" for t_us in range(0, 1_600_000, 10_000)))
    _, out, error = midge_cli(
        "ttc", save(frames, tmp_path / "frames"), "--fps", FPS, "--fov", 60, "--gyro", tmp_path / "gyro.csv"
    )
    assert "+0.0300 about x, -0.0500 about y, +0.0100 about z" in out + error
