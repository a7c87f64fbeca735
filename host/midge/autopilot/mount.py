"""How the camera is turned on the vehicle (forward, right, down) or in the world (north, east, down)."""

import math

import numpy as np
from numpy.typing import NDArray

from midge.errors import InputError

Rotation = NDArray[np.float64]
MOUNTS_DEG = {"down": (0, -90, 0), "forward": (0, 0, 0), "up": (0, 90, 0)}
# An upright camera that looks forward: its z is forward, its x right and its y down.
_OPTICAL_TO_FORWARD = np.array([[0.0, 0, 1], [1, 0, 0], [0, 1, 0]])


def three_numbers(text: str, meaning: str) -> tuple[float, float, float]:
    try:
        first, second, third = map(float, text.split(","))
    except ValueError:
        first = second = third = math.nan
    if not math.isfinite(first + second + third):
        raise InputError(f"{text!r} is not {meaning}")
    return first, second, third


def camera_rotation(mount: str) -> Rotation:
    """Takes vectors from the camera's frame. Facing down, the top of the image is forward."""
    degrees = MOUNTS_DEG.get(mount.lower()) or three_numbers(mount, "down, forward, up or ROLL,PITCH,YAW in degrees")
    return np.asarray(from_roll_pitch_yaw(np.radians(degrees)) @ _OPTICAL_TO_FORWARD)


def from_roll_pitch_yaw(angles_rad: NDArray[np.float64]) -> Rotation:
    (cr, cp, cy), (sr, sp, sy) = np.cos(angles_rad), np.sin(angles_rad)
    yaw = np.array([[cy, -sy, 0], [sy, cy, 0], [0, 0, 1]])
    pitch = np.array([[cp, 0, sp], [0, 1, 0], [-sp, 0, cp]])
    roll = np.array([[1, 0, 0], [0, cr, -sr], [0, sr, cr]])
    return np.asarray(yaw @ pitch @ roll)


def from_quaternion(w: float, x: float, y: float, z: float) -> Rotation:
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.asarray(np.eye(3) + 2 * w * cross + 2 * cross @ cross)


def roll_pitch_yaw(rotation: Rotation) -> tuple[float, float, float]:
    """In radians, in aviation's order: yaw, then pitch, then roll."""
    pitch = math.atan2(-rotation[2, 0], math.hypot(rotation[0, 0], rotation[1, 0]))
    return math.atan2(rotation[2, 1], rotation[2, 2]), pitch, math.atan2(rotation[1, 0], rotation[0, 0])
