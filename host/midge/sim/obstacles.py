"""Simulated drives towards obstacles, with the true time to contact across the view."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from midge.camera import Camera
from midge.errors import InputError
from midge.sim.kinds import OBSTACLE_KINDS
from midge.sim.room import Image, Panel, Pose, Room, textures_from
from midge.sim.zoom import MAX_SIDE_PX, painted_wall

FPS, FOV_DEG, SECTORS = 30, 60, 5
MIN_SIDE_PX = SECTORS  # so that no sector is empty
LAST_GAP_M = 0.35
NEVER_S = 1e6
NEXT_TO = 0.4  # of a sector's width, on either side
SPEED_SWING, EXPOSURE_SWING, WOBBLE_RAD = 0.3, 0.08, math.radians(1.5)
TRUTH_DTYPE = np.dtype(
    [("frame", "<i8"), *((f"{name}_{sector}_s", "<f8") for sector in range(SECTORS) for name in ("soonest", "half"))]
)


def furnished(kind: str, distance_m: float, random: np.random.Generator, photos: Sequence[Image] = ()) -> Room:
    """A room with one obstacle at z = `distance_m`, whose panels come first. With no `photos`, walls are painted."""
    if kind not in OBSTACLE_KINDS:
        raise InputError(f"{kind!r} is not a kind of scene; give one of {', '.join(OBSTACLE_KINDS)}")
    near, far, side = distance_m, distance_m + random.uniform(6, 11), random.choice([-1, 1])
    if kind == "corridor":
        left, right = -random.uniform(0.35, 0.8), random.uniform(0.35, 0.8)
        panels = [
            Panel(left, near, right, near, 4, 1, 1.5),
            *(Panel(x, -1, x, near, 4, 2 + (x > 0), 2) for x in (left, right)),
        ]
    elif kind == "door":
        middle, half = random.uniform(-0.1, 0.1), random.uniform(0.4, 0.55)
        panels = [Panel(middle - half, near, -9, near, 4, 2, 2.5), Panel(middle + half, near, 9, near, 4, 3, 2.5)]
    elif kind == "pole":
        middle, half = side * random.uniform(0, 0.4), random.uniform(0.07, 0.14)
        panels = [Panel(middle - half, near, middle + half, near, 4, 2, 1)]
    else:
        middle, half = random.uniform(-0.08, 0.08), random.uniform(0.19, 0.3)
        panels = [Panel(middle - half, near, middle + half, near, random.uniform(0.4, 0.65), 2, 0.7)]
    panels += [Panel(-30, far, 30, far, 30, 1, random.uniform(5, 10))] * (kind != "corridor")
    if len(photos):
        chosen = [photos[index] for index in random.choice(len(photos), 4, replace=len(photos) < 4)]
    else:
        painted = (painted_wall(seed)[:side_px, :side_px] for seed, side_px in random.integers(150, 600, (4, 2)))
        chosen = [
            np.asarray(random.uniform(70, 180) + random.uniform(0.15, 0.7) * (wall - 125.0), np.uint8)
            for wall in painted
        ]
    return Room(textures_from(chosen), panels)


class Drive:
    """A camera 0.3 m over the floor nears the obstacle at about 1 m/s, with its speed and exposure swinging."""

    def __init__(
        self,
        kind: str,
        seed: int = 0,
        size: tuple[int, int] = (160, 120),
        noise: float = 2.0,
        photos: Sequence[Image] = (),
    ) -> None:
        if not (all(MIN_SIDE_PX <= side <= MAX_SIDE_PX for side in size) and 0 <= noise <= 255 and seed >= 0):
            raise InputError(
                f"a frame's sides are {MIN_SIDE_PX} to {MAX_SIDE_PX} pixels, the noise 0 to 255, and the seed 0 or more"
            )
        self._random = random = np.random.default_rng([seed, *kind.encode()])
        self.kind, self.camera, self._noise = kind, Camera.from_fov(FOV_DEG, *size), noise
        distance_m = random.uniform(2.8, 3.6)
        self._room = furnished(kind, distance_m, random, photos)
        t_s = np.arange(10 * FPS) / FPS

        def swing(least_hz: float, most_hz: float) -> NDArray[np.float64]:
            return np.sin(2 * np.pi * (random.uniform(least_hz, most_hz) * t_s + random.random()))

        travelled = np.cumsum(1 + SPEED_SWING * swing(0.35, 0.7)) / FPS
        self._travelled_m = travelled[travelled < distance_m - LAST_GAP_M]
        self._gains = 1 + EXPOSURE_SWING * swing(0.5, 1)
        turns = [random.normal(0, 0.015) + WOBBLE_RAD * (kind == "wobble") * swing(0.5, 2) for _ in range(3)]
        height_m = random.uniform(0.25, 0.35)
        self.poses = [
            Pose(0, height_m, z * (kind != "comer"), *turn) for z, *turn in zip(self._travelled_m, *turns, strict=False)
        ]

    def _room_at(self, index: int) -> Room:
        if self.kind != "comer":
            return self._room
        comer, *others = self._room.panels
        return Room(self._room.textures, [comer.moved(0, -self._travelled_m[index]), *others])

    def frames(self) -> Iterator[Image]:
        for index, pose in enumerate(self.poses):
            yield self._room_at(index).view(self.camera, pose, self._random, self._noise, self._gains[index])

    def truth(self) -> NDArray[Any]:
        """From frame 1 on, for each sector: the least time in or next to it, and that which half its width reaches."""
        rows, width = [], self.camera.width / SECTORS
        for index, step_m in enumerate(np.diff(self._travelled_m), 1):
            depths_m, panels = self._room_at(index).depths_m(self.camera, self.poses[index])
            still = (panels > 0) & (self.kind == "comer")
            times_s = np.where(still, NEVER_S, np.minimum(depths_m / step_m / FPS, NEVER_S))
            row: list[float] = [index]
            for left in np.arange(SECTORS) * width:
                around = times_s[max(round(left - NEXT_TO * width), 0) : round(left + (1 + NEXT_TO) * width)]
                row += [around.min().round(3), np.median(times_s[round(left) : round(left + width)]).round(3)]
            rows.append(tuple(row))
        return np.array(rows, TRUTH_DTYPE)


def verdicts(estimates_s: NDArray[Any], soonest_s: NDArray[Any], half_s: NDArray[Any]) -> tuple[float, float, float]:
    """The shares that are right, late and false alarms; docs/time-to-contact.md defines them."""
    near = half_s <= 3
    right = (estimates_s >= 0.8 * soonest_s) & (estimates_s <= 1.25 * half_s)
    late = (estimates_s > 1.5 * half_s) | (estimates_s < 0)
    false = (estimates_s > 0) & (estimates_s < np.minimum(3, soonest_s / 1.5))
    return (
        float(right[near].mean() if near.any() else 1),
        float(late[near].sum() / max(near.sum(), 1)),
        float(false.mean()),
    )
