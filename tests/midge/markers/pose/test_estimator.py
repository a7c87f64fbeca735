import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import midge
from tests.flights import CAMERA, SHAPES, Flight, markers_of, rms

FOUR, SIX, FLAT = map(markers_of, SHAPES.values())
DURATION_US = 300_000
EVERY_INSTANT = DURATION_US // 1000 - 5


def estimate(markers, rows, camera=CAMERA):
    return midge.PoseEstimator(camera, markers).process(rows)


def during(rows, start_us, end_us, *ids):
    return (rows["t_us"] >= start_us) & (rows["t_us"] < end_us) & (np.isin(rows["id"], ids) if ids else True)


def assert_unspoiled(flight, poses):
    millimetres, degrees = flight.errors(poses)
    assert millimetres.max() < 15
    assert degrees.max() < 2


@pytest.mark.parametrize("markers", [FOUR, SIX, FLAT], ids=list(SHAPES))
@pytest.mark.parametrize("seed", range(4))
def test_leds_that_blink_at_different_times_give_a_pose_every_millisecond(markers, seed):
    flight = Flight(seed, pace=4)
    poses = estimate(markers, flight.rows(markers, DURATION_US))
    assert len(poses) >= EVERY_INSTANT
    assert set(np.diff(poses["t_us"])) == {1000}
    assert set(poses["body"]) == {"drone"}
    millimetres, degrees = flight.errors(poses)
    assert (rms(millimetres) < 3.5, rms(degrees) < 0.6) == (True, True)


@pytest.mark.parametrize("seed", range(40))
def test_any_body_at_any_attitude_is_found_exactly_through_a_fisheye(seed):
    random = np.random.default_rng(seed)
    camera = midge.Camera(640, 480, 250, 240, 330, 235, (-0.03, 0.01, 0, 0), "equidistant")
    markers = markers_of(random.uniform(-0.15, 0.15, (random.integers(4, 12), 3)) + [0.2, 0, 0])  # noqa: RUF005
    flight = Flight(seed, 0, random.uniform(0, 180), 60, random.uniform(0.6, 1.2), camera)
    poses = estimate(markers, flight.rows(markers, 30_000, noise_px=0), camera)
    millimetres, degrees = flight.errors(poses)
    assert max(millimetres[-1], degrees[-1], poses["reprojection_px"][-1]) < 0.05


def test_slow_leds_still_give_a_kilohertz():
    markers = [dataclasses.replace(marker, pattern_us=(2000, 3000 + 900 * marker.id)) for marker in SIX]
    flight = Flight(0)
    poses = estimate(markers, flight.rows(markers, 1_000_000, noise_px=0.1))
    assert len(poses) > 950
    assert rms(flight.errors(poses)[0]) < 5


def test_the_reprojection_error_is_in_pixels_through_the_lens():
    flight = Flight(1, pace=0)
    rows = flight.rows(SIX, 20_000, noise_px=0)
    rows["x"][rows["id"] == 2] += 0.3
    pose = estimate(SIX, rows)[-1]
    flight.pose = lambda _: (
        np.array([pose[["x", "y", "z"]].item()]),
        np.array([pose[["qw", "qx", "qy", "qz"]].item()]),
    )
    seen = [rows[rows["id"] == marker.id][["x", "y"]][-1].item() for marker in SIX]
    misses = np.concatenate([flight.pixels(marker.position_m, None) for marker in SIX]) - seen
    assert pose["reprojection_px"] == pytest.approx(rms(np.hypot(*misses.T)), rel=1e-3)


@pytest.mark.parametrize("distance_m", [2, 3, 4, 6])
def test_a_planar_body_is_never_reported_flipped(distance_m):
    for seed in range(12):
        flight = Flight(seed, tilt_deg=4 * seed, distance_m=distance_m)
        estimator = midge.PoseEstimator(CAMERA, FLAT)
        poses = estimator.process(flight.rows(FLAT, DURATION_US, noise_px=0.3))
        assert flight.errors(poses)[1].max(initial=0) < 8
        assert len(poses) + estimator.outcomes()["drone"]["ambiguous"] >= EVERY_INSTANT - 5


