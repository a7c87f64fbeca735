import cv2
import numpy as np
import pytest

import midge
import midge_core
from midge.sim.zoom import Approach, errors_frames
from tests.approaches import approach, estimates, noisy, view, warped
from tools.bench.ttc_peers import ecc_pipeline, harris_pipeline
from tools.photos import photo_files

ROWS, COLUMNS = np.indices((120, 160))


@pytest.mark.parametrize("rough", [False, True])
def test_it_beats_opencv_on_unseen_photos_and_knows_its_error(shared, rough):
    errors, sigmas = [], []
    for seed, file in enumerate(photo_files(held_out=True)[::15]):
        scene = Approach(rough=rough, seed=seed)
        frames = list(scene.frames(cv2.imread(str(file), cv2.IMREAD_GRAYSCALE)))
        ours = estimates(frames)
        rivals = (ours.ttc_s, harris_pipeline(frames), ecc_pipeline(frames))
        errors.append([errors_frames(ttc, scene.ttc_frames()) for ttc in rivals])
        sigmas.append(ours.ttc_sigma_s)
    ours, harris, ecc = np.mean(errors, axis=(0, 2))
    assert ours < 0.5 * harris and ours < ecc
    assert 0.3 < np.nanmedian(np.array(errors)[:, 0] / sigmas) < 1
    assert np.nanmax(np.array(errors)[:, 0] / sigmas) < 8


def test_receding_is_negative():
    assert estimates(approach()[0][60::-1]).ttc_s == pytest.approx(-np.arange(42, 102), rel=0.03)


@pytest.mark.parametrize("sigma", [0.5, 2])
def test_hovering_is_zero_divergence(sigma):
    result = estimates(noisy([view(1)] * 30, sigma))
    assert (result.divergence_per_s == 0).all() and (result.ttc_s == np.inf).all()


def test_sliding_is_flow_in_pixels_a_second_and_no_contact():
    result = estimates(noisy([view(1, 4.5 * step, -2 * step) for step in range(-4, 5)]), np.arange(9) / 10)
    assert result.flow_x == pytest.approx(45, abs=0.5) and result.flow_y == pytest.approx(-20, abs=0.5)
    assert (np.abs(result.ttc_s) > 100).all()


@pytest.mark.parametrize(
    ("image", "sigma"),
    [(ROWS * 0 + 128, 0), (ROWS * 0 + 128, 5), (ROWS * 0, 8), (200 - np.hypot(ROWS - 60, COLUMNS - 80) ** 2 / 100, 2)],
    ids=["flat", "blank", "dark", "vignetted"],
)
def test_no_texture_is_unknown(image, sigma):
    result = estimates(noisy([image] * 100, sigma))
    assert np.isnan([result.ttc_s, result.divergence_per_s, result.flow_x]).all() and not result.points.any()


@pytest.mark.parametrize("level", [0, 3, 128, 255])
def test_a_picture_that_goes_blank_is_unknown_at_once(level):
    for sigma in (0, 2):
        assert np.isnan(estimates([*approach()[0][:4], *noisy([ROWS * 0 + level] * 3, sigma)]).ttc_s[3:]).all()


def test_hot_pixels_in_the_dark_are_no_hover():
    random, dark = np.random.default_rng(0), np.full((120, 160), 8.0)
    dark[random.integers(0, 120, 30), random.integers(0, 160, 30)] = random.uniform(40, 255, 30)
    assert np.isnan(estimates(noisy([dark] * 30)).ttc_s).all()


def test_nearing_one_straight_edge_is_unknown():
    edges = np.random.default_rng(0).uniform([0, -900, 10, 0.6], [np.pi, 900, 100, 4], (100, 4))
    for angle, offset, contrast, blur_px in edges:
        across = (COLUMNS - 79.5) * np.cos(angle) + (ROWS - 59.5) * np.sin(angle)
        frames = [125 + contrast * np.tanh((across - offset / left) / blur_px) for left in range(60, 30, -1)]
        assert np.isnan(estimates(noisy(frames)).ttc_s).all()


@pytest.mark.parametrize("slopes", [(0.8, 0), (0, -0.8), (-0.3, 0.3)])
def test_a_slanted_surface_gives_the_time_at_the_centre(slopes):
    def seen_from(distance):
        return warped(np.array([[distance, 0, 0], [0, distance, 0], [*np.multiply(slopes, 1 - distance), 1]]))

    frames = np.array([seen_from(1 - step / 60) for step in range(20)])
    frames[:, :40, :60] = 128  # so that the points lie to one side
    assert estimates(noisy(frames)).ttc_s == pytest.approx(np.arange(59, 40, -1), rel=0.03)


def test_a_rolling_camera_hovers():
    frames = [warped(cv2.Rodrigues(np.array([0, 0, 0.04 * step]))[0]) for step in range(12)]
    assert np.mean(estimates(noisy(frames)).divergence_per_s == 0) > 0.8


def test_a_panning_camera_gives_the_flow_at_the_centre():
    """An autopilot subtracts its gyro from this flow, and takes what is left for speed."""
    frames = [warped(cv2.Rodrigues(np.array([0, 0.015 * step, 0]))[0]) for step in range(-4, 5)]
    assert estimates(noisy(frames)).flow_x == pytest.approx(-0.015 * 400 / 3, rel=0.015)


