import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import midge
import midge_core
from midge.compiler.cache import package_folder
from midge.compiler.frontend import _Reader
from midge.events import from_columns
from tests import strategies
from tests.oracles.labeling import filtered, kept_by_filter, kept_by_thesis
from tests.support import event_files


def events_of(*rows):
    return from_columns(*np.array(rows).T)


def bursts(count, rate_per_us, random):
    """A hundred LEDs of 6×6 pixels, whose edges have 40 µs of jitter."""
    edges = count // 36
    edge, down, right = np.indices((edges, 6, 6)).reshape(3, -1)
    t_us = edge * 36 / rate_per_us + random.normal(0, 40, len(edge))
    x, y = random.integers(0, (1270, 710), (100, 2))[edge % 100].T
    return from_columns(t_us.astype(int), x + right, y + down, edge // 100 % 2)[np.argsort(t_us)]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([(0, 5, 5, 1), (50, 6, 5, 1)], [1, 1]),
        ([(0, 5, 5, 1), (51, 6, 5, 1)], [0, 0]),
        ([(0, 5, 5, 1), (0, 6, 5, 0)], [0, 0]),
        ([(0, 5, 5, 1), (0, 6, 6, 1)], [0, 0]),
        ([(0, 5, 5, 1), (1, 5, 5, 1), (2, 5, 6, 1)], [0, 1, 1]),
        ([(0, 5, 5, 1), (40, 6, 5, 1), (71, 7, 5, 1)], [1, 1, 0]),  # the group's mean counts, not the neighbour
        ([(0, 5, 5, 1), (40, 6, 5, 1), (70, 4, 5, 1)], [1, 1, 1]),
        ([(0, 2047, 5, 1), (0, 0, 6, 1), (0, 0, 5, 0), (0, 9, 2047, 0), (0, 9, 0, 1)], [0] * 5),
    ],
)
def test_the_rules_of_the_thesis(rows, expected):
    events = events_of(*rows)
    assert kept_by_thesis(events).tolist() == kept_by_filter(events, 2048, 2048).tolist() == expected


@pytest.mark.parametrize("name", event_files())
def test_it_agrees_with_the_thesis_on_recordings(shared, name):
    recording = midge.read(shared / name)
    events = recording.events()[:300_000]
    assert np.mean(kept_by_filter(events, recording.width, recording.height) == kept_by_thesis(events)) >= 0.995


@pytest.mark.parametrize(("rate_per_us", "window_us"), [(15, 50), (2, 254), (0.5, 1000), (2, 5)])
def test_it_agrees_with_the_thesis_on_many_leds(rate_per_us, window_us):
    events = bursts(40_000, rate_per_us, np.random.default_rng(0))
    ours = kept_by_filter(events, 1280, 720, window_us=window_us)
    assert np.mean(ours == kept_by_thesis(events, window_us)) >= 0.995


@given(strategies.streams(max_count=12_000), strategies.randoms, st.sampled_from([0, 50, 254, 3000]))
def test_any_packet_size_gives_identical_output(events, random, window_us):
    cuts = np.sort(random.integers(0, len(events), random.choice([1, 10, 300])))
    whole = filtered(events, 2048, 2048, window_us=window_us)
    assert np.array_equal(filtered(events, 2048, 2048, cuts, window_us=window_us), whole)


def test_packets_of_one_event_give_identical_output_even_when_the_ring_overfills():
    events = bursts(15_000, 100, np.random.default_rng(0))
    assert np.array_equal(filtered(events, 1280, 720, range(len(events))), filtered(events, 1280, 720))


@pytest.mark.parametrize("shift_us", [2**31 - 500, 2**32 - 500, 1_800_000_000 * 10**6, -(10**9)])
def test_only_differences_in_time_matter(shift_us):
    events = bursts(3000, 1, np.random.default_rng(0))
    shifted = events.copy()
    shifted["t"] += shift_us
    assert np.array_equal(kept_by_filter(shifted, 1280, 720), kept_by_filter(events, 1280, 720))


@pytest.mark.parametrize("jump_us", [3600 * 10**6, 2**32, -3600 * 10**6])
def test_it_carries_on_after_a_pause_or_a_reset(jump_us):
    events = bursts(3000, 1, np.random.default_rng(0))
    later = events.copy()
    later["t"] += jump_us
    once = kept_by_filter(events, 1280, 720)
    assert np.array_equal(kept_by_filter(np.concatenate([events, later]), 1280, 720), np.tile(once, 2))


@pytest.mark.parametrize("wrap", [2**20, 2**31, 2**32])
def test_the_kernels_own_counters_wrap_without_harm(wrap):
    offsets = _Reader(package_folder("midge_core") / "kernels").source("labeling").names
    events, labeling = bursts(6000, 1, np.random.default_rng(0)), midge.LabelingFilter(1280, 720)
    for name in ("NUMBER", "TAIL", "CLOCK"):
        np.frombuffer(labeling._stage.kernel.state, np.uint32)[offsets[name].value] = wrap - 2048
    assert np.array_equal(np.concatenate([labeling.process(events), labeling.flush()]), filtered(events, 1280, 720))


def test_a_lone_event_waits_one_window_and_a_burst_does_not_wait():
    labeling = midge.LabelingFilter(10, 10)
    assert len(labeling.process(events_of((0, 5, 5, 1)))) == 0
    assert labeling.process(events_of((30, 5, 6, 1)))["t"].tolist() == [0, 30]


def test_the_state_fits_64_kb():
    assert len(midge_core.LabelingFilter().state) <= 64_000


def test_packets_of_other_dtypes_are_taken():
    packet = np.array([(1, 1, True, 5), (2, 1, True, 6)], [("x", "i4"), ("y", "i2"), ("p", "?"), ("t", "u8")])
    assert midge.LabelingFilter(4, 4).process(packet).tolist() == [(5, 1, 1, 1), (6, 2, 1, 1)]


def test_a_bad_packet_is_refused_and_the_stream_goes_on():
    labeling = midge.LabelingFilter(10, 10)
    labeling.process(events_of((0, 5, 5, 1)))
    with pytest.raises(midge.InputError, match="x=10, y=3 is outside the 10x10 sensor"):
        labeling.process(events_of((1, 5, 5, 1), (2, 10, 3, 1)))
    with pytest.raises(midge.InputError, match="fields t, x, y and p"):
        labeling.process(np.zeros(4))
    assert labeling.process(events_of((3, 4, 5, 1)))["t"].tolist() == [0, 3]


@pytest.mark.parametrize("arguments", [(2049, 10), (10, 0), (10, 10, -1), (10, 10, 100_001), (10, 10, 0.5)])
def test_settings_past_the_limits_are_refused(arguments):
    with pytest.raises(midge.InputError):
        midge.LabelingFilter(*arguments)
