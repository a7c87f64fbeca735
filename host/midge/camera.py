"""A calibrated camera: a pinhole and its lens distortion. Pixel (0, 0) is the centre of the top-left pixel."""

import dataclasses
import math
import os
import re
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from midge.errors import InputError

MAX_FILE_BYTES = 1 << 20
_MAX_COEFFICIENTS = {"plumb_bob": 8, "equidistant": 4}
_MODEL_ALIASES = dict.fromkeys(["", "none", "radtan", "rational_polynomial"], "plumb_bob") | {"fisheye": "equidistant"}
# A field's name in a calibration file, in an echoed CameraInfo message, and in OpenCV's own files.
_FIELD_NAMES = {
    "width": ("image_width", "width"),
    "height": ("image_height", "height"),
    "matrix": ("camera_matrix", "k"),
    "distortion": ("distortion_coefficients", "d", "dist_coeffs", "dist_coeff"),
}


@dataclasses.dataclass(frozen=True)
class Camera:
    """`distortion` is k1, k2, p1, p2[, k3[, k4, k5, k6]] for "plumb_bob", and k1 to k4 for "equidistant"."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()
    model: str = "plumb_bob"

    def __post_init__(self) -> None:
        if not all(map(math.isfinite, (self.fx, self.fy, self.cx, self.cy, *self.distortion))):
            raise InputError("a camera's numbers must be finite")
        if min(self.width, self.height) <= 0:
            raise InputError(f"a camera cannot be {self.width}x{self.height} pixels")
        if min(self.fx, self.fy) <= 0:
            raise InputError(f"the focal length is {min(self.fx, self.fy):g} px, so the camera is not calibrated")
        if self.model not in _MAX_COEFFICIENTS:
            raise InputError(f"distortion model {self.model!r} is not plumb_bob, rational_polynomial or equidistant")
        if any(self.distortion[_MAX_COEFFICIENTS[self.model] :]):
            raise InputError(f"{self.model} takes at most {_MAX_COEFFICIENTS[self.model]} distortion coefficients")

    @classmethod
    def from_fov(cls, fov_deg: float, width: int, height: int) -> "Camera":
        """An ideal pinhole with square pixels, which sees `fov_deg` from its left edge to its right."""
        if not 0 < fov_deg < 180:
            raise InputError(f"a horizontal field of view is between 0 and 180 degrees, not {fov_deg:g}")
        focal_px = width / 2 / math.tan(math.radians(fov_deg) / 2)
        return cls(width, height, focal_px, focal_px, (width - 1) / 2, (height - 1) / 2)

    def scaled_to(self, width: int, height: int) -> "Camera":
        """The same view at another resolution. Another shape is refused, since it may be a crop from anywhere."""
        if abs(width * self.height - height * self.width) >= max(self.width, self.height):
            raise InputError(
                f"the camera was calibrated at {self.width}x{self.height}, which does not scale to {width}x{height}; "
                "calibrate it at the size you use"
            )
        return self.resized(width, height)

    def resized(self, width: int, height: int) -> "Camera":
        """The camera of frames that are known to have been stretched to this size, whatever their shape."""
        across, down = width / self.width, height / self.height
        cx, cy = self.cx * across + (across - 1) / 2, self.cy * down + (down - 1) / 2
        return Camera(width, height, self.fx * across, self.fy * down, cx, cy, self.distortion, self.model)

    @cached_property
    def lens(self) -> NDArray[np.float64]:
        """The numbers as `midge.lens` takes them."""
        coefficients = (*self.distortion, *[0.0] * 8)[:8]
        return np.array([self.fx, self.fy, self.cx, self.cy, self.model == "equidistant", *coefficients], np.float64)

    def undistort(self, pixels: ArrayLike) -> NDArray[np.float64]:
        """Pixels (..., 2) as rays (x/z, y/z); NaN for a pixel that no ray of the model reaches."""
        from midge.lens import undistort_all

        given = _points(pixels, 2)
        rays = np.empty_like(given)
        undistort_all(self.lens, given.reshape(-1, 2), rays.reshape(-1, 2))
        return rays

    def project(self, points: ArrayLike) -> NDArray[np.float64]:
        """Points (..., 3) in the camera's frame (x right, y down, z forward) as pixels; NaN behind the camera."""
        from midge.lens import project_all

        given = _points(points, 3)
        pixels = np.empty((*given.shape[:-1], 2))
        project_all(self.lens, given.reshape(-1, 3), pixels.reshape(-1, 2))
        return pixels


