import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import midge
from midge.intruders.packets import MIN_GAMMA, Pacer
from tests.midge.intruders.scenes import SIZE, noise, simulated

PRESETS = ["default", "paper"]


@pytest.fixture(scope="module")
def events():
    return simulated("pan", 100, SIZE, 1.0)[1]


def rows_of(events, **options):
    return midge.IntruderMonitor(*SIZE, **options).process(events)


@settings(max_examples=6)
@given(st.lists(st.floats(0, 1), max_size=300), st.sampled_from([1, 0.6]))
@pytest.mark.parametrize("preset", PRESETS)
def test_the_cuts_between_packets_do_not_matter(events, preset, cuts, gamma):
    imu = simulated("pan", 100, SIZE, 1.0)[0].imu()
    monitor = midge.IntruderMonitor(*SIZE, gamma, preset=preset, imu=np.array_split(imu, len(cuts) + 1))
    packets = np.split(events, (np.sort(cuts) * len(events)).astype(int))
    rows = [row for packet in packets for row in monitor.process(packet).tolist()]
    assert len(rows) > 5
    assert rows == rows_of(events, gamma=gamma, preset=preset, imu=[imu]).tolist()


def test_rows_come_with_the_first_packet_that_passes_their_time(events):
    monitor, rows = midge.IntruderMonitor(*SIZE), []
    ends_us = np.arange(500, 1_200_001, 500)
    for end_us, packet in zip(ends_us, np.split(events, np.searchsorted(events["t"], ends_us)), strict=False):
        new = monitor.process(packet, until_us=end_us)
        assert set(new["t_us"]) <= {end_us}
        rows += new.tolist()
    whole = rows_of(events).tolist()
    assert rows[: len(whole)] == whole
    assert 10**6 < rows[-1][0] < 1_150_000  # the box coasts through the empty packets, then ends


def test_rows_are_causal_and_on_the_sensor(events):
    rows, early = rows_of(events), rows_of(events[events["t"] < 600_500])
    assert early.tolist() == rows[rows["t_us"] <= 600_000].tolist()
    assert set(np.diff(rows["t_us"])) == {10_000}
    assert all((rows["left"] >= 0) & (rows["left"] < rows["x"]) & (rows["x"] < rows["right"]) & (rows["right"] < 240))


@pytest.mark.parametrize("start_us", [-500_000, 2**32 // 10_000 * 10_000 - 500_000, 1_700_000_000_000_000])
@pytest.mark.parametrize("preset", PRESETS)
def test_time_may_start_anywhere(events, preset, start_us):
    shifted, expected = events.copy(), rows_of(events, preset=preset)
    shifted["t"] += start_us
    expected["t_us"] += start_us
    assert rows_of(shifted, preset=preset).tolist() == expected.tolist()


def test_after_a_pause_of_a_year_an_intruder_is_new(events):
    later = events.copy()
    later["t"] += 365 * 86_400 * 10**6
    rows = rows_of(np.concatenate([events, later]))
    assert set(rows["id"][rows["t_us"] < 2 * 10**6]) == {1}
    assert set(rows["id"][rows["t_us"] > 2 * 10**6]) == {2}


def test_a_clock_that_starts_again_is_followed(events):
    monitor, later = midge.IntruderMonitor(*SIZE), events.copy()
    later["t"] += 10**8
    monitor.process(later)
    assert monitor.process(events)["t_us"][-1] == 990_000


def test_the_seed_decides_the_sample(events):
    first, again, other = (rows_of(events, gamma=0.5, seed=seed).tolist() for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("preset", PRESETS)
def test_corners_and_their_tracks_lie_on_the_intruder(events, preset):
    monitor = midge.IntruderMonitor(*SIZE, preset=preset)
    monitor.process(events[events["t"] < 800_000])
    monitor.process(events[(events["t"] >= 800_000) & (events["t"] < 840_000)])
    corners, truth = monitor.corners, simulated("pan", 100, SIZE, 1.0)[0].truth()
    box, tracked = truth[truth["t_us"] == 800_000][0], corners[corners["length"] >= 3]
    assert corners["t"].min() >= 790_000
    assert np.sum((abs(tracked["x"] - box["left"]) < 50) & (abs(tracked["y"] - box["top"]) < 50)) > 10


@pytest.mark.parametrize("size", [(1, 1), (3, 2048), (2048, 5), (17, 33)])
@pytest.mark.parametrize("preset", PRESETS)
def test_dense_noise_on_odd_sensors(preset, size):
    monitor = midge.IntruderMonitor(*size, preset=preset)
    rows = monitor.process(noise(40_000, size, 400_000))
    assert monitor.events_in == 40_000
    assert all(rows["right"] < size[0])
    assert preset == "paper" or not len(rows)


def test_a_bad_packet_is_refused_whole(events):
    monitor, bad = midge.IntruderMonitor(*SIZE), events.copy()
    bad["y"][-1] = SIZE[1]
    with pytest.raises(midge.InputError, match="outside the 240x180 sensor"):
        monitor.process(bad)
    assert monitor.process(events).tolist() == rows_of(events).tolist()


@pytest.mark.parametrize(
    "options", [{"gamma": 0}, {"gamma": 1.1}, {"gamma": float("nan")}, {"preset": "best"}, {"seed": -1}]
)
def test_bad_settings_are_refused(options):
    with pytest.raises(midge.InputError, match=next(iter(options))):
        midge.IntruderMonitor(*SIZE, **options)


def test_a_broken_gyro_is_ignored(events):
    imu = simulated("pan", 100, SIZE, 1.0)[0].imu()
    imu["gyro_x"] = np.nan
    assert rows_of(events, imu=[imu]).tolist() == rows_of(events).tolist()


def gammas_on(events, costs_s, behind_us=0, **options):
    """γ after each 5 ms packet, on a machine where a packet at γ = 1 takes the next of `costs_s`."""
    readings, costs_s = itertools.cycle([False, True]), iter(costs_s)
    pacer = Pacer(clock=lambda: next(costs_s) * monitor.gamma if next(readings) else 0.0)
    monitor, gammas = midge.IntruderMonitor(*SIZE, keep_up=pacer, **options), []
    for packet in np.split(events, np.searchsorted(events["t"], np.arange(5000, 10**6, 5000))):
        monitor.process(packet, behind_us=behind_us)
        gammas.append(monitor.gamma)
    return gammas, monitor


def test_gamma_drops_to_what_the_machine_can_take_and_comes_back(events):
    gammas, monitor = gammas_on(events, [0.001] * 30 + [0.008] * 70 + [0.001] * 100)
    assert gammas[29] == gammas[-1] == 1
    assert gammas[99] == pytest.approx(0.5, abs=0.05)
    assert monitor.shed_share == pytest.approx(1 - np.mean(gammas), abs=0.05)


def test_gamma_stays_within_its_bounds_and_heeds_a_backlog(events):
    assert gammas_on(events, [1.0] * 200)[0][-1] == MIN_GAMMA
    assert set(gammas_on(events, [0.0001] * 200, gamma=0.6)[0]) == {0.6}
    assert gammas_on(events, [0.003] * 200)[0][-1] == 1
    assert gammas_on(events, [0.003] * 200, behind_us=400_000)[0][-1] < 0.5
