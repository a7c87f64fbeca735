"""`midge.PoseEstimator`: once a millisecond, each body's pose, or the reason why it has none."""

import logging
import math
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from midge.camera import Camera, read_camera
from midge.codes import Codes, Marker, as_markers
from midge.copying import Copyable
from midge.errors import InputError
from midge.jit import kernel, step
from midge.lens import CX, CY, FX, FY, Floats, distort, magnification, undistort
from midge.markers.pose import pnp, trails
from midge.markers.pose.pnp import UNKNOWNS, Points, Pose, Vector, compose, inverse, normalised, plus, rotate

log = logging.getLogger(__name__)

STEP_US = 1000
LEAST_LEDS = 4
OUTCOMES = ("reported", "ambiguous", "misfit")
REPORTED, AMBIGUOUS, MISFIT = range(len(OUTCOMES))
# A body's LEDs are trails[first:end].
BODY = np.dtype([("first", "i8"), ("end", "i8"), ("usual_misfit", "f8"), ("outcomes", "i8", len(OUTCOMES))])
POSE_VALUES = ("x", "y", "z", "qw", "qx", "qy", "qz", "reprojection_px")
NUMBERED_POSE = np.dtype([("t_us", "i8"), ("body", "i8"), *((name, "f8") for name in POSE_VALUES), ("leds", "i8")])

_BIAS_PX2 = 0.12**2  # what no averaging removes from a centroid
# A misfit is the cost for each degree of freedom: near 1 if noise explains it.
_SUSPECT_MISFIT = 9.0
_CULPRIT_GAIN = 10.0  # how much better the fit must be without an LED, and than without any other
_MOST_CULPRITS = 3
_ALWAYS_TRIED = 8  # of more LEDs than this, only those that fit worst are suspects
_USUAL_STEPS = 1000
_HARMLESS_PX = 0.35  # a small, still LED can be this far off by the pixel grid alone
_SLACK_PX, _SLACK_OF_SIZE = 1.0, 0.03  # the worst reprojection error, for a body measured with a ruler
_SAME_TURN_COS = math.cos(math.radians(3) / 2)
_RIVAL_COST = 20.0  # odds of e^10 to 1
_LOOSEST_TURN_RAD2 = math.radians(2.5) ** 2

_ROW = np.dtype([("t_us", "i8"), ("id", "i8"), ("x", "f8"), ("y", "f8"), ("period_us", "f8")])
_BATCH_POSES = 4096
_LINE_THINNESS = 1e-3


class PoseEstimator(Copyable):
    """Turns the tracker's rows into a pose for each body of `codes` at every whole millisecond.

    A pose takes a point from the body's frame to the camera's. `dtype` is that of the poses.
    """

    def __init__(self, camera: Camera | str | os.PathLike[str], codes: Codes) -> None:
        self.camera = camera if isinstance(camera, Camera) else read_camera(camera)
        by_body = _rigid_bodies(as_markers(codes))
        self.bodies = tuple(by_body)
        self._names = np.array(self.bodies)
        fields = NUMBERED_POSE.descr
        self.dtype = np.dtype([("body", self._names.dtype) if field[0] == "body" else field for field in fields])

        leds = [marker for markers in by_body.values() for marker in markers]
        sizes = np.array([len(markers) for markers in by_body.values()])
        self._bodies = np.zeros(len(by_body), BODY)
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
        self._out = np.zeros(_BATCH_POSES + len(by_body), NUMBERED_POSE)
        self._next_us = trails.NO_TIME

    def process(self, rows: NDArray[Any]) -> NDArray[Any]:
        """`rows` are in order of time. Returns the poses up to the last of them."""
        left = _as_rows(rows)
        batches: list[NDArray[Any]] = []
        while not batches or len(left):
            taken, written, self._next_us = _advance(left, self._next_us, *self._state, self._out)
            batches.append(self._out[:written].astype(self.dtype))
            batches[-1]["body"] = self._names[self._out["body"][:written]]
            left = left[taken:]
        return batches[0] if len(batches) == 1 else np.concatenate(batches)

    def outcomes(self) -> dict[str, dict[str, int]]:
        """For each body, at how many instants with 4 LEDs in view it was "reported", "ambiguous" or a "misfit"."""
        counts = self._bodies["outcomes"].tolist()
        return {name: dict(zip(OUTCOMES, row, strict=True)) for name, row in zip(self.bodies, counts, strict=True)}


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
        advice = f"give {LEAST_LEDS} or more markers of a codes file the same body, and each its position_m"
        raise InputError(f"{next(iter(troubles.values()), 'there is no body')}; for a pose, {advice}")
    for trouble in troubles.values():
        log.warning("%s, so it gets no pose", trouble)
    return {name: leds for name, leds in by_body.items() if name not in troubles}


