import cv2
import numpy as np
import pytest

import midge
from midge.ttc.gyro import Gyro
from tests.approaches import estimates, noisy, save, table, wall

MATRIX, DISTORTION = np.array([[130, 0, 81.0], [0, 130, 58], [0, 0, 1]]), np.array([-0.25, 0.05, 0, 0, 0])
CAMERA_YAML = f"""image_width: 160
image_height: 120
camera_matrix: {{data: {MATRIX.ravel().tolist()}}}
distortion_coefficients: {{data: {DISTORTION.tolist()}}}
"""
AXIS = np.array([0.5, 0.8, 0.33])
TIMES_S = np.arange(12) / 30


def rates(t_s):
    return AXIS * 0.8 * np.cos(12 * t_s)


@pytest.fixture(scope="module")
def turning():
    """A camera with a barrel lens that nods and pans, and will touch the wall at 2 s."""
    pixels = (np.indices((480, 360)).T.reshape(-1, 1, 2) - 1) / 3
    rays = np.c_[cv2.undistortPoints(pixels, MATRIX, DISTORTION)[:, 0], np.ones(len(pixels))]
    frames = []
    for t_s in TIMES_S:
        turned = rays @ cv2.Rodrigues(AXIS * 0.8 / 12 * np.sin(12 * t_s))[0].T
        places = turned[:, :2] / turned[:, 2:] * 400 * (1 - t_s / 2) + [400, 300]
        drawn = cv2.remap(wall(), places.reshape(360, 480, 2).astype(np.float32), None, cv2.INTER_LINEAR)
        frames.append(cv2.resize(drawn, (160, 120), interpolation=cv2.INTER_AREA))
    return noisy(frames)


@pytest.fixture
def command(turning, tmp_path):
    (tmp_path / "camera.yaml").write_text(CAMERA_YAML)
    rows = [f"{t_us},{','.join(map(str, rates(t_us / 1e6)))}" for t_us in range(0, 400_000, 5000)]
    (tmp_path / "gyro.csv").write_text("\n".join(["t_us,gyro_x,gyro_y,gyro_z", *rows]))
    files = ("--camera", tmp_path / "camera.yaml", "--gyro", tmp_path / "gyro.csv")
    return ("ttc", save(turning, tmp_path / "frames"), "--fps", 30, *files)


@pytest.mark.parametrize("more", [(), ("--resize", "200x120"), ("--roi", "70,10,90,100")])
def test_rotation_and_distortion_are_removed(midge_cli, command, more):
    rows = table(midge_cli(*command, *more, "--out", "-")[1])
    assert rows["ttc_s"] == pytest.approx(2 - TIMES_S[1:], rel=0.04)
    assert "--roi" in more or np.abs([rows["flow_x"], rows["flow_y"]]).max() < 5


def test_a_live_gyro_does_the_same_and_without_one_the_answer_is_wrong(turning):
    estimator = midge.TimeToContact(30, camera=midge.Camera(160, 120, 130, 130, 81, 58, tuple(DISTORTION)))
    live = [estimator.update(frame, gyro_rad_per_s=rates(index / 30 - 1 / 60)) for index, frame in enumerate(turning)]
    assert [estimate.ttc_s for estimate in live[1:]] == pytest.approx(2 - TIMES_S[1:], rel=0.04)
    assert estimates(turning, TIMES_S).ttc_s != pytest.approx(2 - TIMES_S[1:], rel=0.1)


def test_frames_past_the_samples_are_unknown_and_another_clock_is_an_error(midge_cli, command):
    lines = command[-1].read_text().splitlines()
    command[-1].write_text("\n".join(lines[:40]))
    _, out, error = midge_cli(*command, "--out", "-")
    assert np.isnan(table(out)["ttc_s"]).tolist() == [False] * 7 + [True] * 4
    assert error.count("has no samples around") == 1
    command[-1].write_text("5000000,0,0,0\n5001000,0,0,0\n")
    status, _, error = midge_cli(*command)
    assert status == 2 and "on their clock" in error


