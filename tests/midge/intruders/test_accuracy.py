import numpy as np
import pytest

import midge
from midge.events import from_columns
from midge.intruders.scoring import score
from midge.sim.intruders import TRUTH_DTYPE
from tests.midge.intruders.scenes import SIZE, filmed, merged, noise, scored, simulated

# Precision, recall and accuracy: the paper's Table I, and a row for a panning camera.
TARGETS = {
    "daylight": (0.99, 0.97, 0.98),
    "night": (0.97, 0.96, 0.97),
    "multi": (0.96, 0.96, 0.95),
    "lighting": (0.97, 0.88, 0.91),
    "pan": (0.90, 0.85, 0.85),
}
DAVIS = (346, 260)


def meets(scores, targets):
    return all(np.array(scores[:3]) >= targets) and scores.id_switches <= 1


@pytest.mark.parametrize("kind", TARGETS)
def test_each_kind_of_scene(kind):
    scores = scored(*simulated(kind, 100, DAVIS, 3.0))
    assert meets(scores, TARGETS[kind]), scores


@pytest.mark.parametrize("gamma", [1, 0.3])
@pytest.mark.parametrize("kind", TARGETS)
def test_scenes_from_another_simulator(shared, kind, gamma):
    folder = shared / "scenes" / f"intruders_{kind}"
    recording = midge.read(folder / "events.npz")
    truth = np.genfromtxt(folder / "truth.csv", TRUTH_DTYPE, delimiter=",", skip_header=1)
    scores = score(midge.IntruderMonitor(recording.width, recording.height, gamma).process(recording.events()), truth)
    assert meets(scores, TARGETS[kind]), scores


@pytest.mark.parametrize(("size", "duration_s"), [((128, 128), 2.5), ((1280, 720), 0.8)])
def test_the_defaults_hold_on_small_and_large_sensors(size, duration_s):
    scores = scored(*simulated("pan", 100, size, duration_s, scale=size[0] / 500 + 0.4))
    assert meets(scores, TARGETS["pan"]), scores


@pytest.mark.parametrize("kind", ["daylight", "night", "lighting", "pan", "shake"])
def test_an_empty_scene_raises_no_alarm(kind):
    _, events = simulated(kind, 100, empty=True)
    assert len(events) > 50_000
    assert not len(midge.IntruderMonitor(*SIZE).process(events))


