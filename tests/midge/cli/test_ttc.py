import cv2
import numpy as np
import pytest

from midge.sim.zoom import errors_frames
from tests.approaches import approach, save, table, wall


@pytest.mark.parametrize(("scene", "most_frames"), [("ttc_steady", 0.3), ("ttc_rough", 0.6)])
def test_the_practice_scenes_through_the_virtual_board(shared, midge_cli, scene, most_frames):
    folder = shared / "scenes" / scene
    status, out, error = midge_cli("ttc", folder / "frames", "--fps", 1, "--board", "virtual", "--out", "-")
    assert status == 0 and "agrees in every bit" in error
    assert out.startswith("frame,t_s,ttc_s,divergence_per_s,flow_x,flow_y,points,")
    rows, truth = table(out), table((folder / "truth.csv").read_text())
    assert rows["frame"].tolist() == rows["t_s"].tolist() == truth["frame"].tolist()
    assert errors_frames(rows["ttc_s"], truth["ttc_frames"]).mean() < most_frames


def test_a_colour_video_has_its_own_times_and_may_repeat_a_frame(midge_cli, tmp_path):
    frames, truth = approach(size=(320, 240), first_ttc=40, last_ttc=30)
    kept = np.array([0, 1, 2, 3, 4, 4, 6, 7, 8])
    video = cv2.VideoWriter(str(tmp_path / "a.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 25, (320, 240))
    for frame in frames[kept]:
        video.write(cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR))
    video.release()
    for flags, fps in (((), 25), (("--fps", 100), 100)):
        rows = table(midge_cli("ttc", tmp_path / "a.mp4", *flags, "--out", "-")[1])
        assert rows["ttc_s"] == pytest.approx(truth[kept[1:] - 1] / fps, rel=0.05)


def test_a_real_camera_that_stands_still_hovers(shared, midge_cli):
    rows = table(midge_cli("ttc", shared / "recordings/road_cars_static_davis346.aedat4", "--out", "-")[1])
    assert len(rows) == 58 and np.mean(rows["divergence_per_s"] == 0) > 0.9


def test_unknown_is_empty_and_the_summary_has_the_last_estimate(midge_cli, tmp_path):
    frames = approach()[0]
    folder = save([*frames[:3], frames[0] * 0], tmp_path / "frames")
    assert midge_cli("ttc", folder, "--fps", 10, "--out", "-")[1].splitlines()[-1] == "3,0.3,,,,,0,,"
    assert midge_cli("ttc", folder, "--fps", 10)[1].startswith("4 frames, 2 with an estimate; at frame 2, ")


@pytest.mark.parametrize(
    ("count", "flags", "message"),
    [
        (2, (), "--fps 30"),
        (1, ("--fps", 1), "two frames or more"),
        (2, ("--fps", 1, "--roi", "1,2,3"), "X,Y,W,H"),
        (2, ("--fps", 1, "--roi", "150,0,40,40"), "not inside"),
        (2, ("--fps", 1, "--weights", "none.json"), "none.json"),
    ],
)
def test_bad_usage_writes_nothing(midge_cli, tmp_path, count, flags, message):
    folder = save(approach()[0][:count], tmp_path / "frames")
    status, _, error = midge_cli("ttc", folder, *flags, "--out", tmp_path / "a.csv")
    assert status == 2 and message in error
    assert list(tmp_path.iterdir()) == [folder]


class StandInWebcam:
    """Number 1 gives 10 frames at 20 a second, and is then unplugged."""

    in_use = 0

    def __init__(self, number):
        self.isOpened, self.getBackendName = lambda: number == 1, lambda: "V4L2"
        self.count = 0
        StandInWebcam.in_use += 1

    def read(self):
        self.count += 1
        return self.count <= 10, cv2.cvtColor(approach()[0][self.count - 1], cv2.COLOR_GRAY2BGR)

    def get(self, name):
        return {cv2.CAP_PROP_POS_MSEC: 123_456 + 50.0 * self.count}[name]

    def release(self):
        StandInWebcam.in_use -= 1


def test_a_webcam(monkeypatch, midge_cli):
    monkeypatch.setattr(cv2, "VideoCapture", StandInWebcam)
    status, out, _ = midge_cli("ttc", "webcam:1", "--end", "0.29s", "--out", "-")
    assert (status, StandInWebcam.in_use) == (0, 0)
    assert table(out)["ttc_s"] == pytest.approx(approach()[1][:5] / 20, rel=0.03)
    for name, expected, message in (("1", 3, "stopped giving"), ("0", 3, "cannot open"), ("x", 2, "by its number")):
        status, _, error = midge_cli("ttc", f"webcam:{name}")
        assert status == expected and message in error


def test_sim_zoom_makes_the_papers_test_and_overwrites_nothing(midge_cli, tmp_path):
    cv2.imwrite(str(tmp_path / "wall.png"), wall())
    command = ("sim", "zoom", tmp_path / "wall.png", "--out", tmp_path / "scene")
    assert midge_cli(*command)[0] == 0
    truth = table((tmp_path / "scene/truth.csv").read_text())["ttc_frames"]
    assert truth.tolist() == list(range(100, 4, -1))
    rows = table(midge_cli("ttc", tmp_path / "scene/frames", "--fps", 1, "--out", "-")[1])
    assert rows["ttc_s"] == pytest.approx(truth, rel=0.03)
    assert "not empty" in midge_cli(*command)[2]
    assert "must fall" in midge_cli(*command, "--last-ttc", 200)[2]
