"""A simulated 3-D world for an ordinary camera: a floor and upright panels, drawn by casting rays.

The world's axes are a level camera's: x right, y down and z forward, in metres. The floor is y = 0.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from midge.camera import Camera
from midge.jit import inline, kernel
from midge.sim.zoom import SAMPLED_WIDTH_PX

Image = NDArray[np.uint8]
Floats = NDArray[np.float64]
TEXTURE_PX = 512
SKY_LEVEL = 200.0


class Panel(NamedTuple):
    """A wall from one point of the floor plan to another. Its texture repeats, mirrored, every `span_m`."""

    x0: float
    z0: float
    x1: float
    z1: float
    height_m: float
    texture: int
    span_m: float

    def moved(self, x_m: float, z_m: float) -> "Panel":
        return self._replace(x0=self.x0 + x_m, z0=self.z0 + z_m, x1=self.x1 + x_m, z1=self.z1 + z_m)


class Pose(NamedTuple):
    """Angles are in radians: yaw to the right, pitch up, and roll clockwise."""

    x: float
    height_m: float
    z: float
    yaw: float = 0.0
    pitch: float = 0.0
    roll: float = 0.0

    def rotation(self) -> Floats:
        """From the camera's axes to the world's."""
        yaw, pitch, roll = (cv2.Rodrigues(axis)[0] for axis in np.diag([self.pitch, self.yaw, self.roll])[[1, 0, 2]])
        return np.asarray(yaw @ pitch @ roll, np.float64)


@dataclass
class Room:
    """Texture 0 is the floor's."""

    textures: NDArray[np.uint8]
    panels: Sequence[Panel]
    floor_span_m: float = 3.0

    def view(
        self, camera: Camera, pose: Pose, random: np.random.Generator, noise: float = 2.0, gain: float = 1
    ) -> Image:
        samples = math.ceil(SAMPLED_WIDTH_PX / max(camera.width, camera.height))
        fine = camera.resized(samples * camera.width, samples * camera.height)
        drawn = np.empty((fine.height, fine.width), np.float32)
        to_pixels = np.array([[fine.fx, 0, fine.cx], [0, fine.fy, fine.cy], [0, 0, 1]])
        to_rays = pose.rotation() @ np.linalg.inv(to_pixels)
        place = np.array([pose.x, -pose.height_m, pose.z])
        _draw(self.textures, np.reshape(self.panels, (-1, 7)).astype(float), self.floor_span_m, to_rays, place, drawn)
        light = gain * cv2.resize(drawn, (camera.width, camera.height), interpolation=cv2.INTER_AREA)
        return np.asarray(np.rint(light + noise * random.standard_normal(light.shape)).clip(0, 255), np.uint8)

    def depths_m(self, camera: Camera, pose: Pose) -> tuple[Floats, NDArray[np.int64]]:
        """For each column of the image: how far along the camera's heading the nearest panel is, and which it is."""
        across = (np.arange(camera.width) - camera.cx) / camera.fx
        sin, cos = math.sin(pose.yaw), math.cos(pose.yaw)
        x0, z0, x1, z1 = np.reshape(self.panels, (-1, 7)).T[:4, :, None] - np.array([pose.x, pose.z] * 2)[:, None, None]
        ray_x, ray_z = across * cos + sin, cos - across * sin
        with np.errstate(all="ignore"):
            crossing = ray_x * (z1 - z0) - ray_z * (x1 - x0)
            depth, along = (x0 * (z1 - z0) - z0 * (x1 - x0)) / crossing, (x0 * ray_z - z0 * ray_x) / crossing
        depth = np.where((depth > 0) & (along >= 0) & (along <= 1), depth, np.inf)
        return depth.min(axis=0), depth.argmin(axis=0)

    def clearance_m(self, x: float, z: float) -> float:
        """From a point of the floor plan to the nearest panel."""
        ends = np.reshape(self.panels, (-1, 7))[:, :4] - [x, z, x, z]
        start, step = ends[:, :2], ends[:, 2:] - ends[:, :2]
        along = (-(start * step).sum(axis=1) / (step * step).sum(axis=1)).clip(0, 1)
        return float(np.linalg.norm(start + along[:, None] * step, axis=1).min())


def textures_from(photos: Sequence[Image]) -> NDArray[np.uint8]:
    """The middle square of each."""
    squares = []
    for photo in photos:
        top, left = ((side - min(photo.shape)) // 2 for side in photo.shape)
        square = photo[top : top + min(photo.shape), left : left + min(photo.shape)]
        squares.append(cv2.resize(square, (TEXTURE_PX, TEXTURE_PX), interpolation=cv2.INTER_AREA))
    return np.array(squares)


@inline
def _mirrored(spans: float) -> float:
    return (TEXTURE_PX - 1.001) * abs(spans - 2 * math.floor(spans / 2 + 0.5))


@inline
def _level(textures: NDArray[np.uint8], texture: int, across_spans: float, down_spans: float) -> float:
    x, y = _mirrored(across_spans), _mirrored(down_spans)
    left, top = int(x), int(y)
    x, y = x - left, y - top
    upper = (1 - x) * textures[texture, top, left] + x * textures[texture, top, left + 1]
    return float(
        (1 - y) * upper + y * ((1 - x) * textures[texture, top + 1, left] + x * textures[texture, top + 1, left + 1])
    )


@kernel
def _draw(
    textures: NDArray[np.uint8],
    panels: Floats,
    floor_span_m: float,
    to_rays: Floats,
    place: Floats,
    drawn: NDArray[np.float32],
) -> None:
    for row in range(drawn.shape[0]):
        for column in range(drawn.shape[1]):
            x = to_rays[0, 0] * column + to_rays[0, 1] * row + to_rays[0, 2]
            y = to_rays[1, 0] * column + to_rays[1, 1] * row + to_rays[1, 2]
            z = to_rays[2, 0] * column + to_rays[2, 1] * row + to_rays[2, 2]
            nearest, hit, hit_along = -place[1] / y if y > 0 else math.inf, -1, 0.0
            for index in range(len(panels)):
                x0, z0 = panels[index, 0] - place[0], panels[index, 1] - place[2]
                run_x, run_z = panels[index, 2] - panels[index, 0], panels[index, 3] - panels[index, 1]
                per_crossing = 1 / (x * run_z - z * run_x)
                depth, along = (x0 * run_z - z0 * run_x) * per_crossing, (x0 * z - z0 * x) * per_crossing
                if 0 < depth < nearest and 0 <= along <= 1 and place[1] + depth * y >= -panels[index, 4]:
                    nearest, hit, hit_along = depth, index, along * math.sqrt(run_x * run_x + run_z * run_z)
            if hit >= 0:
                span_m, down_m = panels[hit, 6], place[1] + nearest * y + panels[hit, 4]
                drawn[row, column] = _level(textures, int(panels[hit, 5]), hit_along / span_m, down_m / span_m)
            elif y > 0:
                on_floor = (place[0] + nearest * x) / floor_span_m, (place[2] + nearest * z) / floor_span_m
                drawn[row, column] = _level(textures, 0, on_floor[0] + 0.5, on_floor[1] + 0.5)
            else:
                drawn[row, column] = SKY_LEVEL