@pytest.mark.parametrize("markers", [FOUR, SIX], ids=["4", "6"])
def test_stray_rows_change_nothing(markers):
    flight = Flight(2)
    rows = flight.rows(markers, DURATION_US)
    rows["x"][100::23] += np.resize([4, -300, np.nan, 12], len(rows[100::23]))
    poses = estimate(markers, rows)
    assert len(poses) >= EVERY_INSTANT
    assert_unspoiled(flight, poses)


@pytest.mark.parametrize("shift_px", [5, 15, 100])
@pytest.mark.parametrize("count", [6, 20])
def test_an_led_in_the_wrong_place_is_left_out(count, shift_px):
    markers = SIX if count == 6 else markers_of(np.random.default_rng(0).uniform(-0.12, 0.12, (count, 3)))
    for seed in range(6):
        flight = Flight(seed)
        rows = flight.rows(markers, DURATION_US)
        rows["y"][during(rows, 100_000, 200_000, seed, 10)] += shift_px
        poses = estimate(markers, rows)
        assert len(poses) > 0.9 * EVERY_INSTANT
        assert_unspoiled(flight, poses)


@pytest.mark.parametrize("shift_px", [5, 15, 100])
def test_with_no_led_to_spare_a_wrong_one_stops_the_poses(shift_px):
    for seed in range(12):
        flight = Flight(seed)
        rows = flight.rows(FOUR, DURATION_US)
        rows["xy"[seed % 2]][during(rows, 100_000, 200_000, seed % 4)] += shift_px
        poses = estimate(FOUR, rows)
        assert during(poses, 220_000, DURATION_US).sum() > 75
        assert_unspoiled(flight, poses)


def test_a_hidden_led_is_not_used_for_long():
    flight = Flight(3, pace=4)
    for markers, leds_left in ((SIX, {5}), (FOUR, set())):
        rows = flight.rows(markers, DURATION_US)
        poses = estimate(markers, rows[~during(rows, 100_000, 200_000, 1)])
        assert set(poses["leds"][during(poses, 104_000, 200_000)]) == leds_left
        assert during(poses, 203_000, 213_000).sum() == 10
        assert_unspoiled(flight, poses)


def test_a_body_measured_with_a_ruler_keeps_its_pose():
    for seed in range(6):
        flight = Flight(seed)
        places_m = np.random.default_rng(seed).normal([marker.position_m for marker in SIX], 0.0015)
        assert len(estimate(markers_of(places_m), flight.rows(SIX, DURATION_US))) >= EVERY_INSTANT


@given(st.lists(st.integers(0, 1500), max_size=20), st.sampled_from([0, -(10**9), 2**32, 1_700_000_000 * 10**6]))
def test_packets_the_clock_and_an_hours_pause_change_nothing(cuts, origin_us):
    other = markers_of(SHAPES["4 LEDs, planar"], "pad", first_id=10)
    rows = np.sort(np.concatenate([Flight(0).rows(SIX, 80_000), Flight(1).rows(other, 80_000)]), order="t_us")
    rows["t_us"][len(rows) // 2 :] += 3600 * 10**6
    whole = estimate(SIX + other, rows)
    origin_us -= origin_us % 1000
    rows["t_us"] += origin_us
    estimator = midge.PoseEstimator(CAMERA, SIX + other)
    pieces = np.concatenate([estimator.process(piece) for piece in np.split(rows, sorted(cuts))])
    pieces["t_us"] -= origin_us
    assert set(whole["body"]) == {"drone", "pad"}
    assert np.array_equal(pieces, whole)


def test_a_long_packet_loses_no_pose():
    assert len(estimate(FOUR, Flight(0).rows(FOUR, 10_000_000))) > 9990


@pytest.mark.parametrize(
    ("markers", "cause"),
    [(None, "no body"), (FOUR[:3], "only 3"), (markers_of([(n, 2 * n, 0) for n in range(5)]), "one line")],
)
def test_codes_that_can_give_no_pose_are_refused(markers, cause):
    with pytest.raises(midge.InputError, match=cause):
        midge.PoseEstimator(CAMERA, markers)


def test_events_in_place_of_rows_are_refused():
    with pytest.raises(midge.InputError, match="tracker's rows"):
        estimate(FOUR, np.zeros(3, midge.EVENT_DTYPE))


def test_a_knock_interrupts_the_poses_only_briefly():
    rows = Flight(0).rows(FOUR, DURATION_US)
    rows["x"][rows["t_us"] > 100_000] += 8
    assert during(estimate(FOUR, rows), 110_000, 200_000).sum() == 90
