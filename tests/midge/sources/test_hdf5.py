import tracemalloc

import h5py
import hdf5plugin
import numpy as np
import pytest

import midge
from tests.midge.sources.samples import dsec, random_events


@pytest.mark.parametrize("count", [1, 200, 700_000])
def test_dsec_comes_back_with_its_offset(tmp_path, count):
    events = random_events(count, 640, 480, start_us=49_599_300_523)
    recording = midge.read(dsec(events, tmp_path / "a.h5"))
    assert recording.events().tobytes() == events.tobytes()
    assert (recording.width, recording.height) == (640, 480)


def test_other_names_units_and_chunks(tmp_path):
    events = random_events(600_000)
    columns = {"ts": events["t"] / 1e6, "xs": events["x"], "ys": events["y"], "ps": 2 * events["p"].astype("i1") - 1}
    with h5py.File(tmp_path / "a.hdf5", "w") as file:
        for (name, column), chunk in zip(columns.items(), (1000, 70_001, 299_999, 65_536), strict=True):
            file.create_dataset(name, data=column, chunks=(chunk,), **hdf5plugin.LZ4())
        file.attrs.update(width=346, height=260)
    recording = midge.read(tmp_path / "a.hdf5")
    assert recording.events().tobytes() == events.tobytes() and recording.width == 346


def test_memory_is_constant(tmp_path):
    path = dsec(random_events(3_000_000), tmp_path / "a.h5")
    tracemalloc.start()
    assert midge.info(path)["events"] == 3_000_000
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 12e6


@pytest.mark.parametrize(
    ("datasets", "reason"),
    [
        ({"rectify_map": [1]}, "holds rectify_map"),
        ({"CD/events": [1]}, "Prophesee"),
        ({"t": [1, 2], "x": [1], "y": [1], "p": [1]}, "shapes"),
        ({"events": np.zeros((3, 4))}, "DSEC layout"),
    ],
)
def test_other_files_are_refused(tmp_path, datasets, reason):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update(datasets)
    with pytest.raises(midge.InputError, match=reason):
        midge.read(tmp_path / "a.h5")
    (tmp_path / "cut.h5").write_bytes((tmp_path / "a.h5").read_bytes()[:900])
    with pytest.raises(midge.InputError, match="damaged"):
        midge.read(tmp_path / "cut.h5")