def _trouble(name: str, leds: list[Marker]) -> str | None:
    places_m = np.unique(np.array([marker.position_m for marker in leds]), axis=0)
    if len(places_m) < LEAST_LEDS:
        return f"body {name!r} has LEDs in only {len(places_m)} of the {LEAST_LEDS} places that a pose needs"
    length, width, _ = np.linalg.svd(places_m - places_m.mean(axis=0), compute_uv=False)
    return f"the LEDs of body {name!r} are on one line" if width < length * _LINE_THINNESS else None


@step
def _gather(body: Any, led_trails: Any, places_m: Floats, lens: Floats, t_us: int, points: Points) -> tuple[int, int]:
    """Fill `points` with the LEDs in view. Returns how many there are, and how many of them are in doubt."""
    count = doubted = 0
    for led in range(body["first"], body["end"]):
        if trails.is_fresh(led_trails[led], t_us):
            point = points[count]
            point["x"], point["y"], point["z"] = places_m[led, 0], places_m[led, 1], places_m[led, 2]
            point["u"], point["v"], variance_px2 = trails.place(led_trails[led], t_us)
            point["ray_x"], point["ray_y"] = undistort(lens, point["u"], point["v"])
            point["weight"] = magnification(lens, point["ray_x"], point["ray_y"]) / (variance_px2 + _BIAS_PX2)
            count += int(point["weight"] > 0)
            doubted += int(t_us < led_trails[led]["doubted_until_us"])
    return count, doubted


@step
def _centre(points: Points) -> Vector:
    """Move the origin to the points' middle, about which turning and shifting are least alike. Returns that."""
    middle = (0.0, 0.0, 0.0)
    for index in range(len(points)):
        middle = plus(middle, pnp.on_body(points[index]), 1 / len(points))
    for index in range(len(points)):
        point = points[index]
        point["x"], point["y"], point["z"] = plus(pnp.on_body(point), middle, -1.0)
    return middle


@step
def _leave_out_culprit(points: Points, pose: Pose, cost: float, work: Floats) -> bool:
    """If one LED alone spoils the fit. Among many, the worst may be one of several."""
    worst = 0.0
    for index in range(len(points)):
        worst = max(worst, pnp.miss(points[index], pose))
    many = len(points) > _ALWAYS_TRIED
    culprit, best, runner_up = 0, cost, cost
    for index in range(len(points)):
        weight = points[index]["weight"]
        if weight and not (many and pnp.miss(points[index], pose) < worst):
            points[index]["weight"] = 0.0
            without = pnp.both_poses(points, work)[1]
            points[index]["weight"] = weight
            runner_up = min(runner_up, max(best, without))
            if without < best:
                culprit, best = index, without
    found = (
        best < cost * (1 - _CULPRIT_GAIN / (_CULPRIT_GAIN + len(points))) if many else best * _CULPRIT_GAIN < runner_up
    )
    if found:
        points[culprit]["weight"] = 0.0
    return found


@step
def _reprojection(points: Points, pose: Pose, lens: Floats) -> tuple[float, float]:
    """The RMS error through the lens, and the RMS distance of the points from their middle, both in pixels."""
    count = errors = sum_u = sum_v = squares = 0.0
    for index in range(len(points)):
        point = points[index]
        if point["weight"]:
            x, y, z = plus(rotate(pose[0], pnp.on_body(point)), pose[1], 1.0)
            x, y = distort(lens, x / z, y / z)
            u, v = point["u"] - lens[CX], point["v"] - lens[CY]
            errors += (lens[FX] * x - u) ** 2 + (lens[FY] * y - v) ** 2
            count, sum_u, sum_v, squares = count + 1, sum_u + u, sum_v + v, squares + u * u + v * v
    return math.sqrt(errors / count), math.sqrt(squares / count - (sum_u * sum_u + sum_v * sum_v) / (count * count))


