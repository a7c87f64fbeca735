"""Simulated frames for the tests of time to contact."""

import functools

import cv2
import numpy as np

import midge
from midge.sim.zoom import Approach, painted_wall

wall = functools.cache(painted_wall)


@functools.cache
def approach(**settings):
    """Frames, and the truth from frame 1 on."""
    scene = Approach(**settings)
    return np.array(list(scene.frames(wall()))), scene.ttc_frames()


def noisy(images, sigma=2):
    return np.rint(images + np.random.default_rng(1).normal(0, sigma, np.shape(images))).clip(0, 255).astype(np.uint8)


def view(distance, right_px=0.0, down_px=0.0, seed=0):
    """The wall from a share of the first distance, moved in the frame, without noise."""
    to_wall = np.c_[np.eye(2), [-239.5 - 3 * right_px, -179.5 - 3 * down_px]] * 1.2 * distance + [
        [0, 0, 400],
        [0, 0, 300],
    ]
    drawn = cv2.warpAffine(wall(seed), to_wall, (480, 360), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    return cv2.resize(drawn, (160, 120), interpolation=cv2.INTER_AREA)


def warped(homography):
    """The view of the wall through a homography on rays, for a camera that sees 62° across."""
    to_pixels = np.array([[400, 0, 239.5], [0, 400, 179.5], [0, 0, 1]])
    to_wall = np.array([[400, 0, 400], [0, 400, 300], [0, 0, 1]]) @ homography @ np.linalg.inv(to_pixels)
    drawn = cv2.warpPerspective(wall(), to_wall, (480, 360), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    return cv2.resize(drawn, (160, 120), interpolation=cv2.INTER_AREA)


def estimates(frames, times_s=None, **settings):
    """From frame 1 on, at one frame a second unless there are times."""
    estimator = midge.TimeToContact(fps=1, **settings)
    times_us = [None] * len(frames) if times_s is None else np.rint(np.multiply(times_s, 1e6)).astype(np.int64)
    results = [estimator.update(frame, t_us) for frame, t_us in zip(frames, times_us, strict=True)]
    return np.rec.fromrecords(results[1:], names=results[0]._fields)


def save(frames, folder):
    folder.mkdir()
    for index, frame in enumerate(frames):
        cv2.imwrite(str(folder / f"{index}.png"), frame)
    return folder


def table(csv_text):
    return np.genfromtxt(csv_text.splitlines(), delimiter=",", names=True, ndmin=1)
