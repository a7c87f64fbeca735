"""What the intruder scenes show: a textured yard, the camera's motion over it, its lights, and figures.

People, animals and drones are drawn as thick strokes. Points are complex: x + iy.
"""

import cmath
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from midge.sim.sensor import Image

_DARK_LEVEL = 12  # of 255; keeps the logarithm of a photo's shadows tame

Box = tuple[float, float, float, float]  # left, top, right, bottom
_SUPERSAMPLING = 4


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


class Stroke(NamedTuple):
    """In units of the figure's size, about its centre."""

    start: complex
    end: complex
    radius: float
    shade: int  # which of the figure's four


def _limb(joint: complex, angle_rad: float, length: float, radius: float, shade: int) -> Stroke:
    return Stroke(joint, joint + length * 1j * cmath.exp(1j * angle_rad), radius, shade)


def person(phase_rad: float) -> list[Stroke]:
    swing_rad = 0.45 * math.sin(phase_rad)
    return [
        _limb(-0.26j, -swing_rad, 0.32, 0.03, 3),
        *(_limb(0.08j, side * swing_rad, 0.39, 0.035, 2) for side in (1, -1)),
        Stroke(-0.24j, 0.02j, 0.09, 1),
        Stroke(-0.42j, -0.42j, 0.075, 0),
        _limb(-0.26j, swing_rad, 0.32, 0.03, 3),
    ]


def animal(phase_rad: float) -> list[Stroke]:
    swing_rad = 0.5 * math.sin(1.5 * phase_rad)
    return [
        *(_limb(hip, side * swing_rad, 0.27, 0.025, 2) for hip in (-0.25, 0.2) for side in (1, -1)),
        Stroke(-0.3 - 0.1j, -0.47 - 0.2j, 0.02, 3),
        Stroke(-0.24 - 0.06j, 0.2 - 0.06j, 0.1, 1),
        Stroke(0.3 - 0.19j, 0.41 - 0.16j, 0.07, 0),
    ]


def drone(phase_rad: float) -> list[Stroke]:
    blade = 0.13 * math.cos(12 * phase_rad)
    return [
        *(Stroke(0j, hub, 0.025, 2) for hub in (-0.35 - 0.1j, 0.35 - 0.1j, -0.3 + 0.12j, 0.3 + 0.12j)),
        *(Stroke(hub - blade, hub + blade, 0.025, 3) for hub in (-0.35 - 0.14j, 0.35 - 0.14j)),
        Stroke(-0.08 + 0j, 0.08 + 0j, 0.09, 1),
    ]


@dataclass(frozen=True)
class Figure:
    """Moves across the image in a line, weaving from side to side."""

    shape: Callable[[float], list[Stroke]]
    size_px: float
    shades: tuple[float, ...]  # log light
    middle: complex  # where it is at `middle_s`, weaving aside
    middle_s: float
    velocity_px_per_s: complex
    weave_px: float
    weave_hz: float
    stride_hz: float

    def _strokes(self, t_s: float) -> list[Stroke]:
        """In pixels."""
        since_s = t_s - self.middle_s
        weave = 1j * self.weave_px * math.sin(math.tau * self.weave_hz * since_s)
        centre = self.middle + self.velocity_px_per_s * since_s + weave
        return [
            Stroke(centre + start * self.size_px, centre + end * self.size_px, radius * self.size_px, shade)
            for start, end, radius, shade in self.shape(math.tau * self.stride_hz * since_s)
        ]

    def box(self, t_s: float) -> Box:
        return _bounds(self._strokes(t_s))

    def draw(self, frame: Image, t_s: float) -> None:
        strokes = self._strokes(t_s)
        box = _bounds(strokes)
        left, top = (max(math.floor(side) - 1, 0) for side in box[:2])
        patch = frame[top : max(math.ceil(box[3]) + 2, 0), left : max(math.ceil(box[2]) + 2, 0)]
        if not patch.size:
            return
        fine = cv2.resize(patch, None, fx=_SUPERSAMPLING, fy=_SUPERSAMPLING, interpolation=cv2.INTER_NEAREST)
        for start, end, radius, shade in strokes:
            ends = [(point - complex(left - 0.5, top - 0.5)) * _SUPERSAMPLING * 16 for point in (start, end)]
            first, second = ((round(point.real), round(point.imag)) for point in ends)
            cv2.line(fine, first, second, [self.shades[shade]], max(round(2 * radius * _SUPERSAMPLING), 1), shift=4)
        patch[:] = cv2.resize(fine, patch.shape[::-1], interpolation=cv2.INTER_AREA)


def _bounds(strokes: list[Stroke]) -> Box:
    ends, radii = np.array([stroke[:2] for stroke in strokes]), np.array([[stroke.radius] for stroke in strokes])
    return (ends.real - radii).min(), (ends.imag - radii).min(), (ends.real + radii).max(), (ends.imag + radii).max()
