import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import midge
from midge.intruders.packets import Sampler
from midge.intruders.paper import AttentionMap, Clustering
from tests.midge.intruders.scenes import noise, simulated
from tests.oracles import intrusion

SIZE = (96, 72)


@pytest.fixture(scope="module")
def events():
    return simulated("crossing", 1, SIZE, 0.25, scale=0.6)[1]


def test_corner_events(events):
    oracle = intrusion.StarEFast(*SIZE)
    expected = [event for event in events.tolist() if oracle.is_corner(event)]
    assert len(expected) > 200
    detector = midge.CornerEventDetector(*SIZE)
    assert [corner for part in np.array_split(events, 7) for corner in detector.process(part).tolist()] == expected


@given(st.integers(0, 1000), st.sampled_from([30, 3000, 400_000]))
def test_corner_events_in_noise_with_tied_times(seed, duration_us):
    events, oracle = noise(400, (11, 10), duration_us, seed), intrusion.StarEFast(11, 10)
    expected = [event for event in events.tolist() if oracle.is_corner(event)]
    assert midge.CornerEventDetector(11, 10).process(events).tolist() == expected


def streams(events):
    return [events[:5000], noise(2500, SIZE, 300), noise(2500, (150, 110), 10**6), noise(500, (12, 9), 10**4)]


def test_feature_tracker(events):
    for corners in [midge.CornerEventDetector(*SIZE).process(events), *streams(events)]:
        oracles, tracker = [intrusion.Tracker(), intrusion.Tracker()], midge.FeatureTracker()
        numbers = [(oracles[p].update(t, x, y), p) for t, x, y, p in corners.tolist()]
        expected = [-1 if number is None else 2 * number + p for number, p in numbers]
        features = np.concatenate([tracker.process(part) for part in np.array_split(corners, 5)])
        assert features["track"].tolist() == expected
        longest = np.bincount([number for number in expected if number >= 0]).max()
        assert features["length"].max() == longest


def test_attention_priority_map(events):
    for stream in streams(events):
        stream, size = stream[:1500], (int(stream["x"].max()) + 1, int(stream["y"].max()) + 1)
        oracle, chosen = intrusion.AttentionPriorityMap(*size), Sampler(0.7, 0).choose(len(stream))
        pairs = zip(stream.tolist(), chosen, strict=True)
        expected = [bool(take and oracle.attracts_attention(x, y)) for (_, x, y, _), take in pairs]
        assert 0 < sum(expected) < chosen.sum()
        assert AttentionMap(*size).attend(stream, chosen).tolist() == expected


def test_clustering(events):
    for stream in streams(events):
        oracle, clustering = intrusion.Clustering(), Clustering()
        expected = [oracle.update(t, x, y).number for t, x, y, _ in stream.tolist()]
        assert np.concatenate([clustering.add(part) for part in np.array_split(stream, 3)]).tolist() == expected


@pytest.mark.parametrize("gamma", [0, 0.3, 1])
def test_the_paper_preset_is_the_whole_scheme(events, gamma):
    sampled = Sampler(gamma, 4).choose(len(events))
    expected = np.array(sorted(intrusion.monitor(events.tolist(), *SIZE, sampled), key=lambda row: (row[0], *row[4:])))
    rows = midge.IntruderMonitor(*SIZE, gamma, preset="paper", seed=4).process(events)
    rows = np.array(np.sort(rows, order=["t_us", "left", "top", "right", "bottom"]).tolist())
    assert len(expected) > 5
    assert np.delete(rows, 1, axis=1) == pytest.approx(np.delete(expected, 1, axis=1), abs=1e-4)
    assert len(set(zip(rows[:, 1], expected[:, 1], strict=True))) == len(set(rows[:, 1])) == len(set(expected[:, 1]))


@pytest.mark.parametrize("gamma", [0, 0.01, 0.2, 0.9, 1])
def test_sampling_takes_a_share_of_gamma_without_a_pattern(gamma):
    chosen = Sampler(gamma, 0).choose(200_000)
    assert chosen.mean() == pytest.approx(gamma, abs=0.003)
    assert (chosen[1:] & chosen[:-1]).mean() == pytest.approx(gamma**2, abs=0.004)
    assert (chosen & Sampler(gamma, 1).choose(200_000)).mean() == pytest.approx(gamma**2, abs=0.004)
