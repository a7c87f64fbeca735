"""From a replayed scene to the messages that a vehicle gets."""

import dataclasses
import os
import subprocess
import sys

import cv2
import numpy as np
import pytest

from midge.cli import main
from midge.codes import code_book, codes_toml, read_codes
from midge.sim.zoom import painted_wall
from tests.midge.autopilot.vehicle import Vehicle

FOCAL_PX = 320  # of --fov 90 at 640 px


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """A busy test machine must not make the rows stale."""
    monkeypatch.setattr("midge.autopilot.steering.MAX_AGE_S", 60)


@pytest.fixture
def vehicle():
    with Vehicle() as listening:
        yield listening


@pytest.fixture(scope="module")
def still_marker(tmp_path_factory):
    """A recording, and its one marker's id, x and y."""
    folder = tmp_path_factory.mktemp("scene") / "one"
    assert main(["sim", "markers", "--count", "1", "--speed", "0", "--out", str(folder)]) == 0
    truth = np.genfromtxt(folder / "truth.csv", delimiter=",", names=True)[-1]
    return folder / "events.npz", int(truth["id"]), truth["x"], truth["y"]


def test_a_replayed_marker_becomes_a_landing_target(still_marker, vehicle, midge_cli):
    path, marker_id, x, y = still_marker
    flags = ("--fov", 90, "--mavlink", vehicle.url, "--autopilot", "PX4", "--send", "landing", "--target", marker_id)
    assert midge_cli("markers", path, "--realtime", *flags)[0] == 0
    targets = vehicle.messages("LANDING_TARGET")
    assert 1 <= len(targets) <= 17
    expected = (x - 319.5) / FOCAL_PX, (y - 239.5) / FOCAL_PX
    assert all((target.angle_x, target.angle_y) == pytest.approx(expected, abs=0.003) for target in targets)


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (("--target", 1), "--realtime"),
        (("--target", 1, "--view"), "--realtime"),
        (("--realtime",), "needs --target"),
        (("--realtime", "--target", -1), "learned"),
        (("--realtime", "--target", 1024), "neither a registered id nor a body"),
        (("--realtime", "--target", "drone"), "neither a registered id nor a body"),
    ],
)
def test_nothing_goes_out_when_it_could_steer_wrongly(still_marker, vehicle, midge_cli, flags, reason):
    link = ("--fov", 90, "--mavlink", vehicle.url, "--autopilot", "px4", "--send", "landing")
    status, _, error = midge_cli("markers", still_marker[0], *link, *flags)
    assert status == 2 and reason in error
    assert not vehicle.messages()


def test_a_codes_file_gives_each_body_its_own_url(still_marker, midge_cli, tmp_path, monkeypatch):
    places = [(0.1, 0, 0), (0, 0.1, 0), (-0.1, 0, 0.05), (0, -0.1, 0)]
    book = (2 * code_book())[still_marker[1] :][:8]

    def poses(estimator, rows):
        found = np.zeros(2 * bool(len(rows)), estimator.dtype)
        if len(rows):
            found["t_us"], found["body"], found["z"], found["qw"] = rows["t_us"][-1], ["a", "b c"], [1, 2], 1
        return found

    monkeypatch.setattr("midge.markers.pose.estimator.PoseEstimator.process", poses)
    with Vehicle() as first, Vehicle() as second:
        bodies = [("a", first.url)] * 4 + [("b c", second.url)] * 4
        markers = [
            dataclasses.replace(marker, body=body, mavlink=url, position_m=place)
            for marker, (body, url), place in zip(book, bodies, places * 2, strict=True)
        ]
        (codes := tmp_path / "codes.toml").write_text(codes_toml(markers))
        assert read_codes(codes) == markers
        command = ("markers", still_marker[0], "--codes", codes, "--fov", 90, "--realtime")
        assert midge_cli(*command)[0] == 0
        assert not first.messages()
        assert midge_cli(*command, "--autopilot", "ardupilot", "--send", "position", "--camera-at", "0,0,-3")[0] == 0
        heights = [{m.z for m in each.messages("VISION_POSITION_ESTIMATE")} for each in (first, second)]
        assert heights == [{-2}, {-1}]
        codes.write_text(codes.read_text().replace(second.url, first.url))
        assert "one URL" in midge_cli(*command)[2]


def test_a_sliding_image_becomes_optic_flow(vehicle, midge_cli, tmp_path):
    wall = cv2.resize(painted_wall(), (320, 240), interpolation=cv2.INTER_AREA)
    for frame in range(12):  # the scene moves right by 1 px and up by 2 px a frame
        cv2.imwrite(tmp_path / f"{frame}.png", wall[50 + 2 * frame :, 50 - frame :][:120, :160])
    command = ("ttc", tmp_path, "--fps", 25, "--realtime", "--fov", 90, "--mavlink", vehicle.url, "--send", "flow")
    assert midge_cli(*command, "--autopilot", "ardupilot")[0] == 0
    rates = [(m.flow_rate_x, m.flow_rate_y) for m in vehicle.messages("OPTICAL_FLOW")]
    assert rates == [pytest.approx((25 / 80, -50 / 80), rel=0.05)] * 10
    assert "leave out --gyro and --roi" in midge_cli(*command, "--autopilot", "px4", "--roi", "0,0,80,80")[2]


def test_the_shell_completes_commands_and_flags(tmp_path):
    for line, expected in (("midge mar", "markers "), ("midge ttc x --gy", "--gyro ")):
        asking = {"_ARGCOMPLETE": "1", "COMP_LINE": line, "COMP_POINT": str(len(line))}
        asking["_ARGCOMPLETE_STDOUT_FILENAME"] = str(tmp_path / "answer")
        subprocess.run([sys.executable, "-m", "midge"], env=os.environ | asking, check=True)
        assert (tmp_path / "answer").read_text() == expected
