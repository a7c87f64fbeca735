import io

import cv2
import numpy as np
import pytest

import midge
from midge.sinks import open_events
from tests.oracles.labeling import filtered
from tests.strategies import crowded_events


@pytest.fixture
def recording(tmp_path):
    with open_events(tmp_path / "in.npz", 64, 64) as sink:
        sink.write(crowded_events(5000))
    return tmp_path / "in.npz"


@pytest.mark.parametrize("board", [(), ("--board", "virtual")])
def test_corners_writes_a_row_for_each_corner_of_each_frame_in_number_order(tmp_path, midge_cli, board):
    frames = np.random.default_rng(0).integers(0, 256, (11, 40, 50), np.uint8)
    for number, frame in enumerate(frames, 1):
        cv2.imwrite(tmp_path / f"{number}.png", frame)
    status, out, error = midge_cli("corners", tmp_path, "--out", "-", *board)
    assert (status, out.splitlines()[0]) == (0, "frame,x,y,found")
    expected = [[index, x, y] for index, frame in enumerate(frames) for x, y in midge.find_corners(frame)]
    assert np.loadtxt(io.StringIO(out), int, delimiter=",", skiprows=1)[:, :3].tolist() == expected
    assert ("agrees in every bit" in error) == bool(board)


@pytest.mark.parametrize("board", [(), ("--board", "virtual")])
def test_filter_writes_the_kept_events(recording, tmp_path, midge_cli, board):
    assert midge_cli("filter", recording, "--window-us", 20, "--out", tmp_path / "kept.aedat4", *board)[0] == 0
    expected = filtered(crowded_events(5000), 64, 64, window_us=20)
    assert np.array_equal(midge.read(tmp_path / "kept.aedat4").events(), expected)


def test_without_out_there_is_only_a_summary(recording, midge_cli):
    kept = len(filtered(crowded_events(5000), 64, 64))
    assert midge_cli("filter", recording)[:2] == (0, f"kept {kept:,} of 5,000 events ({kept / 5000:.1%})\n")


def test_trouble_has_its_exit_status(recording, tmp_path, midge_cli):
    assert midge_cli("corners", recording)[0] == 2
    assert midge_cli("filter", recording, "--window-us", -1)[0] == 2
    assert midge_cli("filter", recording, "--out", recording)[0] == 2
    assert midge_cli("filter", recording, "--board", tmp_path / "no-port")[0] == 3


@pytest.mark.parametrize("board", [(), ("--board", "virtual")])
def test_corner_rows_mark_the_grid_points_that_pad_them(tmp_path, midge_cli, board):
    frames = np.full((2, 120, 160), 40, np.uint8)
    frames[1, 30:90, 10:150] = np.random.default_rng(0).integers(0, 256, (6, 14)).repeat(10, 0).repeat(10, 1)
    frames[1, :, 50:] = 40
    for number, frame in enumerate(frames):
        cv2.imwrite(tmp_path / f"{number}.png", frame)
    _, out, error = midge_cli("corners", tmp_path, "--out", "-", *board)
    index, x, y, found = np.loadtxt(io.StringIO(out), int, delimiter=",", skiprows=1).T
    assert not found[index == 0].any() and 3 < found.sum() < 25 and f"{found.sum()} of them corners" in error
    assert (abs(x[found > 0] - 30) < 24).all() and (abs(y[found > 0] - 60) < 34).all()
    grid = set(zip(x[index == 0], y[index == 0], strict=True))
    assert set(zip(x[found == 0], y[found == 0], strict=True)) <= grid
