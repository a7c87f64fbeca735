"""What the tracker does with packets, clocks, storms and real recordings."""

import runpy

import numpy as np
import pytest

import midge
from midge.codes import Marker
from midge.events import from_columns
from midge.sim.markers import orbits
from midge.sim.sensor import Sensor
from tests.midge.markers.scenes import BOOK, SENSOR, led, merged, rows_of, scene_of


@pytest.fixture(scope="module")
def events():
    hidden = led(BOOK[2], 110, vx=-600, hidden_us=[(70_000, 10**6)])
    return scene_of(led(BOOK[1], 50, vx=600), hidden, led(Marker(-1, (600, 900)), y=20)).events()


def tracker():
    return midge.MarkerTracker(SENSOR.width, SENSOR.height)


def shifted(events, by_us):
    return from_columns(events["t"] + by_us, events["x"], events["y"], events["p"])


@pytest.mark.parametrize("cuts", [3, 300, 20_000])
def test_rows_do_not_depend_on_where_packets_are_cut(events, cuts):
    packets, cut = np.split(events, np.sort(np.random.default_rng(cuts).integers(0, len(events), cuts))), tracker()
    assert np.array_equal(np.concatenate([*map(cut.process, packets), cut.flush()]), rows_of(events))


def test_rows_come_in_order_and_within_a_millisecond(events):
    live, times_us = tracker(), []
    ends_us = np.arange(500, 100_001, 500)
    for end_us, packet in zip(ends_us, np.split(events, np.searchsorted(events["t"], ends_us[:-1])), strict=True):
        assert len(live.process(packet[:0])) == 0
        rows = live.process(packet)
        assert (end_us - rows["t_us"] <= 1000).all()
        times_us += rows["t_us"].tolist()
    assert len(times_us) > 300
    assert times_us == sorted(times_us)


def test_a_quiet_live_source_gives_its_last_rows_and_its_markers_age(events):
    whole = rows_of(events)
    early = events[events["t"] < whole["t_us"][-9] + 60]
    live = tracker()
    rows = live.process(early)
    last = live.process(early[:0], until_us=int(early["t"][-1]) + 500)
    assert len(last)
    assert np.array_equal(np.r_[rows, last], rows_of(early))
    assert live.tracks()["lost"].tolist() == [False, False, True]
    live.process(early[:0], until_us=200_000)
    assert live.tracks()["lost"].all()


def test_rows_do_not_depend_on_what_a_live_source_promises(events):
    ends_us, live = np.arange(37, 100_037, 37), tracker()
    packets = np.split(events, np.searchsorted(events["t"], ends_us[:-1]))
    rows = [live.process(packet, until_us=end_us) for packet, end_us in zip(packets, ends_us, strict=True)]
    assert np.array_equal(np.concatenate([*rows, live.flush()]), rows_of(events))


@pytest.mark.parametrize("start_us", [-(10**9), 2**32 - 50_000, 1_700_000_000_000_000])
def test_time_may_start_anywhere(events, start_us):
    rows = rows_of(shifted(events, start_us))
    rows["t_us"] -= start_us
    assert np.array_equal(rows, rows_of(events))


@pytest.mark.parametrize("again_at_us", [3_600_000_000, 2**32, 0], ids=["an hour", "a wrap", "a clock reset"])
def test_tracking_resumes_after_a_leap_in_time(events, again_at_us):
    once, twice = rows_of(events), rows_of(np.concatenate([events, shifted(events, again_at_us)]))
    assert len(twice) == pytest.approx(2 * len(once), abs=10)
    assert set(twice["id"]) == {-1, 1, 2}
    assert twice["t_us"][-1] == pytest.approx(once["t_us"][-1] + again_at_us, abs=1000)


