"""The room against closed forms, and a drive's truth against its own frames."""

import math

import cv2
import numpy as np
import pytest

from midge.camera import Camera
from midge.sim.kinds import OBSTACLE_KINDS
from midge.sim.obstacles import FPS, NEVER_S, SECTORS, Drive
from midge.sim.room import SKY_LEVEL, Panel, Pose, Room, textures_from
from midge.sim.zoom import painted_wall

CAMERA = Camera(160, 120, 100, 100, 79.5, 59.5)
FLOOR, BOX, WALL = 40, 100, 160
ROOM = Room(
    textures_from([np.full((8, 12), level, np.uint8) for level in (FLOOR, BOX, WALL)]),
    [Panel(-0.2, 2, 0.6, 2, 0.9, 1, 1), Panel(-9, 5, 9, 5, 2.5, 2, 1)],
)


def seen(pose):
    return ROOM.view(CAMERA, pose, np.random.default_rng(0), noise=0)


def test_a_level_camera_sees_panels_where_a_pinhole_puts_them():
    expected = np.full((120, 160), SKY_LEVEL)
    expected[20:70], expected[70:], expected[40:85, 70:110] = WALL, FLOOR, BOX
    assert (seen(Pose(0, 0.5, 0)) == expected).all()


@pytest.mark.parametrize("turn", [{"yaw": 0.3}, {"pitch": 0.2}, {"roll": 0.5}])
def test_turns_have_their_signs(turn):
    (name, angle), (x, y, z) = *turn.items(), (0.55, -0.35, 2)  # just inside the box's top right corner
    sin, cos = math.sin(angle), math.cos(angle)
    points = {
        "yaw": (x * cos - z * sin, y, z * cos + x * sin),
        "pitch": (x, y * cos + z * sin, z * cos - y * sin),
        "roll": (x * cos + y * sin, y * cos - x * sin, z),
    }
    column, row = CAMERA.project(points[name]).round().astype(int)
    frame = seen(Pose(0, 0.5, 0, **turn))
    assert frame[row, column] == BOX and frame[row - 7, column] == frame[row, column + 7] == WALL


def test_depths_and_clearance():
    depths_m, panels = ROOM.depths_m(CAMERA, Pose(0.2, 0.5, 1))
    assert panels.tolist() == [1] * 40 + [0] * 80 + [1] * 40 and depths_m == pytest.approx(1 + 3 * panels)
    across = (np.arange(160) - 79.5) / 100
    assert ROOM.depths_m(CAMERA, Pose(0, 0.5, 3, 0.3))[0] == pytest.approx(2 / (math.cos(0.3) - across * math.sin(0.3)))
    assert np.isinf(ROOM.depths_m(CAMERA, Pose(0, 0.5, 0, math.pi))[0]).all()
    assert [ROOM.clearance_m(*place) for place in ((0, 1.5), (0.9, 1.6), (3, 4.8))] == pytest.approx([0.5, 0.5, 0.2])


@pytest.mark.parametrize("kind", OBSTACLE_KINDS)
def test_the_truth_is_the_expansion_of_the_frames(kind):
    """In each sector that one surface fills, as OpenCV aligns it over three frames."""
    drive = Drive(kind, 1, (320, 240), 0, [painted_wall(seed)[:300, :300] for seed in range(4)])
    truth, ratios = drive.truth(), []
    frames = [frame.astype(np.float32) for frame in drive.frames()]
    assert truth["frame"].tolist() == list(range(1, len(frames)))
    for index, sector in ((index, sector) for index in range(5, len(truth), 4) for sector in range(SECTORS)):
        half_s = truth[f"half_{sector}_s"][index - 1 : index + 1]
        depths_m = drive._room_at(index).depths_m(drive.camera, drive.poses[index])[0][64 * sector :][:64]
        if np.ptp(depths_m) < 0.04 * depths_m.min() and 0.7 < half_s[0] < 3:
            left, top = 64 * sector + 12, 104
            before, after = frames[index - 1][top : top + 32, left : left + 40], frames[index + 1]
            around = after[top - 12 : top + 44, left - 12 : left + 52]
            shift = np.subtract(cv2.minMaxLoc(cv2.matchTemplate(around, before, cv2.TM_SQDIFF))[2], 12)
            start = np.float32([[1, 0, left + shift[0]], [0, 1, top + shift[1]]])
            warp = cv2.findTransformECC(before, after, start, cv2.MOTION_AFFINE, (3, 60, 1e-6), None, 1)[1]
            ratios.append((math.sqrt(np.linalg.det(warp[:, :2])) - 1) / (np.prod(1 + 1 / (FPS * half_s)) - 1))
    assert len(ratios) >= 2 or kind == "pole"  # which may never fill a sector
    assert not ratios or np.median(ratios) == pytest.approx(1, abs=0.06)
    assert all((truth[f"soonest_{sector}_s"] <= truth[f"half_{sector}_s"]).all() for sector in range(SECTORS))
    assert (truth["half_0_s"][0] == NEVER_S) == (kind == "comer")


def test_the_command_writes_the_scene_of_its_seed(midge_cli, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    cv2.imwrite(photos / "a.png", painted_wall()[:90, :140])
    cv2.imwrite(photos / "b.png", cv2.cvtColor(painted_wall(1)[:200, :100], cv2.COLOR_GRAY2BGR))
    flags = ("--kind", "door", "--seed", 3, "--size", "40x30", "--noise", 1, "--photos", photos)
    assert midge_cli("sim", "obstacles", *flags, "--out", tmp_path / "scene")[0] == 0
    drive = Drive("door", 3, (40, 30), 1, [painted_wall()[:90, :140], painted_wall(1)[:200, :100]])
    truth = np.genfromtxt(tmp_path / "scene/truth.csv", delimiter=",", names=True)
    assert truth.dtype.names == drive.truth().dtype.names and truth.tolist() == drive.truth().tolist()
    assert len(list((tmp_path / "scene/frames").iterdir())) == len(truth) + 1
    assert (cv2.imread(tmp_path / "scene/frames/000.png", cv2.IMREAD_GRAYSCALE) == next(drive.frames())).all()


@pytest.mark.parametrize(
    "flags", ["--size 4x30", "--noise nan", "--seed -1", "--kind maze", "--photos none", "--photos ."]
)
def test_a_bad_scene_is_refused_and_leaves_nothing(midge_cli, tmp_path, monkeypatch, flags):
    monkeypatch.chdir(tmp_path)
    assert midge_cli("sim", "obstacles", *flags.split(), "--out", "scene")[0] == 2
    assert not list(tmp_path.iterdir())