@step
def _judge(body: Any, points: Points, lens: Floats, work: Floats, out: Any) -> int:
    """Returns the outcome. If that is REPORTED, `out` holds the pose."""
    middle, used = _centre(points), len(points)
    while True:
        pose, cost, rival, rival_cost = pnp.both_poses(points, work)
        misfit = cost / (2 * used - UNKNOWNS)
        suspect = misfit > _SUSPECT_MISFIT and used > max(LEAST_LEDS, len(points) - _MOST_CULPRITS)
        if not (suspect and _leave_out_culprit(points, pose, cost, work)):
            break
        used -= 1
    error_px, size_px = _reprojection(points, pose, lens)
    if not (cost < math.inf and error_px < _SLACK_PX + _SLACK_OF_SIZE * size_px):
        return MISFIT
    # A roughly measured body always fits badly, but one that suddenly does has an LED in the wrong place.
    usual = body["usual_misfit"] or max(misfit, 1.0)
    body["usual_misfit"] = usual + (min(max(misfit, 1.0), usual * _SUSPECT_MISFIT) - usual) / _USUAL_STEPS
    if misfit > usual * _SUSPECT_MISFIT and error_px > _HARMLESS_PX:
        return MISFIT

    doubt = max(misfit, 1.0)
    distinct = abs(compose(pose[0], inverse(rival[0]))[0]) < _SAME_TURN_COS
    if distinct and rival_cost - cost < _RIVAL_COST * doubt:
        return AMBIGUOUS
    if not pnp.rotation_variance(points, pose, work) * doubt < _LOOSEST_TURN_RAD2:
        return AMBIGUOUS
    out["x"], out["y"], out["z"] = plus(pose[1], rotate(pose[0], middle), -1.0)
    out["qw"], out["qx"], out["qy"], out["qz"] = normalised(*pose[0])
    out["reprojection_px"], out["leds"] = error_px, used
    return REPORTED


@kernel
def _advance(
    rows: NDArray[Any],
    next_us: int,
    bodies: NDArray[Any],
    ids: NDArray[np.int64],
    leds_of_ids: NDArray[np.int64],
    led_trails: NDArray[Any],
    places_m: Floats,
    lens: Floats,
    points: Points,
    work: Floats,
    out: NDArray[Any],
) -> tuple[int, int, int]:
    """Take rows until they end or `out` is full. Returns the rows taken, the poses written, and the next instant.

    An instant is closed by the first row that is not before it, so how the rows are cut up changes nothing.
    """
    written = 0
    for index in range(len(rows)):
        row = rows[index]
        while next_us <= row["t_us"]:
            if written + len(bodies) > len(out):
                return index, written, next_us
            in_view = False
            for number in range(len(bodies)):
                count, doubted = _gather(bodies[number], led_trails, places_m, lens, next_us, points)
                if count >= LEAST_LEDS:
                    in_view = True
                    out[written]["t_us"], out[written]["body"] = next_us, number
                    # Four LEDs can fit well with one out of place. When most leap at once, the body was knocked.
                    outcome = MISFIT
                    if count > LEAST_LEDS or not 0 < doubted <= count // 2:
                        outcome = _judge(bodies[number], points[:count], lens, work, out[written])
                    bodies[number]["outcomes"][outcome] += 1
                    written += int(outcome == REPORTED)
            next_us = next_us + STEP_US if in_view else (row["t_us"] // STEP_US + 1) * STEP_US
        low, high = 0, len(ids) - 1
        while low < high:
            half = (low + high) // 2
            low, high = (half + 1, high) if ids[half] < row["id"] else (low, half)
        if ids[low] == row["id"] and math.isfinite(row["x"] + row["y"]):
            trails.extend(led_trails[leds_of_ids[low]], row["t_us"], row["x"], row["y"], row["period_us"])
    return len(rows), written, next_us
