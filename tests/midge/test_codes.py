import zlib

import numba
import numpy as np
import pytest

import midge
from midge.codes import Marker, as_markers, code_book, codes_toml, read_codes
from midge.markers import tracks
from midge.markers.classification import classify, classify_patchy


def rising_gaps(marker):
    return tuple(np.add(marker.pattern_us[::2], marker.pattern_us[1::2]).tolist())


def faulty_streams(gaps, step_us):
    """The gaps of three periods, with one blink of the middle one missed, added or moved between its neighbours."""
    for place in range(len(gaps)):
        before, (one, two), after = gaps + gaps[:place], (gaps * 2)[place : place + 2], (gaps * 3)[place + 2 :]
        after = after[: len(gaps)]
        yield (*before, one + two, *after)
        for part in range(step_us, one, step_us):
            yield (*before, part, one - part, two, *after)
        for part in range(step_us, one + two, step_us):
            yield (*before, part, one + two - part, *after)


@pytest.mark.parametrize("count", [7, 27, 89, 131, 286, 1024, 4096])
def test_no_missed_extra_or_displaced_blink_gives_another_id(count):
    """Blinks off the grid of 100 µs are in no code, so the grid holds every case."""
    book = {marker.id: rising_gaps(marker) for marker in code_book(count)}
    length = len(book[0])
    ids = {gaps[start:] + gaps[:start]: number for number, gaps in book.items() for start in range(length)}
    assert len(ids) == count * length
    for number, gaps in book.items():
        for stream in faulty_streams(gaps, 100):
            assert {ids.get(stream[start : start + length]) for start in range(len(stream))} <= {number, None}


@numba.njit
def ids_read(states, streams):
    """For each stream, the least and the greatest id that the tracker's own decoder gives after any of its blinks."""
    state, read = states[0], np.empty((len(streams), 2))
    track = state.tracks[0]
    for index, stream in enumerate(streams):
        track.blinks, least, most = 0, np.inf, -np.inf
        for gap_us in stream[stream > 0]:
            track.blinks += 1
            blink = tracks.past(state, track, 0)
            blink.gap_us, blink.width_us = gap_us, 150
            pattern = classify(state, track)[0] if track.blinks >= 8 else -1
            if pattern < 0 and track.blinks >= 16:
                pattern = classify_patchy(state, track)[0]
            if pattern >= 0:
                least, most = min(least, pattern), max(most, pattern)
        read[index] = least, most
    return read


def test_the_decoder_itself_reads_no_other_id_even_between_the_steps():
    states = midge.MarkerTracker(8, 8)._states
    for marker in code_book():
        streams = [stream + (0,) * (26 - len(stream)) for stream in faulty_streams(rising_gaps(marker), 50)]
        clock_rate = 1 + 0.005 * (marker.id % 3 - 1)
        assert (ids_read(states, np.array(streams) * clock_rate) == marker.id).all()


def test_the_built_in_book():
    book = code_book()
    assert [marker.id for marker in book] == list(range(1024))
    assert min(min(marker.pattern_us) for marker in book) >= 100
    assert {sum(marker.pattern_us) for marker in book} == {4000}
    assert max(max(rising_gaps(marker)) for marker in book) <= 1000


def test_the_book_never_changes_because_markers_in_the_field_hold_it():
    assert zlib.crc32(codes_toml(code_book()).encode()) == 0xF1804545


def test_fewer_ids_give_shorter_codes_and_a_longer_unit_slower_ones():
    assert [sum(code_book(count)[0].pattern_us) for count in (1, 16, 64, 256, 1024)] == [2000, 2800, 3200, 3600, 4000]
    assert code_book(unit_us=600)[5].pattern_us == tuple(3 * time_us for time_us in code_book()[5].pattern_us)


def test_a_written_book_reads_back(tmp_path):
    markers = [*code_book(), Marker(5000, (300, 700), 'a "drône" \\ 🚁', (0.05, -1e-7, 0.0))]
    (tmp_path / "codes.toml").write_text(codes_toml(markers).replace("\n", "\r\n"), encoding="utf-8-sig")
    assert read_codes(tmp_path / "codes.toml") == markers


@pytest.mark.parametrize(
    "twin",
    [
        (300, 700, 500, 1500),
        (500, 1500, 300, 700),
        (300, 700, 500, 1500) * 2,
        (302, 705, 503, 1511),
        (350, 650, 550, 1450),
    ],
)
def test_patterns_that_cannot_be_told_apart_are_refused_by_name(twin):
    with pytest.raises(midge.InputError, match="ids 7 and 12 "):
        as_markers([Marker(7, (300, 700, 500, 1500)), Marker(9, (300, 700)), Marker(12, twin)])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "lists no markers"),
        ("[marker]\nid = 1\npattern_us = [300, 700]", r"\[\[marker\]\]"),
        ("[[markers]]\nid = 1", "unknown key 'markers'"),
        ("[[marker]]\nid = 1\npattern_us = 300, 700", "line 3"),
        ("[[marker]]\nid = 1\npattern = [300, 700]", "id 1: the key 'pattern'"),
        ("[[marker]]\npattern_us = [300, 700]", "marker number 1: needs"),
        ("[[marker]]\nid = -1\npattern_us = [300, 700]", "whole number from 0"),
        ("[[marker]]\nid = 1\npattern_us = [300, 700, 300]", "pairs"),
        ("[[marker]]\nid = 1\npattern_us = [0.3, 0.7]", "whole microseconds"),
        ("[[marker]]\nid = 1\npattern_us = [300, 0]", "not 0"),
        ("[[marker]]\nid = 1\npattern_us = [300, 700]\nbody = 'a'", "position_m"),
        ("[[marker]]\nid = 1\npattern_us = [300, 700]\nbody = 'a'\nposition_m = [0, nan, 0]", "position_m"),
        ("[[marker]]\nid = 1\npattern_us = [300, 700]\n[[marker]]\nid = 1\npattern_us = [300, 900]", "twice"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, text, cause):
    (tmp_path / "codes.toml").write_text(text)
    with pytest.raises(midge.InputError, match=f"codes.toml: .*{cause}"):
        read_codes(tmp_path / "codes.toml")