@pytest.mark.parametrize(
    "text",
    [
        "0,0,-1,0.5\n20000,2,-1,0.5",
        "0.0 0 -1 .5\n0.02 2 -1 .5\n",
        "\ufeffMy gyro\r\n\r\nTime [ms];GZ;GY;GX\r\n0;0,5;-1;0\r\n;;;\r\n20;0,5;-1;2\r\n",
        "t,gx,gy,gz\nms,°/s,deg/s,rad/s\n0,0,-57.29578,0.5\n20,114.59156,-57.29578,0.5",
        "t;x;y;z\n0;0;-1;0,5\n20\xa0000;2;-1;0,5",
        "0.0e+00 0 -1 .5\n2.0e+04 2 -1 .5",
        "t,x,y,z,note\n0,0,-1,0.5\n20000,2,-1,0.5,bump",
        "t x y z a b c d e\n0 0 -1 .5 a b c d e\n20000 2 -1 .5 a b c d e",
        "# time and then rates x y z\n# rates about x, y, z\n0,0,-1,0.5\n20000,2,-1,0.5",
        "# x right, y down, z forward\n0 0 -1 .5\n20000 2 -1 .5",
        "t_s,ax,ay,az,wx,wy,wz\n0,9,9,9,0,-1,0.5\n0.02,9,9,9,2,-1,0.5",
        "t,gx (°/s),gy_dps,gyro_z_deg_per_s\n0,0,-57.29578,28.64789\n20000,114.59156,-57.29578,28.64789",
        "#timestamp [ns],w_RS_S_x [rad s^-1],w_RS_S_y [rad s^-1],w_RS_S_z [rad s^-1],a_RS_S_x [m s^-2]\n"
        "0,0,-1,0.5,9\n20000000,2,-1,0.5,9",
    ],
)
def test_gyro_files_as_people_save_them(tmp_path, text):
    (tmp_path / "gyro.csv").write_bytes(text.encode())
    assert Gyro(tmp_path / "gyro.csv").turn_rad(10_000, 20_000) == pytest.approx([0.015, -0.01, 0.005])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("0 1 2 3 4 5 6", "7 unnamed columns"),
        ("t,ax,ay,az\n0,1,2,3", "not one time and one rate an axis"),
        ("t roll pitch yaw\n0 1 2 3", "not one time and one rate an axis"),
        ("when,gz,gy,gx\n0,1,2,3", "not one time and one rate an axis"),
        ("t,x,y,z\ns,rpm,rpm,rpm\n0,1,2,3", "x rpm"),
        ("t,x,y,z\n0,0,01,-0,2,0,003", "decimals with a point"),
        ("t,a,x,y,z\n0,1,2,3", "names 5 columns"),
        ("t,x,y,z\n0,a,b,c\n", "line 2"),
        ("t,x,y,z\n", "no gyro samples"),
        ("0,1,2,3\n10,1,oops,3", "line 2"),
        ("t,x,y,z\n0,1,oops,3\n10,1,2,3", "line 2"),
        ("10,1,2,3\n5,1,2,3", "earlier"),
        ("t_us;x;y;z\n0;1;2;3\n10.000;1;2;3", "thousands"),
        ("0,150,2,3", "degrees"),
        ("1e999,1,2,3", "too large a time"),
    ],
)
def test_bad_gyro_files(tmp_path, text, message):
    (tmp_path / "gyro.csv").write_text(text)
    with pytest.raises(midge.InputError, match=message):
        Gyro(tmp_path / "gyro.csv").turn_rad(0, 1000)


def test_a_gyro_file_of_many_blocks(tmp_path):
    (tmp_path / "gyro.csv").write_text("".join(f"{t_us},0.25,-1,0.5\n" for t_us in range(0, 30_000_001, 1000)) + "?\n")
    gyro = Gyro(tmp_path / "gyro.csv")
    assert gyro.turn_rad(0, 29_000_000) == pytest.approx([7.25, -29, 14.5])
    with pytest.raises(midge.InputError, match="line 30002 "):
        gyro.turn_rad(29_000_000, 31_000_000)


def test_a_recordings_own_gyro(shared):
    recording = midge.read(shared / "recordings/IMU_translBoxes_davis240c.aedat")
    samples = np.concatenate(list(recording.imu()))[100:300]
    expected = np.trapezoid(samples["gyro_y"], samples["t"] / 1e6)
    assert Gyro(recording.path).turn_rad(*samples["t"][[0, -1]].tolist())[1] == pytest.approx(expected, rel=1e-3)
