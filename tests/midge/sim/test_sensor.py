from dataclasses import replace

import numpy as np
import pytest

from midge.sim.markers import Scene
from midge.sim.sensor import Led, Sensor, edges_of, record

QUIET = Sensor(32, 32, noise_hz=0, hot_pixels=0)
LED = Led(edges_of((1000, 2000), 30_000), lambda t_us: (15.3, 12.6), id=4)


def test_on_events_follow_rises_and_off_events_falls_around_the_led():
    events = record(QUIET, [LED], 30_000)
    assert (np.diff(events["t"]) >= 0).all()
    assert np.mean((events["t"] % 3000 < 1000) == events["p"]) > 0.99
    assert (events["x"].mean(), events["y"].mean()) == pytest.approx((15.3, 12.6), abs=0.15)


def test_a_slow_pixel_misses_fast_blinks():
    fast = replace(LED, edges_us=edges_of((100, 100), 30_000))
    assert len(record(replace(QUIET, time_constant_us=3000), [fast], 30_000)) < len(record(QUIET, [fast], 30_000)) / 20


def test_a_pixel_is_blind_for_the_refractory_time():
    events = record(replace(QUIET, refractory_us=50, jitter_us=0), [LED], 30_000)
    assert 50 <= np.diff(events["t"][(events["x"] == 15) & (events["y"] == 13)]).min() < 100


def test_noise_has_its_rate_and_time_its_tick():
    events = record(replace(QUIET, noise_hz=100, tick_us=100), [], 100_000)
    assert len(events) == pytest.approx(32 * 32 * 10, rel=0.05)
    assert not (events["t"] % 100).any()


def test_the_score_counts_gaps_wrong_rows_error_and_delay():
    rows = np.zeros(49, [("t_us", int), ("id", int), ("x", float), ("y", float)])
    rows["t_us"], rows["id"], rows["x"], rows["y"] = np.arange(11_000, 60_000, 1000), 4, 15.6, 13.0
    rows["id"][20], rows["x"][21] = 5, 25
    assert Scene(QUIET, [LED], 100_000).score(rows) == pytest.approx((0.5, 2 / 49, 0.5, 11))
