"""A rigid body of LEDs in flight before a camera, with its true pose: for the pose tests and benchmarks."""

import cv2
import numpy as np

import midge
from midge.codes import Marker, code_book
from midge.sim import sensor

CAMERA = midge.Camera(640, 480, 600, 600, 319.5, 239.5, (-0.2, 0.08, 0.001, -0.001, 0))
# Each is 24 cm across.
SHAPES = {
    "4 LEDs, not planar": [(0.12, 0, 0), (-0.12, 0, 0), (0, 0.12, -0.06), (0, -0.12, -0.06)],
    "6 LEDs, not planar": [
        *[(0.12, 0, 0), (-0.12, 0, 0), (0, 0.12, 0), (0, -0.12, 0)],
        *[(0.03, 0.03, -0.08), (-0.04, -0.03, -0.04)],
    ],
    "4 LEDs, planar": [(0.12, 0, 0), (-0.12, 0, 0), (0, 0.12, 0), (0, -0.12, 0)],
}
ROW = np.dtype([("t_us", "i8"), ("id", "i4"), ("x", "f4"), ("y", "f4"), ("period_us", "f4")])


def markers_of(places_m, body="drone", first_id=0):
    book = code_book()[first_id:]
    return [Marker(code.id, code.pattern_us, body, tuple(place)) for code, place in zip(book, places_m, strict=False)]


class Flight:
    """Sways on all six axes. At pace 1 it reaches about 1.5 m/s, 7 m/s² and 200°/s."""

    def __init__(self, seed, pace=1.0, tilt_deg=30.0, sway_deg=10.0, distance_m=1.5, camera=CAMERA):
        random = np.random.default_rng(seed)
        self.camera, self.seed = camera, seed
        self._rates = pace * random.uniform(3, 6, 6) / 1e6
        self._phases = random.uniform(0, 2 * np.pi, 6)
        heading = random.uniform(0, 2 * np.pi)
        self._middle = np.r_[0, 0, distance_m, np.radians(tilt_deg) * np.array([np.cos(heading), np.sin(heading)]), 0]
        self._reach = np.r_[np.array([0.17, 0.12, 0.1]) * distance_m, np.radians([sway_deg, sway_deg, 40])]

    def pose(self, t_us):
        """Positions and quaternions."""
        state = self._middle + self._reach * np.sin(np.multiply.outer(t_us, self._rates) + self._phases)
        angle = np.linalg.norm(state[:, 3:], axis=1, keepdims=True)
        return state[:, :3], np.c_[np.cos(angle / 2), np.sin(angle / 2) * state[:, 3:] / angle]

    def pixels(self, place_m, t_us):
        position, turn = self.pose(t_us)
        side = np.cross(turn[:, 1:], place_m)
        return self.camera.project(position + place_m + 2 * (turn[:, :1] * side + np.cross(turn[:, 1:], side)))

    def rows(self, markers, duration_us, noise_px=0.2):
        """What a tracker with this much noise would give."""
        random, parts = np.random.default_rng(self.seed), []
        for marker in markers:
            t_us = sensor.edges_of(marker.pattern_us, duration_us, random.random())[::2].astype(np.int64)
            t_us = t_us[(t_us >= 0) & (t_us < duration_us)]
            rows = np.zeros(len(t_us), ROW)
            rows["t_us"], rows["id"], rows["period_us"] = t_us, marker.id, sum(marker.pattern_us)
            rows["x"], rows["y"] = random.normal(self.pixels(marker.position_m, t_us), noise_px).T
            parts.append(rows)
        return np.sort(np.concatenate(parts), order=["t_us", "id"])

    def events(self, markers, duration_us):
        random = np.random.default_rng(self.seed)
        leds = [
            sensor.Led(
                sensor.edges_of(marker.pattern_us, duration_us, random.random(), random.uniform(-1e-3, 1e-3)),
                lambda t_us, place_m=marker.position_m: self.pixels(place_m, t_us).T,
            )
            for marker in markers
        ]
        return sensor.record(sensor.Sensor(self.camera.width, self.camera.height), leds, duration_us, self.seed)

    def errors(self, poses):
        """Of each pose, in millimetres and degrees."""
        position, turn = self.pose(poses["t_us"])
        found = np.column_stack([poses[name] for name in ("x", "y", "z", "qw", "qx", "qy", "qz")])
        cosine = np.abs((found[:, 3:] * turn).sum(axis=1)).clip(max=1)
        return 1000 * np.linalg.norm(found[:, :3] - position, axis=1), np.degrees(2 * np.arccos(cosine))


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))


def opencv_poses(camera, markers, rows, dtype):
    """The usual way: at each millisecond, SQPnP on every LED's latest row."""
    matrix = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]])
    places_m, distortion = np.array([marker.position_m for marker in markers]), np.array(camera.distortion)
    own = [rows[rows["id"] == marker.id] for marker in markers]
    times_us = np.arange(max(mine["t_us"][0] for mine in own) // 1000 + 1, rows["t_us"][-1] // 1000) * 1000
    latest = np.stack([mine[np.searchsorted(mine["t_us"], times_us) - 1] for mine in own], axis=1)
    pixels = np.stack([latest["x"], latest["y"]], axis=-1).astype(float)
    found = [cv2.solvePnP(places_m, seen, matrix, distortion, flags=cv2.SOLVEPNP_SQPNP)[1:] for seen in pixels]
    turn, position = np.array(found)[..., 0].transpose(1, 2, 0)
    angle = np.linalg.norm(turn, axis=0)
    poses = np.zeros(len(times_us), dtype)
    poses["t_us"], poses["qw"] = times_us, np.cos(angle / 2)
    poses["x"], poses["y"], poses["z"] = position
    poses["qx"], poses["qy"], poses["qz"] = np.sin(angle / 2) * turn / angle
    return poses
