"""Samples of the inertial sensor that iniVation's cameras carry."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# In the camera's frame (x right, y down, z forward), and right-handed: gyro_y is positive while the camera pans right.
GYRO_FIELDS = ("gyro_x", "gyro_y", "gyro_z")  # rad/s
ACCEL_FIELDS = ("accel_x", "accel_y", "accel_z")  # m/s²
IMU_DTYPE = np.dtype([("t", "<i8"), *((name, "<f4") for name in GYRO_FIELDS + ACCEL_FIELDS)])
_GRAVITY_M_PER_S2 = 9.80665
_STORED_SIGNS = (-1, 1, -1)  # the stored x points left, and z backward

Imu = NDArray[Any]


def from_readings(t_us: NDArray[Any], gyro_deg_per_s: NDArray[Any], accel_g: NDArray[Any]) -> Imu:
    """The readings are N×3, on the axes that the camera stores."""
    samples = np.empty(len(t_us), IMU_DTYPE)
    samples["t"] = t_us
    with np.errstate(all="ignore"):  # a damaged reading becomes infinite
        for axis in range(3):
            samples[GYRO_FIELDS[axis]] = np.radians(gyro_deg_per_s[:, axis])
            samples[ACCEL_FIELDS[axis]] = accel_g[:, axis] * _GRAVITY_M_PER_S2
    return to_camera_axes(samples)


def to_readings(samples: Imu) -> tuple[NDArray[Any], NDArray[Any]]:
    """The reverse of `from_readings`: degrees a second, and g."""
    gyro, accel = (np.column_stack([samples[name] for name in names]) for names in (GYRO_FIELDS, ACCEL_FIELDS))
    return np.degrees(gyro * _STORED_SIGNS), accel * _STORED_SIGNS / _GRAVITY_M_PER_S2


def to_camera_axes(samples: Imu) -> Imu:
    """In place, from the axes that the camera stores."""
    for name, sign in zip(GYRO_FIELDS + ACCEL_FIELDS, 2 * _STORED_SIGNS, strict=True):
        samples[name] *= sign
    return samples
