"""The programs in examples/ drive simulated robots, which see only what `midge.sim.room` draws."""

import importlib.util
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

import midge_core
from midge.camera import Camera
from midge.sim.obstacles import EXPOSURE_SWING, FOV_DEG, FPS, SECTORS, furnished
from midge.sim.room import Image, Panel, Pose, Room
from tools.bench.inputs import unseen_photos
from tools.bench.measure import Table

EXAMPLES = Path(__file__).parents[2] / "examples"
SEEDS = range(1000, 1050)  # the examples were tuned on seeds under 1000
CAMERA, STEP_S = Camera.from_fov(FOV_DEG, 160, 120), 1 / FPS
MAX_S, STILL_M_PER_S, STILL_S = 30, 0.01, 2
HANG_S, HUNG_SEEDS = 2.5, SEEDS[:15]
EARLY_M, SOFT_M_PER_S = 1.0, 0.1
BODY_RADIUS_M, LEGS_M, GRAVITY_M_PER_S2 = 0.15, 0.12, 9.81
# Each robot draws these at random, and its program is not told.
TOP_M_PER_S, WHEEL_LAG_S, TRACK_M, WOBBLE_DEG = (1.2, 1.5), (0.12, 0.3), (0.22, 0.28), (0.2, 1.0)
ROTOR_LAG_S, HOVER_THROTTLE, START_M, START_SINK_M_PER_S = (0.04, 0.12), (0.475, 0.525), (1.8, 3.3), (0, 1.5)
GUST_M_PER_S2, SWAY_M = 0.03, 0.03


class Run(NamedTuple):
    gap_m: float  # the least between the body and anything else; 0 or less is a collision
    top_m_per_s: float
    last_m_per_s: float
    seconds: float
    is_through: bool = False


def example(name: str) -> Any:
    spec = importlib.util.spec_from_file_location(name, EXAMPLES / f"{name}.py")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    with mock.patch.dict(sys.modules, csi=ModuleType("csi"), machine=SimpleNamespace(PWM=None, Pin=None)):
        spec.loader.exec_module(module)
    return module


class Swing:
    """Sines of unit size, each with its own frequency and phase."""

    def __init__(self, random: np.random.Generator, count: int, least_hz: float, most_hz: float) -> None:
        self._hz, self._phases = random.uniform(least_hz, most_hz, count), random.random(count)

    def at(self, t_s: float) -> Any:
        return np.sin(2 * np.pi * (self._hz * t_s + self._phases))


class Eye:
    """A wobbling camera and the board's estimator. From `hang_s` on, it gives its last frame again."""

    def __init__(self, room: Room, random: np.random.Generator, sectors: int, hang_s: float) -> None:
        self._room, self._random, self._hang_s = room, random, hang_s
        self._wobble_rad, self._swing = math.radians(random.uniform(*WOBBLE_DEG)), Swing(random, 4, 0.5, 2)
        self.contact = midge_core.TimeToContact(CAMERA.width, CAMERA.height, sectors=sectors)

    def look(self, pose: Pose, t_s: float, shaking: float = 1) -> None:
        if t_s < self._hang_s:
            light, *turns = self._swing.at(t_s)
            pose = Pose(*pose[:3], *np.add(pose[3:], np.multiply(turns, shaking * self._wobble_rad)))
            self._frame = self._room.view(CAMERA, pose, self._random, gain=1 + EXPOSURE_SWING * light).tobytes()
        self.contact.update(self._frame, round(t_s * 1e6))


def drive(program: Any, room: Room, random: np.random.Generator, x_m: float, goal_m: float, hang_s: float) -> Run:
    """From rest, until it collides, passes z = `goal_m` or has stood for a while. Commands act a frame late."""
    top_m_per_s, lag_s, track_m = (random.uniform(*limits) for limits in (TOP_M_PER_S, WHEEL_LAG_S, TRACK_M))
    pose = Pose(x_m, random.uniform(0.25, 0.35), 0, 0, *random.normal(0, 0.015, 2))
    eye, state, wheels_m_per_s = Eye(room, random, SECTORS, hang_s), program.START, np.zeros(2)
    gap_m, fastest_m_per_s, speed_m_per_s, moved_s = math.inf, 0.0, 0.0, 0.0
    for t_s in np.arange(0, MAX_S, STEP_S).tolist():
        eye.look(pose, t_s, shaking=min(2 * speed_m_per_s, 1))
        powers = program.wheel_powers(state) if hasattr(program, "wheel_powers") else (state.power,) * 2
        state = program.control(state, eye.contact.sectors_s, STEP_S)
        wheels_m_per_s += (np.multiply(powers, top_m_per_s) - wheels_m_per_s) * -math.expm1(-STEP_S / lag_s)
        speed_m_per_s, yaw = wheels_m_per_s.mean(), pose.yaw - np.diff(wheels_m_per_s)[0] / track_m * STEP_S
        step_m = speed_m_per_s * STEP_S
        pose = pose._replace(x=pose.x + step_m * math.sin(yaw), z=pose.z + step_m * math.cos(yaw), yaw=yaw)
        gap_m = min(gap_m, room.clearance_m(pose.x, pose.z) - BODY_RADIUS_M)
        fastest_m_per_s, moved_s = (
            max(fastest_m_per_s, speed_m_per_s),
            t_s if speed_m_per_s > STILL_M_PER_S else moved_s,
        )
        if gap_m <= 0 or pose.z > goal_m or t_s > moved_s + STILL_S:
            break
    return Run(gap_m, fastest_m_per_s, speed_m_per_s, moved_s, pose.z > goal_m)


