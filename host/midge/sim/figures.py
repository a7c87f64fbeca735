"""The people, animals and drones of the simulated scenes, drawn as thick strokes. Points are complex: x + iy."""

import cmath
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from midge.sim.film import Image

Box = tuple[float, float, float, float]  # left, top, right, bottom
_SUPERSAMPLING = 4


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