def test_storms_flashes_and_a_blinking_beacon_raise_no_alarm():
    y, x = np.indices(SIZE[::-1]).reshape(2, -1)
    flashes = [from_columns(np.full(len(x), t), x, y, np.full(len(x), t // 10**5 % 2)) for t in range(0, 10**6, 10**5)]
    lit = (abs(x - 60) < 6) & (abs(y - 50) < 6)
    times_us = range(0, 2 * 10**6, 130_000)
    beacon = [from_columns(np.full(121, t), x[lit], y[lit], np.full(121, t // 130_000 % 2)) for t in times_us]
    storm = noise(1_000_000, SIZE, 300_000)
    storm["t"] += 1_200_000
    assert not len(midge.IntruderMonitor(*SIZE).process(merged(*flashes, *beacon * 4, storm)))


def disc(z, centre, radius_px):
    return np.clip(radius_px - abs(z - centre), 0, 1)


@pytest.mark.parametrize("speed_px_per_s", [90, 190])
def test_a_plain_dark_body_is_an_intruder_and_a_soft_spot_of_light_is_not(speed_px_per_s):
    body = filmed(lambda z, t_s: -1.5 * disc(z, 30 + 90j + speed_px_per_s * t_s, 14))
    spot = filmed(lambda z, t_s: np.log1p(2 * np.exp(-((abs(z - 30 - 90j - speed_px_per_s * t_s) / 11) ** 2))))
    assert len(midge.IntruderMonitor(*SIZE).process(body)) > 80
    assert not len(midge.IntruderMonitor(*SIZE).process(spot))


def test_a_faint_intruder_needs_no_corners(monkeypatch):
    monkeypatch.setattr(midge.CornerEventDetector, "detect", lambda _, events: np.zeros(len(events), bool))
    assert (
        len(midge.IntruderMonitor(*SIZE).process(filmed(lambda z, t_s: -0.5 * disc(z, 30 + 90j + 120 * t_s, 7)))) > 70
    )


def test_a_bare_horizon_is_no_intruder_and_swallows_none():
    def scene(z, t_s):
        return -1.5 * np.clip(z.imag - 40 - 25 * t_s, 0, 1) - disc(z, -50 + 90j + 130 * t_s, 8)

    rows = midge.IntruderMonitor(*SIZE).process(filmed(scene))
    assert len(rows) > 40
    assert (rows["right"] - rows["left"]).max() < 30


@pytest.mark.parametrize("kind", ["crossing", "occlusion"])
def test_ids_hold(kind):
    for seed in (100, 101):
        scores = scored(*simulated(kind, seed, DAVIS, 3.0))
        assert scores.id_switches == 0
        assert scores.recall > 0.9


def test_a_fast_intruder_hides_a_slow_one_only_in_the_paper_preset():
    scene, events = simulated("slow", 100, DAVIS, 3.0)
    truth = scene.truth()
    slow = truth[
        (truth["id"] == 0) & np.isin(truth["t_us"], truth["t_us"][(truth["id"] == 1) & (truth["scored"] == 1)])
    ]
    ours, paper = (midge.IntruderMonitor(*DAVIS, preset=name).process(events) for name in ("default", "paper"))
    assert score(ours, slow).recall > 0.9 > 0.5 > score(paper, slow).recall


def velocity_error_px_per_s(scene, events, **options):
    monitor, errors = midge.IntruderMonitor(scene.width, scene.height, **options), []
    times_us = np.arange(0, events["t"][-1], 10_000)
    for t_us, packet in zip(times_us, np.split(events, np.searchsorted(events["t"], times_us)), strict=False):
        monitor.process(packet, until_us=t_us)
        true = np.diff(scene.flight.pose(np.array([t_us - 10_000, t_us]) / 1e6)[0])[0] * 100
        errors.append(abs(complex(*monitor.background_px_per_s) - true))
    return np.mean(errors[30:])


def test_the_background_is_measured_from_the_events():
    assert velocity_error_px_per_s(*simulated("pan", 100, DAVIS, 3.0)) < 7


def test_a_biased_gyro_of_unknown_scale_improves_it():
    scene, events = simulated("shake", 100, empty=True)
    assert velocity_error_px_per_s(scene, events, imu=[scene.imu()]) < 0.8 * velocity_error_px_per_s(scene, events)


def watch(shared, name):
    recording = midge.read(next((shared / "recordings").glob(f"{name}*")))
    events = recording.events()
    rows = midge.IntruderMonitor(recording.width, recording.height, imu=recording.imu()).process(events)
    return rows, (events["t"][-1] - events["t"][0]) / 10_000


def test_the_cars_on_a_real_road(shared):
    rows, ticks = watch(shared, "road_cars")
    counts = np.sort(np.bincount(rows["id"])[1:])
    assert len(counts) == 3  # two are in view throughout, and one comes the other way
    assert counts[1] > 0.8 * ticks


def test_the_real_ball_behind_a_net(shared):
    rows, ticks = watch(shared, "eed")
    assert set(rows["id"]) == {1}
    assert len(rows) > 0.4 * ticks
    assert rows["x"][0] - rows["x"][-1] > 50  # against the net's motion


@pytest.mark.parametrize("name", ["IMU_translBoxes", "rpg_slider_depth", "aestream_lamps"])
def test_real_static_scenes_raise_no_alarm(shared, name):
    assert not len(watch(shared, name)[0])