def brake(seed: int, photos: Sequence[Image] = (), hang_s: float = math.inf) -> Run:
    """At a box, a pole or a corridor's end. The first two may meet any part of the body."""
    random, kind = np.random.default_rng([seed, 0]), ("box", "pole", "corridor")[seed % 3]
    room = furnished(kind, random.uniform(3, 6), random, photos)
    x_m = 0 if kind == "corridor" else random.uniform(room.panels[0].x0 - 0.1, room.panels[0].x1 + 0.1)
    return drive(example("brake"), room, random, x_m, math.inf, hang_s)


def steer(seed: int, photos: Sequence[Image] = (), hang_s: float = math.inf) -> Run:
    """Past a pole in its way and one to a side, and then through a doorway that is not straight ahead."""
    random = np.random.default_rng([seed, 1])
    door_m = random.uniform(8.5, 9.5)
    room, side = furnished("door", door_m, random, photos), random.choice([-1, 1])
    poles: list[Panel] = []
    for x_m, z_m in (
        (random.uniform(-0.2, 0.2), random.uniform(2.5, 3.5)),
        (side * random.uniform(0.5, 1), random.uniform(4.5, 5.5)),
    ):
        half_m = random.uniform(0.07, 0.14)
        poles.append(Panel(x_m - half_m, z_m, x_m + half_m, z_m, 4, 2 + len(poles), 1))
    shift_m = random.uniform(-0.5, 0.5)
    room.panels = [*poles, *(panel.moved(shift_m, 0) for panel in room.panels)]
    return drive(example("steer"), room, random, 0, door_m + 2 * BODY_RADIUS_M, hang_s)


def land(seed: int, photos: Sequence[Image] = (), hang_s: float = math.inf) -> Run:
    """Until the feet touch, or for 2 s after the camera hangs. Commands act a frame late."""
    random, program = np.random.default_rng([seed, 2]), example("land")
    ground = Room(furnished("box", 0, random, photos).textures, [], floor_span_m=1)
    lag_s, hover, height_m, sink_m_per_s = (
        random.uniform(*limits) for limits in (ROTOR_LAG_S, HOVER_THROTTLE, START_M, START_SINK_M_PER_S)
    )
    eye, air, place_m = Eye(ground, random, 0, hang_s), Swing(random, 3, 0.1, 0.4), random.uniform(-1, 1, 2)
    state, throttle, fastest_m_per_s = program.START, hover, 0.0
    for t_s in np.arange(0, min(MAX_S, hang_s + 2), STEP_S).tolist():
        gust, *sway = air.at(t_s)
        x_m, z_m = place_m + np.multiply(sway, SWAY_M)
        eye.look(Pose(x_m, height_m, z_m, pitch=-math.pi / 2), t_s)
        throttle += (state.throttle - throttle) * -math.expm1(-STEP_S / lag_s)
        state = program.control(state, eye.contact.estimate, STEP_S)
        sink_m_per_s += ((1 - throttle / hover) * GRAVITY_M_PER_S2 + GUST_M_PER_S2 * gust) * STEP_S
        height_m, fastest_m_per_s = height_m - sink_m_per_s * STEP_S, max(fastest_m_per_s, sink_m_per_s)
        if height_m <= LEGS_M:
            break
    return Run(height_m - LEGS_M, fastest_m_per_s, sink_m_per_s, t_s)


def spread(values: Sequence[float], digits: int = 2) -> str:
    return " / ".join(f"{value:.{digits}f}" for value in np.percentile(values, (0, 50, 100)))


def rover_row(name: str, runs: Sequence[Run], done: str) -> list[object]:
    gaps_m, tops_m_per_s = [run.gap_m for run in runs], [run.top_m_per_s for run in runs]
    return [name, len(runs), sum(gap_m <= 0 for gap_m in gaps_m), done, spread(gaps_m), spread(tops_m_per_s)]


def drone_row(name: str, runs: Sequence[Run]) -> list[object]:
    landed = [run for run in runs if run.gap_m <= 0]
    soft, lasts_m_per_s = (
        sum(run.last_m_per_s < SOFT_M_PER_S for run in landed),
        [run.last_m_per_s for run in landed or runs],
    )
    tops_m_per_s, seconds = [run.top_m_per_s for run in runs], [run.seconds for run in runs]
    return [name, len(runs), len(landed), soft, spread(lasts_m_per_s, 3), spread(tops_m_per_s), spread(seconds, 1)]


def tables() -> Iterator[Table]:
    photos = unseen_photos(640, 480)

    def runs(job: Callable[[int, Sequence[Image], float], Run], hang_s: float = math.inf) -> list[Run]:
        return [job(seed, photos if seed % 2 else (), hang_s) for seed in (SEEDS if hang_s > MAX_S else HUNG_SEEDS)]

    braked, steered = runs(brake), runs(steer)
    rows = [
        rover_row("brake.py", braked, f"{sum(0 < run.gap_m < EARLY_M for run in braked)} stop within {EARLY_M:g} m"),
        rover_row("steer.py", steered, f"{sum(run.is_through for run in steered)} pass the doorway"),
    ]
    for job in (brake, steer):
        hung = runs(job, HANG_S)
        done = f"all stand within {max(run.seconds for run in hung) - HANG_S:.1f} s"
        rows.append(rover_row(f"{job.__name__}.py, camera hangs", hung, done))
    header = ["Example", "Runs", "Collisions", "Outcome", "Least gap, m", "Top speed, m/s"]
    yield Table("Simulated rovers: least / median / most", header, rows)
    header = [
        "Example",
        "Runs",
        "Landed",
        f"Under {SOFT_M_PER_S} m/s",
        "Last descent, m/s",
        "Top speed, m/s",
        "Seconds",
    ]
    rows = [drone_row("land.py", runs(land)), drone_row("land.py, camera hangs", runs(land, HANG_S))]
    yield Table("Simulated landings: least / median / most", header, rows)
