"""What lies behind the intruders: a textured yard, the camera's motion over it, and its lights."""

import cmath
import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from midge.sim.film import Image

_DARK_LEVEL = 12  # of 255; keeps the logarithm of a photo's shadows tame


def yard(width: int, height: int, random: np.random.Generator) -> NDArray[np.uint8]:
    """A made-up photo: ground that is rough at every scale, with boxes and fences on it."""
    ground, scale = np.zeros((height, width), np.float32), math.hypot(width, height) / 430
    for grain_px in (3, 6, 12, 30, 80):
        rough = random.normal(0, 1, [int(side / grain_px / scale) + 2 for side in ground.shape]).astype(np.float32)
        ground += random.uniform(3, 14) * cv2.resize(rough, (width, height), interpolation=cv2.INTER_CUBIC)
    picture = np.zeros_like(ground) + 110
    for _ in range(random.integers(8, 40)):
        centre, sides = random.uniform(0, (width, height)), random.uniform(8, 90, 2) * scale
        angle_deg, shade, posts = random.normal(0, 15), random.uniform(35, 220), random.choice([1, 1, 1, 6])
        for post in range(posts):
            size = sides if posts == 1 else np.array([3 * scale, sides[1]])
            outline = cv2.boxPoints(((centre[0] + 11 * scale * post, centre[1]), size.tolist(), angle_deg))
            cv2.fillConvexPoly(picture, outline.astype(np.int32), [shade])
    return np.asarray(cv2.GaussianBlur(picture * (1 + ground / 110), (0, 0), 0.7).clip(0, 255), np.uint8)


def log_light(photo: NDArray[np.uint8], width: int, height: int) -> Image:
    """The photo, scaled to cover the sensor."""
    zoom = max(width / photo.shape[1], height / photo.shape[0]) * 1.2
    scaled = cv2.resize(photo, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)
    return np.asarray(np.log(scaled.astype(np.float32) + _DARK_LEVEL), np.float32)


@dataclass(frozen=True)
class Flight:
    """How the yard moves in the image: a steady pan, and the sway and roll of a hovering drone."""

    pan_px_per_s: complex
    sway_px: NDArray[np.complex128]  # one amplitude for each of `sway_hz`
    roll_rad: NDArray[np.float64]
    sway_hz: NDArray[np.float64]
    phases_rad: NDArray[np.float64]

    def pose(self, t_s: Any) -> tuple[Any, Any]:
        """The yard's shift and its turn about the image's centre, at one time or an array of them."""
        waves = np.sin(math.tau * np.multiply.outer(t_s, self.sway_hz) + self.phases_rad)
        return self.pan_px_per_s * t_s + waves @ self.sway_px, waves @ self.roll_rad

    def view(self, light: Image, width: int, height: int, t_s: float) -> Image:
        shift, turn_rad = self.pose(t_s)
        back = cmath.exp(-1j * turn_rad)
        origin = complex(*light.shape[::-1]) / 2 - back * (complex(width, height) / 2 + shift)
        matrix = np.array([[back.real, -back.imag, origin.real], [back.imag, back.real, origin.imag]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return np.asarray(cv2.warpAffine(light, matrix, (width, height), flags=flags, borderMode=cv2.BORDER_REFLECT))


class Lights:
    """A searchlight that sweeps the yard, a floodlight that flashes, and a lamp on the mains."""

    def __init__(self, width: int, height: int, random: np.random.Generator) -> None:
        self._size = np.array([width, height])
        self._beam_px, self._beam_gain = random.uniform(0.06, 0.14) * width, random.uniform(1, 4)
        self._sweep_hz, self._sweep_rad = random.uniform(0.15, 0.45, 2), random.uniform(0, math.tau, 2)
        self._flash_period_s, self._flash_start_s = random.uniform(0.9, 1.6), random.uniform(0.1, 1)
        self._flash_gain = random.uniform(0.4, 1.2)
        self._lamp, self._lamp_hz = random.uniform(0.1, 0.9, 2) * self._size, random.choice([100, 120])

    def shine(self, frame: Image, t_s: float) -> None:
        centre = self._size * (0.5 + 0.4 * np.sin(math.tau * self._sweep_hz * t_s + self._sweep_rad))
        across, down = (
            np.exp(-0.5 * ((np.arange(side) - middle) / self._beam_px) ** 2).astype(np.float32)
            for side, middle in zip(self._size, centre, strict=True)
        )
        since_s = (t_s - self._flash_start_s) % self._flash_period_s
        flash = self._flash_gain * min(max(min(since_s, 0.28 - since_s) / 0.03, 0), 1)
        frame += cv2.log(np.outer(down * np.float32(self._beam_gain), across) + np.float32(1 + flash))
        lamp = 5.5 + 1.2 * math.sin(math.tau * self._lamp_hz * t_s)
        cv2.circle(frame, self._lamp.astype(int).tolist(), int(self._size[0]) // 60, [lamp], cv2.FILLED)
