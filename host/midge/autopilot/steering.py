"""Which rows reach an autopilot. A message goes out only as a row comes in.

A lost target is silence. Flow and obstacles keep coming, and say that they are unknown.
"""

import itertools
import logging
import math
import time
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from midge.autopilot.mount import camera_rotation, from_quaternion
from midge.autopilot.obstacles import MAX_MOUNT_TILT_DEG, Fan, is_level
from midge.camera import Camera
from midge.errors import InputError

if TYPE_CHECKING:
    from midge.sources import Recording

log = logging.getLogger(__name__)
AUTOPILOTS, SENDS = ("ardupilot", "px4"), ("landing", "position", "flow", "obstacles")
MAX_AGE_S = 0.1  # a row older than this describes where things were
MAX_FLOW_STEP_US = 250_000
MAX_RATE_HZ = 1000
SPEED_PATIENCE_S = 3.0  # time for a few requests
_NEVER_US = -(2**62)
DOWN = camera_rotation("down")
# The columns that each kind of message is made from. A beacon has a period: an id that does not blink is not proven.
_BEACON, _POSE = {"t_us", "id", "x", "y", "period_us"}, {"t_us", "body", "x", "y", "z", "qw", "qx", "qy", "qz"}
_FLOW = {"t_s", "flow_x", "flow_y", "points"}
_UNTARGETED = {"flow": _FLOW, "obstacles": {"t_s", "ttc_0_s"}}


