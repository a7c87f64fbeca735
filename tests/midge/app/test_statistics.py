import json
import sys

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import midge
from midge.app.statistics import EDGES_US, LONGEST_US
from midge.events import from_columns
from midge.sim import sensor


def thesis_intervals(events, polarity):
    """Eq. 3.7 and 3.8, literally."""
    for index, event in enumerate(events):
        before = events[:index]
        candidates = before[(before["x"] == event["x"]) & (before["y"] == event["y"]) & (before["p"] != event["p"])]
        if event["p"] == polarity and len(candidates):
            yield event["t"] - candidates["t"].max()


@given(st.integers(0, 99), st.sampled_from([-(10**9), 0, 2**40]), st.integers(0, 300))
def test_the_counts_are_the_thesiss_however_the_stream_is_cut(seed, origin_us, cut):
    random = np.random.default_rng(seed)
    t_us = origin_us + (10 ** random.uniform(-1, 5.5, 300)).astype(int).cumsum()
    events = from_columns(t_us, *random.integers(0, 3, (2, 300)), random.integers(0, 2, 300))
    statistics = midge.EventStatistics(3, 3, roi=(1, 0, 2, 2))
    for packet in np.split(events, [cut]):
        statistics.process(packet)
    inside = events[(events["x"] >= 1) & (events["y"] < 2)]
    for polarity, interval in enumerate(("on_to_off", "off_to_on")):
        spans_us = [span_us for span_us in thesis_intervals(inside, polarity) if span_us < LONGEST_US]
        assert np.array_equal(statistics.counts(interval), np.histogram(spans_us, EDGES_US)[0])
    counts = np.histogram2d(inside["y"], inside["x"], ([0, 1, 2], [1, 2, 3]))[0]
    np.testing.assert_allclose(statistics.density(), counts / (np.ptp(t_us) / 1e6))


@pytest.fixture(scope="module")
def two_leds(tmp_path_factory):
    leds = [
        sensor.Led(sensor.edges_of(pattern_us, 100_000), lambda _, x=x: (x, 12))
        for x, pattern_us in ((10, (1000, 3000)), (40, (700, 700)))
    ]
    events = sensor.record(sensor.Sensor(50, 24, hot_pixels=0), leds, 100_000)
    path = tmp_path_factory.mktemp("leds") / "leds.npz"
    np.savez(path, **{name: events[name] for name in "txyp"}, width=50, height=24)
    return path


@pytest.mark.parametrize(("roi", "on_us", "off_us"), [("0,0,25,24", 1000, 3000), ("25,0,25,24", 700, 700)])
def test_the_peaks_of_a_region_are_its_leds_times(midge_cli, two_leds, tmp_path, roi, on_us, off_us):
    status, out, _ = midge_cli("info", two_leds, "--plot", tmp_path / "a.png", "--roi", roi, "--json")
    facts = json.loads(out)
    peaks = {name: peak["position_us"] for name, peak in facts.pop("peaks").items()}
    assert (status, facts) == (0, midge.info(two_leds))
    assert peaks["rise_to_rise"] == pytest.approx(on_us + off_us, rel=0.01)
    assert (peaks["on_to_off"], peaks["off_to_on"]) == pytest.approx((on_us, off_us), abs=200)
    assert cv2.imread(str(tmp_path / "a.png")).std() > 20


def test_real_lamps_peak_at_twice_the_mains(shared, tmp_path):
    facts = midge.plot_info(shared / "recordings/aestream_lamps_100hz_davis346.aedat4", tmp_path / "lamps.svg")
    assert facts["peaks"]["rise_to_rise"]["position_us"] == pytest.approx(10_000, rel=0.02)


def test_no_events_give_an_empty_plot(midge_cli, two_leds, tmp_path):
    status, out, _ = midge_cli("info", two_leds, "--start", "5s", "--plot", tmp_path / "a.png")
    assert (status, "peak" in out, (tmp_path / "a.png").exists()) == (0, False, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [("--plot a.txt", ".png"), ("--plot a.png --roi 40,0,20,5", "not inside"), ("--roi 0,0,5,5", "add --plot")],
)
def test_bad_usage_writes_nothing(midge_cli, two_leds, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    status, _, err = midge_cli("info", two_leds, *arguments.split())
    assert (status, cause in err, list(tmp_path.iterdir())) == (2, True, [])


def test_without_matplotlib_the_extra_is_named(two_leds, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    with pytest.raises(midge.InputError, match=r"midge\[plot\]"):
        midge.plot_info(two_leds, tmp_path / "a.png")
