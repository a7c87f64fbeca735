import cv2
import numpy as np
import pytest

from midge import Camera, InputError, read_camera

MATRIX = [600.5, 0, 322.25, 0, 598, 237.5, 0, 0, 1]
DISTORTION = (-0.37, 0.15, 1e-05, -0.002, 0.0)
CAMERA = Camera(640, 480, 600.5, 598, 322.25, 237.5, DISTORTION)
CALIBRATION = f"""image_width: 640
image_height: 480
camera_name: narrow_stereo
camera_matrix:
  rows: 3
  cols: 3
  data: {MATRIX}
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: {list(DISTORTION)}
"""
ECHO = f"height: 480\nwidth: 640\ndistortion_model: 'plumb_bob'\nD: {list(DISTORTION)}\nK: {MATRIX}\n---\n"
SAVED = {
    "calibration": CALIBRATION.encode(),
    "windows": CALIBRATION.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": CALIBRATION.encode("utf-16"),
    "ros 1 echo, cut short": (ECHO * 2 + "K: [6").encode(),
    "ros 2 echo": ECHO.lower().encode(),
    "rows": ECHO.replace(str(MATRIX), str(np.reshape(MATRIX, (3, 3)).tolist())).encode(),
    "opencv": ("%YAML:1.0\n---\n" + CALIBRATION.replace("matrix:", "matrix: !!opencv-matrix")).encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_reads_the_forms_that_people_save(tmp_path, form):
    (tmp_path / "camera.yaml").write_bytes(SAVED[form])
    assert read_camera(tmp_path / "camera.yaml") == CAMERA


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not camera_info"),
        ("a: [", "not valid YAML"),
        (CALIBRATION.replace("image_width", "wide"), "no image_width"),
        (CALIBRATION.replace(str(MATRIX), str([0] * 9)), "not calibrated"),
        (CALIBRATION.replace("600.5", "600,5"), "10 numbers"),
        (CALIBRATION.replace("600.5", "nan"), "finite"),
        (CALIBRATION.replace("plumb_bob", "omni"), "'omni'"),
        (CALIBRATION.replace(str(MATRIX), str(np.reshape(MATRIX, (3, 3)).T.tolist())), r"not \[fx"),
        ("roi: {x_offset: 8}\n" + ECHO, "crops"),
    ],
)
def test_names_what_is_wrong_with_a_file(tmp_path, text, cause):
    (tmp_path / "camera.yaml").write_text(text)
    with pytest.raises(InputError, match=f"camera.yaml.*{cause}"):
        read_camera(tmp_path / "camera.yaml")


@pytest.mark.parametrize(
    ("model", "distortion", "reference"),
    [
        ("plumb_bob", DISTORTION, cv2),
        ("plumb_bob", (0.5, -0.1, 0.001, 0.002, 0.01, 0.8, 0.02, 0.01), cv2),
        ("equidistant", (-0.04, 0.01, -0.02, 0.005), cv2.fisheye),
    ],
)
def test_projects_as_opencv_does_and_undistorts_back(model, distortion, reference):
    camera = Camera(640, 480, 600.5, 598, 322.25, 237.5, distortion, model)
    points = np.random.default_rng(0).uniform([-0.8, -0.6, 1], [0.8, 0.6, 2], (200, 1, 3))
    still = np.zeros(3)
    expected = reference.projectPoints(points, still, still, np.reshape(MATRIX, (3, 3)), np.array(distortion))[0]
    np.testing.assert_allclose(camera.project(points), expected, atol=1e-8)
    np.testing.assert_allclose(camera.undistort(expected), points[..., :2] / points[..., 2:], atol=1e-8)


def test_what_the_model_cannot_see_is_nan():
    assert np.isnan(CAMERA.project([0, 0, -1])).all()
    assert np.isnan(Camera(640, 480, 300, 300, 320, 240, (-0.4, 0, 0, 0)).undistort([0, 0])).all()


def test_field_of_view_reaches_the_outer_edges():
    np.testing.assert_allclose(Camera.from_fov(90, 640, 480).project([[-1, 0, 1]]), [[-0.5, 239.5]])
    with pytest.raises(InputError, match="180"):
        Camera.from_fov(180, 640, 480)


def test_scales_to_the_same_shape_only():
    point = [0.2, -0.1, 1]
    np.testing.assert_allclose(CAMERA.scaled_to(160, 120).project(point), (CAMERA.project(point) + 0.5) / 4 - 0.5)
    with pytest.raises(InputError, match=r"640x480.*1280x720"):
        CAMERA.scaled_to(1280, 720)