def _points(values: ArrayLike, coordinates: int) -> NDArray[np.float64]:
    points = np.ascontiguousarray(values, np.float64)
    if points.shape[-1] != coordinates:
        raise InputError(f"each point needs {coordinates} coordinates, but the array's shape is {points.shape}")
    return points


def read_camera(path: str | os.PathLike[str]) -> Camera:
    """ROS camera_info YAML: a calibration file, an echoed CameraInfo message, or the same fields saved by OpenCV."""
    import yaml

    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise InputError(f"it is over {MAX_FILE_BYTES:,} bytes, too large for a calibration")
        # OpenCV's first line is not valid YAML. BaseLoader ignores its tags too, and leaves 1e-05 to float().
        documents = yaml.load_all(re.sub(rb"%YAML:1\.\d", b"", data), yaml.BaseLoader)
        document = next(filter(None, documents), None)
        if not isinstance(document, dict):
            raise InputError("it is not camera_info YAML, which has image_width, image_height and camera_matrix")
        return _camera({key.lower(): value for key, value in document.items()})
    except OSError as error:
        raise InputError(f"cannot read the camera file {path}: {error.strerror}") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _camera(fields: dict[str, Any]) -> Camera:
    (width,), (height,) = _numbers(fields, "width", 1), _numbers(fields, "height", 1)
    if not (width.is_integer() and height.is_integer()):
        raise InputError(f"the image size, {width:g}x{height:g}, is not in whole pixels")
    fx, skew, cx, zero, fy, cy, *last_row = _numbers(fields, "matrix", 9)
    if fx and (skew or zero or last_row != [0, 0, 1]):
        raise InputError("camera_matrix is not [fx, 0, cx, 0, fy, cy, 0, 0, 1]")
    roi = fields.get("roi")
    if isinstance(roi, dict) and any(roi.get(offset, "0") != "0" for offset in ("x_offset", "y_offset")):
        raise InputError("roi crops the image; save the calibration with the whole sensor in use")
    model = fields.get("distortion_model", "fisheye" if fields.get("fisheye_model") == "1" else "")
    if not isinstance(model, str):
        raise InputError("distortion_model is not a name, such as plumb_bob")
    distortion = _numbers(fields, "distortion")
    if len(distortion) in (1, 2, 3, 6, 7) and any(distortion):
        raise InputError(f"there are {len(distortion)} distortion coefficients, where a model has 4, 5 or 8")
    model = _MODEL_ALIASES.get(model.lower(), model.lower())
    return Camera(int(width), int(height), fx, fy, cx, cy, tuple(distortion), model)


def _numbers(fields: dict[str, Any], field: str, count: int | None = None) -> list[float]:
    name = next((name for name in _FIELD_NAMES[field] if name in fields), None)
    if name is None:
        raise InputError(f"it has no {_FIELD_NAMES[field][0]}; is it ROS camera_info YAML?")
    value = fields[name].get("data") if isinstance(fields[name], dict) else fields[name]
    items = value if isinstance(value, list) else [value]
    if 0 < len(items) <= 3 and all(isinstance(row, list) for row in items):
        items = [item for row in items for item in row]
    try:
        numbers = [float(item) for item in items]
    except (TypeError, ValueError):
        raise InputError(f"{name} holds something that is not a number") from None
    if count not in (None, len(numbers)):
        raise InputError(f"{name} has {len(numbers)} numbers, not {count}")
    return numbers
