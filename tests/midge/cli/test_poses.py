"""The whole chain: a simulated camera, the tracker and the pose."""

import io

import numpy as np
import pytest

import midge
from midge.codes import codes_toml
from tests.flights import CAMERA, SHAPES, Flight, markers_of, rms

DURATION_US = 300_000
YAML = f"""image_width: 640
image_height: 480
camera_matrix: {{data: [600, 0, 319.5, 0, 600, 239.5, 0, 0, 1]}}
distortion_coefficients: {{data: {list(CAMERA.distortion)}}}
"""
SIX = markers_of(SHAPES["6 LEDs, not planar"])


@pytest.fixture
def scene(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(flight, markers, duration_us=DURATION_US, **size):
        events = flight.events(markers, duration_us)
        np.savez("scene.npz", **{name: events[name] for name in "txyp"}, **size)
        (tmp_path / "codes.toml").write_text(codes_toml(markers))
        (tmp_path / "camera.yaml").write_text(YAML)
        return "markers", "scene.npz", "--codes", "codes.toml"

    return write


def table(text):
    return np.genfromtxt(io.StringIO(text), delimiter=",", names=True, dtype=None)


@pytest.mark.parametrize(("seed", "shape"), list(enumerate(SHAPES)))
def test_a_moving_24_cm_body_at_1_5_m_is_within_5_mm_and_1_degree(midge_cli, scene, seed, shape):
    flight = Flight(seed)
    command = scene(flight, markers_of(SHAPES[shape]), width=640, height=480)
    status, out, err = midge_cli(*command, "--camera", "camera.yaml", "--poses", "-")
    assert (status, "drone: " in err) == (0, True)
    assert out.startswith("t_us,body,x,y,z,qw,qx,qy,qz,reprojection_px")
    millimetres, degrees = flight.errors(table(out))
    assert len(millimetres) > DURATION_US / 1000 - 15
    assert rms(millimetres) < 5
    assert rms(degrees) < 1


def test_a_field_of_view_serves_for_a_calibration(midge_cli, scene):
    flight = Flight(5, camera=midge.Camera.from_fov(56, 640, 480))
    command = scene(flight, SIX, 60_000)
    status, _, err = midge_cli(*command, "--fov", 56)
    assert (status, "--size" in err) == (2, True)
    out = midge_cli(*command, "--fov", 56, "--size", "640x480", "--poses", "-")[1]
    assert rms(flight.errors(table(out))[0]) < 5


def test_a_camera_turns_pose_on_and_the_summary_explains_what_is_withheld(midge_cli, scene, tmp_path):
    command = scene(Flight(0), SIX, 60_000)
    assert "did not fit" not in midge_cli(*command, "--camera", "camera.yaml")[1]
    (tmp_path / "codes.toml").write_text(codes_toml(markers_of(np.random.default_rng(0).uniform(-0.1, 0.1, (6, 3)))))
    out = midge_cli(*command, "--camera", "camera.yaml")[1]
    assert ("drone: 0 poses" in out, "did not fit" in out) == (True, True)


def test_a_bodys_name_stays_text_in_a_spreadsheet(midge_cli, scene):
    command = scene(Flight(0), markers_of(SHAPES["6 LEDs, not planar"], body="=1+1"), 30_000)
    assert set(table(midge_cli(*command, "--camera", "camera.yaml", "--poses", "-")[1])["body"]) == {"'=1+1"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--codes codes.toml --poses p.csv", "--camera"),
        ("--fov 56 --poses p.csv", "no body"),
        ("--codes codes.toml --fov 56 --poses p.csv --out ./p.csv", "its own file"),
        ("--codes codes.toml --camera camera.yaml --size 1280x720", "does not scale"),
        ("--codes codes.toml --camera none.yaml", "none.yaml"),
    ],
)
def test_bad_usage_writes_nothing(midge_cli, scene, tmp_path, arguments, cause):
    scene(Flight(0), SIX, 10_000)
    status, _, err = midge_cli("markers", "scene.npz", "--size", "640x480", *arguments.split())
    assert (status, cause in err, (tmp_path / "p.csv").exists()) == (2, True, False)
