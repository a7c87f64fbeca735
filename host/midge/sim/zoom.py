"""The ACT-CORNER paper's image zooms (section IV-C): a simulated camera nears a photo."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from midge.errors import InputError

MAX_FRAMES, MAX_SIDE_PX = 100_000, 4096
SAMPLED_WIDTH_PX = 480  # a smaller frame is drawn at about this width and then averaged, as a sensor's pixels do
# How far each quantity swings on a rough approach, and its period in frames.
SPEED_SWING, SPEED_PERIOD = 0.35, 45
SLIDE_SWING, SLIDE_PERIODS = 0.04, (37, 53)  # of the frame's width
ROLL_SWING_RAD, ROLL_PERIOD = 0.05, 57
EXPOSURE_SWING, EXPOSURE_PERIOD = 0.1, 31


@dataclass(frozen=True)
class Approach:
    """At its mean speed the camera would be `first_ttc` frames from contact in frame 1, and `last_ttc` in the last."""

    size: tuple[int, int] = (160, 120)
    first_ttc: int = 100
    last_ttc: int = 5
    rough: bool = False
    noise: float = 2.0  # grey levels
    seed: int = 0

    def __post_init__(self) -> None:
        if not 1 <= self.last_ttc <= self.first_ttc <= MAX_FRAMES:
            raise InputError(f"the time to contact must fall, from at most {MAX_FRAMES:,} frames to at least 1")
        if not all(0 < side <= MAX_SIDE_PX for side in self.size):
            raise InputError(f"a simulated frame's sides are 1 to {MAX_SIDE_PX} pixels")
        if not (0 <= self.noise <= 255 and self.seed >= 0):
            raise InputError("the noise is 0 to 255 grey levels, and the seed is 0 or more")

    def distances(self) -> NDArray[np.float64]:
        """In each frame, as a share of the first."""
        speeds = 1 + SPEED_SWING * self._swing(SPEED_PERIOD)[1:]
        travelled = np.concatenate([[0], np.cumsum(speeds / speeds.mean())])
        return np.asarray(1 - travelled / (self.first_ttc + 1))

    def ttc_frames(self) -> NDArray[np.float64]:
        """The truth from frame 1 on: the distance over the last frame's step."""
        distances = self.distances()
        return distances[1:] / -np.diff(distances)

    def frames(self, photo: NDArray[np.uint8]) -> Iterator[NDArray[np.uint8]]:
        width, height = self.size
        samples = math.ceil(SAMPLED_WIDTH_PX / max(self.size))
        shrink = 1.5 * max(samples * width / photo.shape[1], samples * height / photo.shape[0])
        if shrink < 1:  # or a large photo would alias
            photo = np.asarray(cv2.resize(photo, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA))
        widest = min(photo.shape[1] / width, photo.shape[0] / height) * (0.87 if self.rough else 1)
        wall, random = photo.astype(np.float32), np.random.default_rng(self.seed)
        slide_x, slide_y = (SLIDE_SWING * width * self._swing(period) for period in SLIDE_PERIODS)
        centres = complex(width - 1, height - 1) / 2 + slide_x + 1j * slide_y
        turns = widest * self.distances() * np.exp(1j * ROLL_SWING_RAD * self._swing(ROLL_PERIOD))
        for centre, turn, gain in zip(centres, turns, 1 + EXPOSURE_SWING * self._swing(EXPOSURE_PERIOD), strict=True):
            step = turn / samples
            origin = complex(wall.shape[1] - 1, wall.shape[0] - 1) / 2 - step * (samples * (centre + 0.5 + 0.5j))
            origin += step * (0.5 + 0.5j)
            to_photo = np.array([[step.real, -step.imag, origin.real], [step.imag, step.real, origin.imag]])
            flags, drawn_size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, (samples * width, samples * height)
            drawn = cv2.warpAffine(wall, to_photo, drawn_size, flags=flags, borderMode=cv2.BORDER_REFLECT)
            light = gain * cv2.resize(drawn, self.size, interpolation=cv2.INTER_AREA)
            light += self.noise * random.standard_normal(light.shape, np.float32)
            yield np.rint(light).clip(0, 255).astype(np.uint8)

    def _swing(self, period_frames: int) -> NDArray[np.float64]:
        """A sine for each frame, whose phase and exact period the seed picks. It is 0 on a steady approach."""
        random = np.random.default_rng([self.seed, period_frames])
        frames = np.arange(self.first_ttc - self.last_ttc + 2)
        cycles = frames / (period_frames * random.uniform(0.85, 1.15)) + random.random()
        return np.asarray(np.sin(2 * np.pi * cycles) * self.rough)


def errors_frames(estimates: NDArray[np.float64], truth: NDArray[np.float64]) -> NDArray[np.float64]:
    """The paper's measure, in which no estimate counts as 0. An estimate counts as at most 500 frames either way."""
    return np.asarray(np.abs(np.nan_to_num(estimates).clip(-500, 500) - truth))


def painted_wall(seed: int = 0) -> NDArray[np.uint8]:
    """A stand-in for a photo: overlapping discs, with more small ones than large, as in natural scenes."""
    random, wall = np.random.default_rng(seed), np.full((600, 800), 128, np.uint8)
    for radius in np.sort(3 / np.sqrt(random.uniform(0.002, 1, 6000)))[::-1]:
        centre = random.integers(0, wall.shape[::-1]).tolist()
        cv2.circle(wall, centre, round(radius), [int(random.integers(30, 220))], cv2.FILLED, cv2.LINE_AA)
    return wall