class Autopilot:
    """Sends one kind of message about one target. Use it in a `with` block, and give `update` the job's rows.

    `target` is a marker's id (for a landing) or a body's name. `mount` is "down", "forward", "up" or
    "ROLL,PITCH,YAW" in degrees; by default it is forward for obstacles, and down for the rest.
    For a position, the camera is fixed in the world at `camera_at_m`: north, east, down.
    """

    def __init__(
        self,
        url: str,
        source: "Recording",
        *,
        send: str,
        autopilot: str | None = None,
        camera: Camera | None = None,
        target: int | str | None = None,
        mount: str | None = None,
        camera_at_m: tuple[float, float, float] | None = None,
        rate_hz: float = 30,
    ) -> None:
        self._rotation = camera_rotation(("forward" if send == "obstacles" else "down") if mount is None else mount)
        self._source, self._autopilot, self._send = source, autopilot or "", send
        self._camera, self._target, self._camera_at_m = camera, target, camera_at_m
        if reason := self._why_not(rate_hz):
            raise InputError(reason)
        from midge.autopilot.connection import Connection
        from midge.autopilot.motion import Motion

        self.sent, self._key = 0, "body" if isinstance(target, str) else "id"
        self._columns = _UNTARGETED.get(send, _POSE if isinstance(target, str) else _BEACON)
        self._period_us, self._due_us = 1e6 / rate_hz, -math.inf
        self._flow_rad, self._flow_us, self._frame_us = np.zeros(2), 0, _NEVER_US
        self._motion, self._warn_at_s = Motion(), time.monotonic() + SPEED_PATIENCE_S
        self._fan: Fan | None = None
        if camera:
            camera.undistort([0, 0])  # loads its compiled code, which would make the first row late
        self._connection = Connection(url, self._motion if send == "obstacles" else None)

    def _why_not(self, rate_hz: float) -> str | None:
        send, target = self._send, self._target
        by_body = isinstance(target, str)
        refusals = {
            "--mavlink needs --autopilot ardupilot or px4, since their messages differ": self._autopilot
            not in AUTOPILOTS,
            f"--mavlink needs --send {', '.join(SENDS)}": send not in SENDS,
            f"{self._source.path}: a file would steer by the past; add --realtime to replay it on purpose": (
                not self._source.live
            ),
            f"the rate is above 0 and at most {MAX_RATE_HZ} messages a second": not 0 < rate_hz <= MAX_RATE_HZ,
            f"--send {send} needs --target, the one id or body to steer by": send not in _UNTARGETED and target is None,
            f"id {target} is a learned pattern, which could be any lamp; use a registered id": (
                not isinstance(target, str | None) and target < 0
            ),
            "a position comes from a body's pose; give --target the name of a body": send == "position" and not by_body,
            "a position needs the camera's place in the world; add --camera-at NORTH,EAST,DOWN": (
                send == "position" and self._camera_at_m is None
            ),
            f"--send {send} needs --camera FILE or --fov DEG, to turn pixels into angles": not (
                (by_body and send not in _UNTARGETED) or self._camera
            ),
            "an autopilot takes optic flow only from a camera that faces down": (
                send == "flow" and self._rotation[2, 2] < 0.9999
            ),
            f"an autopilot takes obstacles only from a camera within {MAX_MOUNT_TILT_DEG}° of level; check --mount": (
                send == "obstacles" and not is_level(self._rotation, MAX_MOUNT_TILT_DEG)
            ),
        }
        return next((reason for reason, holds in refusals.items() if holds), None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def update(self, rows: NDArray[Any]) -> None:
        """A job's rows, as they come. Those that are not about the target are passed over."""
        self._connection.check()
        if not self._columns.issubset(rows.dtype.names or ()):
            return
        if self._send == "flow":
            for row in rows:
                self._add_flow(row)
        elif self._send == "obstacles":
            if len(rows) and self._is_due(t_us := round(rows["t_s"][-1] * 1e6)):
                self._emit(t_us, self._obstacles_message(rows[-1], self._stamp_us(t_us)))
        elif len(matches := rows[rows[self._key] == self._target]) and self._is_due(t_us := int(matches["t_us"][-1])):
            self._emit(t_us, self._target_message(matches[-1], self._stamp_us(t_us)))

    def _target_message(self, row: np.void, stamp_us: int) -> Any:
        from midge.autopilot import messages

        if not isinstance(self._target, str):
            assert self._camera
            ray = np.append(self._camera.undistort([row["x"], row["y"]]), 1)
            return messages.landing_target(self._autopilot, stamp_us, self._rotation @ ray, in_metres=False)
        offset_m = self._rotation @ [row["x"], row["y"], row["z"]]
        if self._send == "landing":
            return messages.landing_target(self._autopilot, stamp_us, offset_m, in_metres=True)
        attitude = self._rotation @ from_quaternion(row["qw"], row["qx"], row["qy"], row["qz"])
        return messages.vision_position(stamp_us, np.add(offset_m, self._camera_at_m or ()), attitude)

    def _obstacles_message(self, row: np.void, stamp_us: int) -> Any:
        from midge.autopilot import messages

        assert self._camera
        columns = (f"ttc_{sector}_s" for sector in itertools.count())
        times_s = np.array(
            [row[name] for name in itertools.takewhile((row.dtype.names or ()).__contains__, columns)], float
        )
        if self._fan is None or self._fan.sectors != len(times_s):
            self._fan = Fan(self._camera, self._rotation, len(times_s))
        if motion := self._motion.latest():
            self._warn_at_s = time.monotonic() + SPEED_PATIENCE_S
        elif time.monotonic() > self._warn_at_s:
            self._warn_at_s = math.inf
            log.warning(
                "%s: no LOCAL_POSITION_NED and ATTITUDE come, so every range is unknown; "
                "check that the link runs both ways, and that the autopilot has a position",
                self._connection.url,
            )
        return messages.obstacle_distance(stamp_us, self._fan.ranges_m(times_s, motion))

    def _add_flow(self, row: np.void) -> None:
        """Frames between two messages add up. An unknown one breaks the sum, so no message spans a gap."""
        from midge.autopilot import messages

        assert self._camera
        t_us = round(row["t_s"] * 1e6)
        first, step_us, self._frame_us = self._frame_us == _NEVER_US, t_us - self._frame_us, t_us
        rates = np.array([row["flow_x"] / self._camera.fx, row["flow_y"] / self._camera.fy, 0])
        known, timed = np.isfinite(rates).all(), 0 < step_us <= MAX_FLOW_STEP_US
        late = (lag_s := self._source.lag_s(t_us)) > MAX_AGE_S
        if not (known and timed) or late:
            self._flow_rad, self._flow_us = np.zeros(2), 0
            if not (first and known):  # that row only starts the sum
                self._send_no_flow(t_us + late * round(lag_s * 1e6), step_us if timed else round(self._period_us))
            return
        if self._flow_us > MAX_FLOW_STEP_US:
            self._flow_rad, self._flow_us = np.zeros(2), 0
        self._flow_rad += (DOWN.T @ self._rotation @ rates)[:2] * (step_us / 1e6)
        self._flow_us += step_us
        if self._is_due(t_us):
            sums = self._flow_rad, self._flow_us, int(row["points"])
            self._emit(t_us, messages.optical_flow(self._autopilot, self._stamp_us(t_us), *sums))
            self._flow_rad, self._flow_us = np.zeros(2), 0

    def _send_no_flow(self, t_us: int, duration_us: int) -> None:
        """Quality 0. To an autopilot, silence is a sensor that has failed."""
        from midge.autopilot import messages

        if self._has_turn(t_us):
            self._emit(t_us, messages.optical_flow(self._autopilot, self._stamp_us(t_us), np.zeros(2), duration_us, 0))

    def _has_turn(self, t_us: int) -> bool:
        """A little early is on time, or a camera at the same rate would lose every other frame to jitter."""
        return t_us >= self._due_us - self._period_us / 4

    def _is_due(self, t_us: int) -> bool:
        return self._has_turn(t_us) and self._source.lag_s(t_us) <= MAX_AGE_S

    def _stamp_us(self, t_us: int) -> int:
        """When it happened, as time since boot. Autopilots use it to allow for the delay."""
        return round((time.monotonic() - self._source.lag_s(t_us)) * 1e6)

    def _emit(self, t_us: int, message: Any) -> None:
        if message is not None:
            self._connection.send(message)
            self._due_us = max(self._due_us, t_us - self._period_us / 4) + self._period_us
            self.sent += 1
