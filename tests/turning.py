"""A simulated camera with a gyro, which wobbles as it moves before a wall or through a room."""

import cv2
import numpy as np

import midge
from midge.sim.obstacles import furnished
from midge.sim.room import Panel, Pose, Room, textures_from
from tests.approaches import wall

CAMERA, FPS = midge.Camera.from_fov(60, 160, 120), 30
DISTANCE_M = 2.0


def flight(path, seconds, seed=0, wobble_rad=0.03, slant=0.0, kind=None, pan=lambda t_s: 0, camera=CAMERA):
    """Frames, and the true rates since the frame before. `path` gives the metres to the right and forward at a time."""
    random = np.random.default_rng(seed)
    panel = Panel(-20, DISTANCE_M - 20 * slant, 20, DISTANCE_M + 20 * slant, 99, 0, 3)
    room = furnished(kind, 2 * DISTANCE_M, random) if kind else Room(textures_from([wall(seed)]), [panel])
    hz, phases, last = random.uniform(0.5, 2, 3), random.random(3), None
    for t_s in np.arange(round(seconds * FPS)) / FPS:
        (x, z), turns = path(t_s), wobble_rad * np.sin(2 * np.pi * (hz * t_s + phases)) + (pan(t_s), 0, 0)
        pose = Pose(x, 0.3 if kind else 50, z, *turns)
        rates = np.zeros(3) if last is None else cv2.Rodrigues(last.rotation().T @ pose.rotation())[0].ravel() * FPS
        yield room.view(camera, pose, random), rates
        last = pose
