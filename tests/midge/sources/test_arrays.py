import tracemalloc

import numpy as np
import pytest

import midge
from tests.midge.sources import samples
from tests.midge.sources.samples import random_events

EVENTS = samples.random_events(70_000)
COLUMNS = {name: EVENTS[name] for name in "txyp"}
MATRIX = samples.as_matrix(EVENTS)
SINGLE = {
    "fields": EVENTS,
    "other fields": np.rec.fromarrays(
        [EVENTS[name] for name in "xypt"], formats="<i2,>i2,?,<u8", names="x,y,on,timestamp"
    ),
    "rows": MATRIX,
    "column-major rows": np.asfortranarray(MATRIX),
    "big-endian": MATRIX.astype(">i4"),
    "whole floats": MATRIX.astype(float),
    "seconds": MATRIX / [1e6, 1, 1, 1],
    "x y t p": MATRIX[:, [1, 2, 0, 3]],
}


@pytest.mark.parametrize("form", SINGLE)
def test_one_array_alone_or_under_events(tmp_path, form):
    np.save(tmp_path / "a.npy", SINGLE[form])
    np.savez(tmp_path / "a.npz", events=SINGLE[form], labels=[1, 2])
    for name in ("a.npy", "a.npz"):
        assert np.array_equal(midge.read(tmp_path / name).events(), EVENTS)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_separate_arrays_with_a_size(tmp_path, save):
    save(tmp_path / "a.npz", **COLUMNS | {"p": EVENTS["p"].astype(np.int8) * 2 - 1}, width=346, height=260)
    recording = midge.read(tmp_path / "a.npz")
    assert np.array_equal(recording.events(), EVENTS) and (recording.width, recording.height) == (346, 260)


def test_memory_does_not_grow_with_the_file(tmp_path):
    zeros = np.zeros(3_000_000, np.int64)
    np.savez_compressed(tmp_path / "a.npz", t=zeros, **dict.fromkeys("xyp", zeros.astype(np.uint8)))
    recording = midge.read(tmp_path / "a.npz")
    tracemalloc.start()
    count = sum(map(len, recording))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == len(zeros) and peak_bytes < zeros.nbytes / 3


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"events": np.array([{"t": 1}])}, "pickled"),
        (COLUMNS | {"t": EVENTS["t"].astype(object)}, "NumPy file|plain numbers"),
        (COLUMNS | {"p": EVENTS["p"][:-1]}, "one length"),
        (COLUMNS | {"width": 100, "height": 100}, "outside the 100x100"),
        (COLUMNS | {"width": 5000, "height": 100}, "not supported"),
        ({"image": np.zeros((8, 8))}, "no events"),
    ],
)
def test_refusals(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(midge.InputError, match=message):
        midge.read(tmp_path / "a.npz").events()


def test_cut_short(tmp_path, caplog):
    path = tmp_path / "a.npy"
    np.save(path, MATRIX)
    path.write_bytes(path.read_bytes()[:-9])
    assert np.array_equal(midge.read(path).events(), EVENTS[:-1]) and "cut short" in caplog.text


def test_the_time_window_includes_its_start_and_not_its_end(tmp_path):
    np.save(tmp_path / "a.npy", EVENTS)
    start_us, end_us = EVENTS["t"][[100, 68_000]].tolist()
    events = midge.read(tmp_path / "a.npy", start_us=start_us, end_us=end_us).events()
    assert np.array_equal(events, EVENTS[(EVENTS["t"] >= start_us) & (EVENTS["t"] < end_us)])


def test_a_flipped_bit_in_an_uncompressed_npz_is_noticed(tmp_path):
    events = random_events(100_000)
    np.savez(tmp_path / "a.npz", **{name: events[name] for name in "txyp"})
    data = bytearray((tmp_path / "a.npz").read_bytes())
    data[700_000] ^= 1
    (tmp_path / "a.npz").write_bytes(data)
    with pytest.raises(midge.InputError, match="damaged"):
        midge.read(tmp_path / "a.npz").events()
