"""Pose through the whole chain, beside OpenCV's SQPnP on the same tracker rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import midge
from tests.flights import CAMERA, SHAPES, Flight, markers_of, opencv_poses, rms
from tools.bench.measure import Table, race

DURATION_US = 500_000
SEEDS = 4
FLIPPED_DEG = 10
FLIGHTS: dict[str, dict[str, float]] = {
    "1.5 m, up to 1.5 m/s": {},
    "1.5 m, up to 6 m/s": {"pace": 4},
    "1.5 m, facing the camera": {"tilt_deg": 0},
    "4 m": {"distance_m": 4},
}


def compare(shape: str, name: str) -> list[object]:
    markers = markers_of(SHAPES[shape])
    errors: tuple[list[Any], list[Any]] = ([], [])
    for seed in range(SEEDS):
        flight = Flight(seed, **FLIGHTS[name])
        rows = midge.MarkerTracker(CAMERA.width, CAMERA.height, codes=markers).process(
            flight.events(markers, DURATION_US)
        )
        poses = midge.PoseEstimator(CAMERA, markers).process(rows)
        errors[0].append(flight.errors(poses))
        errors[1].append(flight.errors(opencv_poses(CAMERA, markers, rows, poses.dtype)))
    cells: list[object] = [shape, name, f"{np.hstack(errors[0]).shape[1] / (SEEDS * DURATION_US / 1000):.0%}"]
    for millimetres, degrees in map(np.hstack, errors):
        flipped = np.count_nonzero(degrees > FLIPPED_DEG)
        cells.append(f"{rms(millimetres):.1f} mm, {rms(degrees):.2f}°, {flipped}" if len(degrees) else "none")
    return cells


def speed(shape: str) -> list[object]:
    markers, instants = markers_of(SHAPES[shape]), 3000
    rows = Flight(0).rows(markers, instants * 1000)
    packets = np.array_split(rows, instants // 10)
    dtype = midge.PoseEstimator(CAMERA, markers).dtype

    def ours() -> None:
        estimator = midge.PoseEstimator(CAMERA, markers)
        for packet in packets:
            estimator.process(packet)

    ours_s, theirs_s = race(ours, lambda: opencv_poses(CAMERA, markers, rows, dtype), rounds=5)
    return [shape, *(f"{seconds / instants * 1e6:.1f}" for seconds in (ours_s, theirs_s)), f"{theirs_s / ours_s:.1f}×"]


def tables() -> Iterator[Table]:
    yield Table(
        "Pose of a 24 cm body, simulated at a focal length of 600 px: RMS errors, and poses over 10° off",
        ["Body", "Flight", "Milliseconds with a pose", "midge", "OpenCV SQPnP on each LED's latest row"],
        [compare(shape, name) for shape in SHAPES for name in FLIGHTS],
    )
    yield Table(
        "Microseconds for each pose, from rows in 10 ms packets",
        ["Body", "midge", "OpenCV SQPnP", "Ratio"],
        [speed(shape) for shape in SHAPES],
    )
