"""`midge.PoseEstimator`."""

import logging
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from midge.camera import Camera, read_camera
from midge.codes import Codes, Marker, as_markers
from midge.errors import InputError
from midge.markers.pose import bodies, pnp, trails

log = logging.getLogger(__name__)

_ROW = np.dtype([("t_us", "i8"), ("id", "i8"), ("x", "f8"), ("y", "f8"), ("period_us", "f8")])
_BATCH_POSES = 4096
_LINE_THINNESS = 1e-3


class PoseEstimator:
    """Turns the tracker's rows into a pose for each body of `codes` at every whole millisecond.

    A pose takes a point from the body's frame to the camera's. `dtype` is that of the poses.
    """

    def __init__(self, camera: Camera | str | os.PathLike[str], codes: Codes) -> None:
        self.camera = camera if isinstance(camera, Camera) else read_camera(camera)
        by_body = _rigid_bodies(as_markers(codes))
        self.bodies = tuple(by_body)
        self._names = np.array(self.bodies)
        fields = bodies.NUMBERED_POSE.descr
        self.dtype = np.dtype([("body", self._names.dtype) if field[0] == "body" else field for field in fields])

        leds = [marker for markers in by_body.values() for marker in markers]
        sizes = np.array([len(markers) for markers in by_body.values()])
        self._bodies = np.zeros(len(by_body), bodies.BODY)
        self._bodies["end"] = sizes.cumsum()
        self._bodies["first"] = sizes.cumsum() - sizes
        ids = np.array([marker.id for marker in leds], np.int64)
        self._state = (
            self._bodies,
            np.sort(ids),
            np.argsort(ids),
            trails.new_trails(len(leds)),
            np.array([marker.position_m for marker in leds], np.float64),
            self.camera.lens,
            np.zeros(sizes.max(), pnp.POINT),
            np.zeros(pnp.WORK_SHAPE),
        )
        self._out = np.zeros(_BATCH_POSES + len(by_body), bodies.NUMBERED_POSE)
        self._next_us = trails.NO_TIME

    def process(self, rows: NDArray[Any]) -> NDArray[Any]:
        """`rows` are in order of time. Returns the poses up to the last of them."""
        left = _as_rows(rows)
        batches: list[NDArray[Any]] = []
        while not batches or len(left):
            taken, written, self._next_us = bodies.advance(left, self._next_us, *self._state, self._out)
            batches.append(self._out[:written].astype(self.dtype))
            batches[-1]["body"] = self._names[self._out["body"][:written]]
            left = left[taken:]
        return batches[0] if len(batches) == 1 else np.concatenate(batches)

    def outcomes(self) -> dict[str, dict[str, int]]:
        """For each body, at how many instants with 4 LEDs in view it was "reported", "ambiguous" or a "misfit"."""
        counts = self._bodies["outcomes"].tolist()
        return {
            name: dict(zip(bodies.OUTCOMES, row, strict=True)) for name, row in zip(self.bodies, counts, strict=True)
        }


def _as_rows(rows: NDArray[Any]) -> NDArray[Any]:
    names = list(_ROW.names or ())
    if not isinstance(rows, np.ndarray) or rows.ndim != 1 or not set(names) <= set(rows.dtype.names or ()):
        raise InputError(f"poses are made from the tracker's rows: a structured array with {', '.join(names)}")
    converted = np.empty(len(rows), _ROW)
    for name in names:
        converted[name] = rows[name]
    return converted


def _rigid_bodies(markers: list[Marker]) -> dict[str, list[Marker]]:
    """Those that can have a pose."""
    by_body: dict[str, list[Marker]] = {}
    for marker in markers:
        if marker.body is not None:
            by_body.setdefault(marker.body, []).append(marker)
    troubles = {name: trouble for name, leds in by_body.items() if (trouble := _trouble(name, leds))}
    if len(troubles) == len(by_body):
        advice = f"give {bodies.LEAST_LEDS} or more markers of a codes file the same body, and each its position_m"
        raise InputError(f"{next(iter(troubles.values()), 'there is no body')}; for a pose, {advice}")
    for trouble in troubles.values():
        log.warning("%s, so it gets no pose", trouble)
    return {name: leds for name, leds in by_body.items() if name not in troubles}


def _trouble(name: str, leds: list[Marker]) -> str | None:
    places_m = np.unique(np.array([marker.position_m for marker in leds]), axis=0)
    if len(places_m) < bodies.LEAST_LEDS:
        return f"body {name!r} has LEDs in only {len(places_m)} of the {bodies.LEAST_LEDS} places that a pose needs"
    length, width, _ = np.linalg.svd(places_m - places_m.mean(axis=0), compute_uv=False)
    return f"the LEDs of body {name!r} are on one line" if width < length * _LINE_THINNESS else None
