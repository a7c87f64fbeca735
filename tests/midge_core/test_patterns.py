"""Flow over simulated floors that repeat, and past things that are fixed to the camera."""

import cv2
import numpy as np
import pytest

from tests.approaches import noisy, view
from tests.floors import floor, flows_px, shares

LATTICES = ["tiles", "checks", "bricks", "dots"]


@pytest.mark.parametrize("pattern", LATTICES)
@pytest.mark.parametrize("period_px", [6, 9, 13.3, 21, 33])
def test_a_pattern_gives_its_flow_at_once_and_after_a_black_frame(pattern, period_px):
    random = np.random.default_rng([round(period_px), *pattern.encode()])
    for angle_rad in (0, *random.uniform(0, np.pi, 2)):
        steps_px = np.full(11, min(0.17 * period_px, 4) * np.exp(2j * np.pi * random.random()))
        frames = floor(pattern, period_px, angle_rad, steps_px)
        frames[5] = 0
        right, wrong = shares(flows_px(frames), steps_px)
        assert right >= 8 / 11 and wrong == 0


@pytest.mark.parametrize("pattern", ["tiles", "dots"])
def test_half_a_period_a_frame_is_unknown(pattern):
    assert np.isnan(flows_px(floor(pattern, 10, 0, [5] * 10))).all()


@pytest.mark.parametrize("angle_rad", [0, 0.4, 2.2])
def test_stripes_hide_the_flow_along_them(angle_rad):
    assert np.isnan(flows_px(floor("stripes", 12, angle_rad, [1.5 + 1j] * 10))).all()


def test_speeding_past_half_a_period_is_never_reversed():
    steps_px = 9 * np.sin(np.linspace(0, np.pi, 70))
    result = flows_px(floor("tiles", 14, 0, steps_px))
    assert shares(result, steps_px)[1] == 0
    assert shares(result[steps_px < 4.5], steps_px[steps_px < 4.5])[0] == 1


def test_stains_tell_a_fast_flow_from_its_alias():
    steps_px = np.linspace(0, 11, 40)
    right, wrong = shares(flows_px(floor("tiles", 14, 0, steps_px, dirt=0.5)), steps_px)
    assert right > 0.9 and wrong == 0


@pytest.mark.parametrize("slowing", [np.linspace(12, 2, 20), [12] * 20], ids=["slowly", "at once"])
def test_a_wrong_alias_is_let_go(slowing):
    """Nothing can tell the first frames' 12 pixels from -2."""
    result = flows_px(floor("tiles", 14, 0, [*slowing, *[2] * 20]))
    assert shares(result[20:], 2)[1] == 0 and shares(result[30:], 2)[0] == 1


@pytest.mark.parametrize("jolt_px", [9, -12j, 8 + 8j, -15])
def test_a_jolt_is_followed(jolt_px):
    steps_px = np.array([1, 1, 1, jolt_px, 1, 1])
    assert shares(flows_px(floor("plain", 1, 0, steps_px, dirt=0.6)), steps_px)[0] == 1


@pytest.mark.parametrize("fixed", ["text", "body"])
@pytest.mark.parametrize("hover_frames", [0, 30])
@pytest.mark.parametrize("step_px", [0.7, -1.5 + 1j, 2.5j])
def test_a_faint_floor_slides_past_what_is_fixed_to_the_camera(fixed, hover_frames, step_px):
    steps_px = np.r_[np.zeros(hover_frames), np.full(25, step_px)]
    frames = floor("plain", 1, 0, steps_px, dirt=0.3)
    if fixed == "body":
        frames[:, 80:] = noisy([view(1, seed=1)] * len(frames))[:, 80:]
    for frame in frames if fixed == "text" else ():
        for text, place in (("BAT 11.9V  SAT 14", (3, 13)), ("REC 00:12:47  H 2m", (3, 113))):
            cv2.putText(frame, text, place, cv2.FONT_HERSHEY_PLAIN, 0.8, 255)
    right, wrong = shares(flows_px(frames)[hover_frames:], step_px)
    assert right >= 0.9 and wrong <= 0.04


@pytest.mark.parametrize("left", [10, 55, 95])
def test_something_that_passes_under_a_hovering_camera_is_not_the_floor(left):
    frames = np.array([view(1)] * 20)
    for step, frame in enumerate(frames):
        frame[35:85, left + step : left + step + 45] = view(1, seed=1)[35:85, :45]
    assert shares(flows_px(noisy(frames)), 0)[0] == 1


def test_a_lane_of_traffic_under_a_still_camera_is_not_the_floor():
    frames = np.array([view(1)] * 40)
    frames[:, :, 60:105] = floor("plain", 1, 0, [1.5j] * 39, dirt=0.7)[:, :, 60:105]
    assert shares(flows_px(noisy(frames)), 0)[0] == 1
