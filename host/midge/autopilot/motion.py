"""The vehicle's velocity and attitude, as its autopilot reports them."""

import math
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from midge.autopilot.connection import SYSTEM_ID, mavlink
from midge.autopilot.mount import Rotation, from_roll_pitch_yaw

# Both autopilots send LOCAL_POSITION_NED only while they have a valid velocity, so silence means unknown.
VELOCITY, ATTITUDE = mavlink.MAVLINK_MSG_ID_LOCAL_POSITION_NED, mavlink.MAVLINK_MSG_ID_ATTITUDE
INTERVAL_US = 50_000
MAX_AGE_S = 0.3  # a few lost messages; a braking vehicle's speed is soon out of date
MIN_HEARD = 10  # between two heartbeats, which is half of those asked for


class Motion:
    """The connection's thread calls `hear` and `requests`. Any thread may call `latest`."""

    def __init__(self) -> None:
        self._systems: frozenset[int] = frozenset()
        self._last: dict[tuple[int, int], tuple[float, Any]] = {}  # by system and kind: when it came, and the message
        self._heard = dict.fromkeys((VELOCITY, ATTITUDE), 0)

    def hear(self, message: Any) -> None:
        kind, system = message.get_msgId(), message.get_srcSystem()
        if message.get_srcComponent() > mavlink.MAV_COMP_ID_AUTOPILOT1:  # a gimbal has an attitude of its own
            return
        if kind in self._heard:
            self._systems |= {system}
            self._last[system, kind] = time.monotonic(), message
            self._heard[kind] += system == self._system()
        elif kind == mavlink.MAVLINK_MSG_ID_HEARTBEAT and message.autopilot != mavlink.MAV_AUTOPILOT_INVALID:
            self._systems |= {system}

    def requests(self) -> list[Any]:
        """For each kind that comes too seldom. An autopilot forgets them when it restarts."""
        scarce = [kind for kind, count in self._heard.items() if count < MIN_HEARD]
        self._heard = dict.fromkeys(self._heard, 0)
        command = self._system(), mavlink.MAV_COMP_ID_AUTOPILOT1, mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, 0
        return [mavlink.MAVLink_command_long_message(*command, kind, INTERVAL_US, 0, 0, 0, 0, 0) for kind in scarce]

    def latest(self) -> tuple[NDArray[np.float64], Rotation] | None:
        """The velocity in m/s north, east and down, and the rotation from the vehicle's axes to those, if fresh."""
        (velocity_s, velocity), (attitude_s, attitude) = (
            self._last.get((self._system(), kind), (-math.inf, None)) for kind in (VELOCITY, ATTITUDE)
        )
        if time.monotonic() - min(velocity_s, attitude_s) > MAX_AGE_S:
            return None
        numbers = np.array([velocity.vx, velocity.vy, velocity.vz, attitude.roll, attitude.pitch, attitude.yaw])
        return (numbers[:3], from_roll_pitch_yaw(numbers[3:])) if np.isfinite(numbers).all() else None

    def _system(self) -> int:
        """The only vehicle on the link. Among several, it is the one whose id midge sends under."""
        systems = self._systems
        return min(systems) if len(systems) == 1 else SYSTEM_ID
