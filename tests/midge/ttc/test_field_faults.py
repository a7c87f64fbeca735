"""Cameras that hang, are tilted or shake, and video that was converted. The answer is unknown, or within its sigmas."""

import cv2
import numpy as np
import pytest

import midge
from tests.approaches import approach, estimates, noisy, view, warped


def sigmas_off(result, truth):
    return np.abs(result.divergence_per_s - 2 / np.asarray(truth)) / result.divergence_sigma_per_s


def test_a_hung_camera_is_unknown_until_it_moves_again():
    frames, truth = approach()
    contact = midge.TimeToContact(fps=1, sectors=3)
    hung = [contact.update(frame) for frame in frames[[*range(10), *[9] * 20]]][18:]
    assert np.isnan([(each.ttc_s, each.flow_x) for each in hung]).all() and np.isnan(contact.sectors_s).all()
    assert [contact.update(frame).ttc_s for frame in frames[10:14]] == pytest.approx(truth[9:13], rel=0.04)


def test_a_camera_that_hangs_from_the_start_never_hovers():
    assert np.isnan(estimates(approach()[0][[0] * 15]).ttc_s).all()


def test_a_stuck_clock_is_unknown():
    frames, truth = approach()
    ttc = estimates(frames[:16], [0, 1, 2, 3, 3, 3, 3, 3, 3, 9, 10, 11, 12, 13, 14, 15]).ttc_s
    assert (ttc[3:5] == ttc[2]).all() and np.isnan(ttc[5:8]).all()
    assert ttc[-4:] == pytest.approx(truth[11:15], rel=0.04)


def test_burnt_in_text_and_the_robots_body_do_not_hide_a_faint_wall():
    frames = np.array([view(1 - step / 60) // 3 + 85 for step in range(25)])
    frames[:, 82:] = view(1, seed=1)[82:]
    for frame in frames:
        cv2.putText(frame, "REC 00:14 87%", (4, 12), cv2.FONT_HERSHEY_PLAIN, 0.9, 255)
    assert estimates(noisy(frames)).ttc_s[2:] == pytest.approx(np.arange(57, 35, -1), rel=0.15)


def test_flow_is_known_where_the_zoom_is_not():
    """All the texture is in one small patch."""
    frames = np.full((12, 120, 160), 128.0)
    frames[:, 48:72, 64:96] = [128 + (view(1, step)[48:72, 64:96] - 128.0) / 4 for step in range(12)]
    result = estimates(noisy(frames))
    unknown = np.isnan(result.ttc_s)
    assert unknown.sum() > 5 and np.median(result.flow_x[unknown]) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("tilt_rad", [0.2, 0.45])
def test_sigma_covers_a_camera_that_is_tilted_from_its_way(tilt_rad):
    turn = cv2.Rodrigues(np.array([0, tilt_rad, 0]))[0]
    frames = [warped(np.diag([left / 120, left / 120, 1]) @ turn) for left in range(60, 30, -1)]
    assert np.mean(sigmas_off(estimates(noisy(frames)), np.arange(59, 30, -1)) < 3) > 0.9


def test_sigma_covers_a_rolling_shutter():
    rows, columns = np.indices((120, 160), np.float32)
    shaken = [
        cv2.remap(view(1 - step / 90), columns, rows + 0.6 * np.sin(1.3 * step + rows / 110), cv2.INTER_CUBIC)
        for step in range(40)
    ]
    assert np.mean(sigmas_off(estimates(noisy(shaken)), np.arange(89, 50, -1)) < 3) > 0.9


@pytest.mark.parametrize("ratio", [30 / 25, 25 / 30, 30 / 24, 24 / 30])
def test_a_video_that_was_converted_to_another_rate(ratio):
    frames, truth = approach()
    kept = np.rint(np.arange(60) * ratio + 0.01).astype(int)
    ttc = estimates(frames[kept], np.arange(60) * ratio).ttc_s
    assert ttc[20:] == pytest.approx(truth[kept[21:] - 1], rel=0.04)