def test_markers_outlast_a_flash_on_every_pixel_and_a_storm(events):
    polarity, y, x = np.indices((2, SENSOR.height, SENSOR.width)).reshape(3, -1)
    storm = np.random.default_rng(0).integers((40_000, 0, 0, 0), (50_000, 160, 120, 2), (400_000, 4)).T
    rows = rows_of(merged(events, from_columns(30_000 + 500 * polarity, x, y, 1 - polarity), from_columns(*storm)))
    assert set(rows["id"]) == set(rows["id"][rows["t_us"] > 65_000]) == {-1, 1, 2}


def test_tracks_give_the_present_state_and_tell_who_is_lost(events):
    live = tracker()
    assert len(live.tracks(0)) == 0
    live.process(events)
    tracks = live.tracks(103_000)
    assert tracks["id"].tolist() == [-1, 1, 2]
    assert tracks["lost"].tolist() == [False, False, True]
    assert tracks["age_us"] == pytest.approx([3000, 3000, 33_000], abs=2000)
    assert tracks["x"] == pytest.approx([80, 50 + 0.6 * 103, 110 - 0.6 * 70], abs=0.7)


def test_the_filter_may_run_on_a_board(events):
    with midge.connect("virtual") as board:
        assert np.array_equal(rows_of(events, board=board), rows_of(events))
        assert board.compared == len(events)


@pytest.mark.parametrize(
    "options", [{"mains": "50"}, {"codes": []}, {"codes": BOOK, "prophesee": True}, {"codes": [3]}]
)
def test_bad_settings_are_refused(options):
    with pytest.raises(midge.InputError):
        midge.MarkerTracker(64, 64, **options)


@pytest.mark.parametrize(
    ("name", "rms_px", "delay_ms"), [("learn", 0.25, 15), ("clutter", 0.25, 6), ("fast", 0.375, 3)]
)
def test_the_practice_scenes_by_their_own_scorer(shared, midge_cli, tmp_path, name, rms_px, delay_ms):
    score, folder = runpy.run_path(str(shared / "score.py"))["markers"], shared / "scenes" / f"markers_{name}"
    codes = [] if name == "learn" else ["--codes", folder / "codes.toml"]
    assert midge_cli("markers", folder / "events.npz", *codes, "--out", tmp_path / "rows.csv")[0] == 0
    figures = score(tmp_path / "rows.csv", folder / "truth.csv")
    assert figures["coverage"] >= 0.97
    assert figures["wrong_rows"] <= 0.002
    assert figures["rms_px"] <= rms_px
    assert figures["median_delay_ms"] <= delay_ms


@pytest.mark.parametrize("name", ["aestream", "IMU", "driving", "eed", "evk4", "jaer", "pedro", "prophesee", "rpg"])
def test_real_recordings_hold_no_marker(shared, name):
    recording = midge.read(min((shared / "recordings").glob(f"{name}*")))
    assert len(rows_of(recording.events(), recording)) == 0


def test_both_real_lamps_are_found_on_request(shared):
    recording = midge.read(next((shared / "recordings").glob("aestream*")))
    rows = rows_of(recording.events(), recording, mains="none")
    for x, y in ((59, 8), (213, 18)):
        lamp = rows[np.hypot(rows["x"] - x, rows["y"] - y) < 8]
        assert len(set(lamp["id"])) == 1
        assert len(lamp) >= 8
        assert lamp["period_us"] == pytest.approx(10_000, rel=0.01)


@pytest.mark.parametrize("name", ["eed", "pedro", "newtons"])
def test_simulated_leds_are_tracked_over_real_motion(shared, name):
    recording = midge.read(min((shared / "recordings").glob(f"{name}*")))
    background = shifted(recording.events(), -recording.origin_us())
    sensor, duration_us = Sensor(recording.width, recording.height), min(int(background["t"][-1]), 250_000)
    scene = orbits(BOOK[::128], sensor, duration_us, speed_px_s=800, radius_px=(1.2, 3))
    accuracy = scene.score(rows_of(merged(scene.events(), background[background["t"] < duration_us]), sensor))
    assert accuracy.wrong_rows <= 0.002
    assert accuracy.rms_px <= 0.3
    assert accuracy.median_delay_ms <= 5
