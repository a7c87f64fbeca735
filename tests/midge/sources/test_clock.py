import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from midge.sources.clock import JITTER_US, Clock

HOUR_US = 3600 * 10**6


def mend(stamps, cuts=(), wrap_us=None):
    clock = Clock(wrap_us)
    packets = np.split(np.array([(stamp,) for stamp in stamps], [("t", "<i8")]), sorted(cuts))
    return [int(t) for packet in clock.mend(packets) for t in packet["t"]], clock.steps_back


def ramp(start, count=50):
    return list(range(start, start + 10 * count, 10))


def test_jitter_does_not_shift_later_times():
    assert mend([100, 110, 104, 108, 120, 119, 130]) == ([100, 110, 110, 110, 120, 120, 130], 2)


def test_a_reset_carries_on_from_the_latest_time():
    assert mend(ramp(10**7) + ramp(0)) == (ramp(10**7) + ramp(10**7 + 490), 1)


@pytest.mark.parametrize("wrap_us", [None, 2**32])
def test_wild_first_stamps_take_the_first_sane_time(wrap_us):
    assert mend([4 * 10**9, 4 * 10**9 + 1, *ramp(500)], wrap_us=wrap_us) == ([500, 500, *ramp(500)], 1)


@pytest.mark.parametrize("wild", [0, 4 * 10**9])
@pytest.mark.parametrize("wrap_us", [None, 2**32])
def test_a_wild_stamp_later_on_shifts_nothing(wild, wrap_us):
    before, after = ramp(10**7), ramp(10**7 + 500)
    assert mend([*before, wild, *after], [51], wrap_us) == ([*before, before[-1], *after], 1)


@pytest.mark.parametrize(
    "times",
    [
        ramp(2**31 - 200),
        ramp(2**32 - 400),
        ramp(2**32 - 15),
        ramp(0) + ramp(HOUR_US),
        ramp(2**32 - 10**6) + ramp(2**32 + 600 * 10**6),
        list(range(0, 5 * 2**32, 500 * 10**6)),
    ],
)
def test_wraps_and_pauses_are_not_faults(times):
    assert mend([t % 2**32 for t in times], wrap_us=2**32) == (times, 0)


def test_jitter_across_a_wrap():
    times = [*ramp(2**32 - 500), 2**32 + 2, 2**32 - 3, *ramp(2**32 + 10)]
    mended, steps_back = mend([t % 2**32 for t in times], wrap_us=2**32)
    assert (mended[-50:], steps_back) == (times[-50:], 1)


STEPS = st.one_of(
    st.lists(st.integers(-20, 100), max_size=25),
    st.sampled_from([JITTER_US, JITTER_US + 1, 10**6, 3 * 10**9]).flatmap(
        lambda leap: st.sampled_from([[leap], [-leap], [leap, -leap], [-leap, 5, leap]])
    ),
)


@settings(max_examples=300)
@given(st.lists(STEPS, max_size=15), st.lists(st.integers(0, 150), max_size=20), st.sampled_from([None, 2**32]))
def test_any_stream_comes_out_whole_monotonic_and_the_same_however_it_is_cut(runs, cuts, wrap_us):
    stamps = (np.cumsum([0, *(step for run in runs for step in run)]) % 2**32).tolist()
    times, _ = whole = mend(stamps, wrap_us=wrap_us)
    assert len(times) == len(stamps) and times == sorted(times)
    assert mend(stamps, cuts, wrap_us) == whole
    assert mend(stamps, range(len(stamps)), wrap_us) == whole
