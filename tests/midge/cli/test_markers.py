import numpy as np
import pytest

import midge
from midge.events import from_columns
from tests.midge.markers.scenes import BOOK, led, scene_of


def test_a_simulated_scene_is_tracked_from_its_files(midge_cli, tmp_path):
    assert (
        midge_cli("sim", "markers", "--out", tmp_path, "--count", 3, "--size", "160x120", "--duration-ms", 80)[0] == 0
    )
    status, out, err = midge_cli("markers", tmp_path / "events.npz", "--out", "-")
    assert (status, out.splitlines()[0]) == (0, "t_us,id,x,y,vx,vy,radius,period_us")
    assert "3 markers" in err
    last = np.genfromtxt(out.splitlines(), delimiter=",", names=True)[-1]
    truth = np.genfromtxt(tmp_path / "truth.csv", delimiter=",", names=True)
    end = truth[truth["id"] == last["id"]][-1]
    assert (last["x"], last["y"]) == pytest.approx((end["x"], end["y"]), abs=1)
    assert len(midge_cli("markers", tmp_path / "events.npz")[1].splitlines()) == 5
    assert "not empty" in midge_cli("sim", "markers", "--out", tmp_path)[2]


@pytest.mark.parametrize(
    "options", [("--count", 0), ("--count", 2000), ("--radius", 5, 2), ("--duration-ms", 0), ("--speed", "nan")]
)
def test_a_scene_that_cannot_be_is_refused(midge_cli, tmp_path, options):
    assert midge_cli("sim", "markers", "--out", tmp_path / "scene", *options)[0] == 2
    assert not (tmp_path / "scene").exists()


def test_a_missing_codes_file_is_named(midge_cli, workplace):
    status, _, err = midge_cli("markers", "leds.npz", "--codes", "nowhere.toml")
    assert status == 2
    assert "nowhere.toml" in err


def test_a_live_source_tells_the_tracker_its_clock(midge_cli, tmp_path, monkeypatch):
    events, promises_us, process = scene_of(led(BOOK[1]), duration_us=20_000).events(), [], midge.MarkerTracker.process
    quiet = np.r_[events, from_columns(*np.array([[400_000], [0], [0], [1]]))]
    np.savez(tmp_path / "quiet.npz", width=160, height=120, **{name: quiet[name] for name in "txyp"})

    def spy(tracker, packet, until_us=None):
        promises_us.append(until_us or 0)
        return process(tracker, packet, until_us=until_us)

    monkeypatch.setattr(midge.MarkerTracker, "process", spy)
    replayed = midge_cli("markers", tmp_path / "quiet.npz", "--realtime", "--out", "-")[1]
    assert max(promises_us) == 400_000
    assert replayed == midge_cli("markers", tmp_path / "quiet.npz", "--out", "-")[1]
