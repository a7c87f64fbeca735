"""Intruders in a yard, seen by an event camera on a drone. The seed varies the yard, the sensor and every figure."""

import cmath
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from midge.errors import InputError
from midge.events import EVENT_DTYPE, Events, check_sensor
from midge.imu import IMU_DTYPE, Imu
from midge.sim import yard
from midge.sim.kinds import KINDS
from midge.sim.sensor import Image, Sensor, film
from midge.sim.yard import Figure, Stroke

SIDES = ("left", "top", "right", "bottom")
# An instant without an intruder has one row, whose id and box are NaN.
TRUTH_DTYPE = np.dtype([("t_us", "<i8"), ("id", "<f4"), ("scored", "u1"), *((side, "<f4") for side in SIDES)])
STEP_US, TRUTH_STEP_US, TRUTH_START_US = 2000, 40_000, 200_000
SETTLE_US = 150_000  # an intruder is scored once it has been wholly in view for this long
MIN_SIDE_PX, MAX_DURATION_S = 64, 600
_DAVIS346_DIAGONAL_PX = math.hypot(346, 260)  # lengths and speeds below are for this sensor, and scale with others


class IntruderScene:
    """Iterate it for packets of events. `empty` leaves the intruders out; `photo` replaces the made-up yard.

    Figures and their speeds grow with the sensor, unless `scale` fixes them: 1 is their size on a 346×260 sensor.
    """

    def __init__(
        self,
        kind: str = "daylight",
        seed: int = 0,
        size: tuple[int, int] = (346, 260),
        duration_s: float = 4.0,
        *,
        empty: bool = False,
        photo: NDArray[np.uint8] | None = None,
        scale: float | None = None,
    ) -> None:
        check_sensor(*size)
        if kind not in KINDS:
            raise InputError(f"{kind!r} is not a kind of scene; give one of {', '.join(KINDS)}")
        if min(size) < MIN_SIDE_PX or not 0 < duration_s <= MAX_DURATION_S or seed < 0:
            raise InputError(
                f"a scene has sides of {MIN_SIDE_PX} px or more, lasts up to {MAX_DURATION_S} s, and has a seed from 0"
            )
        self.kind, self.duration_s, (self.width, self.height) = kind, duration_s, size
        self._seed = [seed, list(KINDS).index(kind)]
        self._scale = scale or math.hypot(*size) / _DAVIS346_DIAGONAL_PX
        self._random = random = np.random.default_rng(self._seed)
        self._light = yard.log_light(yard.yard(*size, random) if photo is None else photo, *size)
        night = kind in ("night", "multi", "lighting")
        self._sensor = Sensor(
            *size,
            time_constant_us=random.uniform(2000, 5000) if night else 1000,
            threshold=random.uniform(0.2, 0.32),
            noise_hz=random.uniform(1, 2.5) if night else random.uniform(0.1, 0.5),
            hot_pixels=10,
        )
        self.flight = self._flight()
        self._lights = yard.Lights(*size, random) if kind == "lighting" else None
        self._figures = [] if empty else self._cast()
        pole_px = round(random.uniform(15, 26) * self._scale) if kind == "occlusion" else 0
        self._pole = slice(self.width // 2 - pole_px, self.width // 2 + pole_px)

    def __iter__(self) -> Iterator[Events]:
        frames = (self.frame(t_us / 1e6) for t_us in range(0, round(self.duration_s * 1e6) + 1, STEP_US))
        return film(self._sensor, frames, STEP_US, np.random.default_rng([*self._seed, 1]))

    def events(self) -> Events:
        return np.concatenate([np.empty(0, EVENT_DTYPE), *self])

    def frame(self, t_s: float) -> Image:
        """The logarithm of the light on each pixel."""
        frame = self.flight.view(self._light, self.width, self.height, t_s)
        for figure in self._figures:
            figure.draw(frame, t_s)
        frame[:, self._pole] = 4.0
        if self._lights:
            self._lights.shine(frame, t_s)
        return frame

    def imu(self) -> Imu:
        """What a biased gyro reads at 1 kHz, behind a lens whose focal length is 0.8 widths."""
        samples = np.zeros(round(self.duration_s * 1000), IMU_DTYPE)
        samples["t"] = np.arange(len(samples)) * 1000
        shift_px, turn_rad = self.flight.pose(np.arange(len(samples) + 1) / 1000)
        flow = np.diff(shift_px) * 1000 / (0.8 * self.width)
        samples["gyro_x"], samples["gyro_y"] = flow.imag + 0.05, -flow.real - 0.03
        samples["gyro_z"] = -np.diff(turn_rad) * 1000 + 0.01
        return samples

    def truth(self) -> NDArray[Any]:
        rows: list[tuple[float, ...]] = []
        for t_us in range(TRUTH_START_US, round(self.duration_s * 1e6) + 1, TRUTH_STEP_US):
            here = []
            for number, figure in enumerate(self._figures):
                box = np.clip(figure.box(t_us / 1e6), 0, [self.width - 1, self.height - 1] * 2)
                scored = all(self._in_view(figure, (t_us - ago_us) / 1e6) for ago_us in (0, SETTLE_US // 2, SETTLE_US))
                if box[2] > box[0] and box[3] > box[1]:
                    here.append((t_us, number, scored, *box.round(1)))
            rows += here or [(t_us, math.nan, 1, *[math.nan] * 4)]
        return np.array(rows, TRUTH_DTYPE)

    def _in_view(self, figure: Figure, t_s: float) -> bool:
        left, top, right, bottom = figure.box(t_s)
        hidden = self._pole.start < self._pole.stop and right > self._pole.start and left < self._pole.stop
        return not hidden and min(left, top) >= 0 and right < self.width and bottom < self.height

    def _flight(self) -> yard.Flight:
        random, shaking = self._random, self.kind == "shake"
        sway_hz = random.uniform(0.8, 2.5, 4) if shaking else random.uniform(0.2, 1.2, 4)
        sway_px_per_s = (35 if shaking else random.uniform(2, 6)) * self._scale * np.exp(1j * random.uniform(0, 7, 4))
        pan_px_per_s = 45 * self._scale * cmath.exp(1j * random.uniform(0, math.tau)) * (self.kind == "pan")
        roll_rad = random.normal(0, 0.01, 4) / (math.tau * sway_hz)
        return yard.Flight(
            pan_px_per_s, sway_px_per_s / (math.tau * sway_hz), roll_rad, sway_hz, random.uniform(0, 7, 4)
        )

    def _cast(self) -> list[Figure]:
        random, side = self._random, self._random.choice([-1, 1])
        walker, row = [yard.person, yard.person, yard.animal][random.integers(3)], random.uniform(0.35, 0.7)
        speed_px_per_s = side * random.uniform(50, 125)
        if self.kind == "multi":
            flyer = self._figure(yard.drone, random.uniform(0.1, 0.2), -side * random.uniform(90, 200))
            return [self._figure(walker, max(row, 0.55), speed_px_per_s), flyer]
        if self.kind == "crossing":
            other = self._figure(yard.person, row + random.uniform(-0.08, 0.08), -side * random.uniform(50, 125))
            return [self._figure(walker, row, speed_px_per_s), other]
        if self.kind == "slow":
            runner = self._figure(yard.person, 0.25, -side * random.uniform(180, 260))
            return [self._figure(walker, 0.7, side * random.uniform(16, 28)), runner]
        return [self._figure(walker, row, speed_px_per_s)]

    def _figure(self, shape: Callable[[float], list[Stroke]], row: float, speed_px_per_s: float) -> Figure:
        """It passes the middle column at `row`, a share of the height, a little after half time."""
        random = self._random
        contrasts = random.uniform(0.3, 1.1, 4) * random.permutation([-1, -1, 1, random.choice([-1, 1])])
        return Figure(
            shape,
            size_px=(random.uniform(22, 40) if shape is yard.drone else random.uniform(32, 70)) * self._scale,
            shades=tuple((np.median(self._light) + contrasts).tolist()),
            middle=complex(self.width / 2, row * self.height),
            middle_s=self.duration_s * random.uniform(0.55, 0.6),
            velocity_px_per_s=speed_px_per_s * self._scale * complex(1, random.uniform(-0.1, 0.1)),
            weave_px=random.uniform(0, 0.15) * min(abs(speed_px_per_s), 100) * self._scale,
            weave_hz=random.uniform(0.15, 0.4),
            stride_hz=random.uniform(0.8, 1.2) * math.sqrt(abs(speed_px_per_s) / 40),
        )