def test_a_scene_cut_is_unknown_and_the_next_frame_is_known():
    ttc = estimates(noisy([view(1 - step / 50, seed=step // 6) for step in range(18)])).ttc_s
    cuts = np.arange(1, 18) % 6 == 0
    assert np.isnan(ttc[cuts]).all()
    assert ttc[~cuts] == pytest.approx(np.arange(49, 32, -1)[~cuts], rel=0.03)


def test_starting_braking_and_stopping_are_followed():
    speeds = np.r_[np.zeros(8), np.full(15, 0.01), np.linspace(0.01, 0.004, 10), np.zeros(8)]
    distances = 1 - np.r_[0, speeds.cumsum()]
    divergence = estimates(noisy([view(distance) for distance in distances])).divergence_per_s
    assert divergence[:33] == pytest.approx((2 * speeds / distances[1:])[:33], rel=0.06)
    assert (divergence[35:] == 0).all()


@pytest.mark.parametrize("gain", [0.6, 1.15])
def test_a_jump_in_exposure(gain):
    frames, truth = approach()
    assert estimates([*frames[:8], *noisy(frames[8:12] * gain, 0)]).ttc_s == pytest.approx(truth[:11], rel=0.03)


@pytest.mark.parametrize(
    ("kept", "timed"),
    [
        ([0, 1, 2, 3, 5, 6, 7, 10, 11, 12], True),
        ([0, 1, 2, 3, 5, 6, 7, 10, 11, 12], False),
        ([0, 1, 2, 3, 3, 5, 6, 6, 6, 9, 10], False),
        ([0, 1, 2, 3, 3, 4, 5, 6, 6, 7], False),
    ],
    ids=["dropped", "dropped with no times", "repeated in place of others", "repeated as extras"],
)
def test_dropped_and_repeated_frames(kept, timed):
    frames, truth = approach()
    kept = np.add(kept, 40)
    assert estimates(frames[kept], kept if timed else None).ttc_s == pytest.approx(truth[kept[1:] - 1], rel=0.03)


def test_a_repeat_of_an_unknown_frame_is_no_hover():
    frames = noisy([view(1), view(0.99), view(1, seed=1)])
    assert np.isnan(estimates(frames[[0, 1, 2, 2]]).ttc_s).tolist() == [False, True, True]


def test_uneven_frame_times():
    times_s = np.random.default_rng(0).uniform(0.02, 0.06, 20).cumsum()
    ttc = estimates(noisy([view(1 - t_s / 2) for t_s in times_s]), times_s).ttc_s
    assert ttc == pytest.approx(2 - times_s[1:], rel=0.04)


def test_time_may_start_anywhere_wrap_as_ticks_do_and_pause():
    frames, steps = approach()[0][:8], np.arange(8) / 30
    plain = estimates(frames, steps).ttc_s
    for times_s in (steps + 1.7e9, steps - 5, (steps - 0.1) % (2**30 / 1e6)):
        assert estimates(frames, times_s).ttc_s == pytest.approx(plain, rel=1e-3)
    for leap_s in (3600, -3):
        ttc = estimates(frames, steps + leap_s * (steps > 0.11)).ttc_s
        assert np.isnan(ttc[3]) and np.delete(ttc, 3) == pytest.approx(np.delete(plain, 3), rel=0.04)


@pytest.mark.parametrize("size", [(64, 48), (40, 40), (201, 113), (120, 160), (346, 260), (1280, 720)])
def test_any_size(size):
    frames, truth = approach(size=size, first_ttc=30, last_ttc=25)
    assert estimates(frames).ttc_s == pytest.approx(truth, rel=0.04 if min(size) > 48 else 0.08)


def test_flow_is_in_the_frames_own_pixels():
    large = [cv2.resize(view(1, step), (640, 480)) for step in range(3)]
    assert estimates(large).flow_x == pytest.approx(4, abs=0.1)


def test_colour_depth_strides_and_the_library_give_the_same():
    frames = approach()[0][:4]
    chain = midge_core.TimeToContact(160, 120)
    expected = [chain.update(frame.tobytes(), index * 10**6) for index, frame in enumerate(frames)][1:]
    colour = frames[..., None].repeat(3, axis=3)
    for same in (frames, colour, colour[..., 1], frames[..., None], frames * np.uint16(257), frames / 255):
        assert estimates(same).tolist() == expected


def test_a_small_region_is_one_surface():
    frames = np.array([view(1 - step / 100) for step in range(10)])
    frames[:, 30:90, 90:150] = [view(1 - step / 25, seed=1)[30:90, 50:110] for step in range(10)]
    assert estimates(noisy(frames), roi=(90, 30, 60, 60)).ttc_s == pytest.approx(np.arange(24, 15, -1), rel=0.04)
    assert estimates(noisy(frames)).ttc_s == pytest.approx(np.arange(99, 90, -1), rel=0.06)


def test_a_new_size_starts_afresh():
    frames = approach()[0]
    assert np.isnan(estimates([*frames[:2], *frames[2:4, :100]]).ttc_s).tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("settings", "frame", "message"),
    [
        ({}, view(1), "no times"),
        ({"fps": 0}, view(1), "frame rate"),
        ({"fps": 1}, [[0]], "not list"),
        ({"fps": 1}, np.zeros((20, 160), np.uint8), "each side needs 24"),
        ({"fps": 1}, np.zeros((120, 160, 2), np.uint8), "colours"),
        ({"fps": 1}, view(1) * 1.0, "floats from 0 to 1"),
        ({"fps": 1, "roi": (100, 0, 61, 50)}, view(1), "not inside the 160x120 frame"),
        ({"fps": 1, "roi": (0, 0, -50, 50)}, view(1), "each side needs"),
        ({"fps": 1, "roi": (0.5, 0, 50)}, view(1), "whole pixels"),
        ({"fps": 1, "gyro": "gyro.csv"}, view(1), "--camera"),
    ],
)
def test_bad_input(settings, frame, message):
    with pytest.raises(midge.InputError, match=message):
        midge.TimeToContact(**settings).update(frame)
