"""A row as the message that ArduPilot or PX4 wants. Each function returns None where no message would be right."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from midge.autopilot.connection import mavlink
from midge.autopilot.mount import Rotation, roll_pitch_yaw
from midge.autopilot.obstacles import BIN_DEG, MAX_RANGE_M, MIN_RANGE_M

Vector = NDArray[np.float64]
MAX_TILT_RAD = math.radians(80)  # from straight down; the angles blow up at the horizon
FULL_QUALITY_POINTS = 20
MAX_INT16 = 2**15 - 1
UNKNOWN_CM = 2**16 - 1


def landing_target(autopilot: str, t_us: int, direction: Vector, *, in_metres: bool) -> Any:
    """`direction` is forward, right and down from the vehicle."""
    forward, right, down = direction.tolist()
    length = math.hypot(forward, right, down)
    if not down > length * math.cos(MAX_TILT_RAD):  # also false for NaN
        return None
    tangents = right / down, -forward / down  # as a camera that faces down sees it
    # PX4 uses the angle fields as tangents, and takes a position only in its local frame, which midge does not know.
    angles = tangents if autopilot == "px4" else tuple(map(math.atan, tangents))
    with_position = in_metres and autopilot == "ardupilot"
    position = (forward, right, down) if with_position else (0, 0, 0)
    return mavlink.MAVLink_landing_target_message(
        *(t_us, 0, mavlink.MAV_FRAME_BODY_FRD, *angles, length if in_metres else 0, 0, 0, *position, (1, 0, 0, 0)),
        type=mavlink.LANDING_TARGET_TYPE_LIGHT_BEACON,
        position_valid=int(with_position),
    )


def vision_position(t_us: int, position_m: Vector, attitude: Rotation) -> Any:
    numbers = (*position_m.tolist(), *roll_pitch_yaw(attitude))
    if not all(map(math.isfinite, numbers)):
        return None
    unknown_covariance = [math.nan] + [0] * 20
    return mavlink.MAVLink_vision_position_estimate_message(t_us, *numbers, unknown_covariance)


def optical_flow(autopilot: str, t_us: int, flow_rad: Vector, duration_us: int, points: int) -> Any:
    """`flow_rad` is Δu/fx and Δv/fy over `duration_us`, with the vehicle's rotation left in."""
    quality = min(255 * points // FULL_QUALITY_POINTS, 255)
    x_rad, y_rad = flow_rad.tolist()
    if autopilot == "px4":
        no_gyro = [math.nan] * 3
        return mavlink.MAVLink_optical_flow_rad_message(t_us, 0, duration_us, x_rad, y_rad, *no_gyro, 0, quality, 0, -1)
    rates = x_rad * 1e6 / duration_us, y_rad * 1e6 / duration_us
    # Before 4.7, ArduPilot reads only the whole numbers, and multiplies them by the time between messages.
    wholes = (round(min(max(rate * 1e6 / duration_us, -MAX_INT16), MAX_INT16)) for rate in rates)
    return mavlink.MAVLink_optical_flow_message(t_us, 0, *wholes, 0, 0, quality, -1, *rates)


def obstacle_distance(t_us: int, ranges_m: Vector) -> Any:
    """`ranges_m` has each bin's: inf for clear and NaN for unknown. The message is the same for both autopilots."""
    least_cm, most_cm = round(100 * MIN_RANGE_M), round(100 * MAX_RANGE_M)
    # Both pass over a range under the least, so a nearer obstacle is put just beyond it. One past the most is clear.
    ranges_cm = np.nan_to_num(np.rint(100 * ranges_m).clip(least_cm + 1, most_cm + 1), nan=UNKNOWN_CM)
    return mavlink.MAVLink_obstacle_distance_message(
        *(t_us, mavlink.MAV_DISTANCE_SENSOR_UNKNOWN, ranges_cm.astype(int).tolist(), BIN_DEG, least_cm, most_cm),
        increment_f=BIN_DEG,
        angle_offset=0,
        frame=mavlink.MAV_FRAME_BODY_FRD,
    )
