"""Scenes of blinking LEDs, their truth, and how well rows match it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from midge.codes import Marker
from midge.errors import InputError
from midge.events import Events, check_sensor
from midge.sim.sensor import Floats, ImagePath, Led, Sensor, edges_of, packets, record

TRUTH_DTYPE = np.dtype([("t_us", "<i8"), ("id", "<i8"), ("x", "<f4"), ("y", "<f4"), ("visible", "u1")])
TRUTH_STEP_US = 1000
MAX_DURATION_US, MAX_RADIUS_PX, MAX_SPEED_PX_S = 60_000_000, 50, 100_000
CLOCK_ERROR = 0.005
NEAR_PX, LINGER_US, WINDOW_US = 5.0, 5000, 10_000
REGISTERED_SETTLE_US, LEARNED_SETTLE_US = 20_000, 60_000


class Accuracy(NamedTuple):
    coverage: float  # the share of 10 ms windows in which a visible LED has a right row
    wrong_rows: float  # the share of rows that are not within 5 px of the visible LED that they name
    rms_px: float
    median_delay_ms: float  # from an LED's coming into view to its first right row


@dataclass(frozen=True)
class Scene:
    """LEDs with negative ids are not registered."""

    sensor: Sensor
    leds: Sequence[Led]
    duration_us: int
    seed: int = 0

    def packets(self) -> Iterator[Events]:
        return packets(self.sensor, self.leds, self.duration_us, self.seed)

    def events(self) -> Events:
        return record(self.sensor, self.leds, self.duration_us, self.seed)

    def truth(self, led: Led) -> NDArray[Any]:
        t_us = np.arange(0.0, self.duration_us + 1, TRUTH_STEP_US)
        rows = np.empty(len(t_us), TRUTH_DTYPE)
        rows["t_us"], rows["id"], (rows["x"], rows["y"]) = t_us, led.id, led.position(t_us).T.round(3)
        rows["visible"] = self._is_visible(led, t_us)
        return rows

    def score(self, rows: NDArray[Any]) -> Accuracy:
        """An LED that is not registered is owed the learned id that is most often on it, and that no other has."""
        errors_px, delays_us, covered = [np.empty(0)], [], [np.empty(0, bool)]
        owed: set[int] = set()
        for led in self.leds:
            mine = rows[rows["id"] == led.id] if led.id >= 0 else rows[rows["id"] < 0]
            t_us = mine["t_us"].astype(float)
            error_px = np.linalg.norm(led.position(t_us) - np.column_stack([mine["x"], mine["y"]]), axis=1)
            right = (error_px <= NEAR_PX) & (self._is_visible(led, t_us) | self._is_visible(led, t_us - LINGER_US))
            if led.id < 0 and right.any():
                usual = -int(np.bincount(-mine["id"][right]).argmax())
                right &= (mine["id"] == usual) & (usual not in owed)
                owed.add(usual)
            errors_px.append(error_px[right])
            times_us = np.r_[t_us[right], np.inf]
            for start_us, end_us in self._spells(led):
                first_us = times_us[np.searchsorted(times_us, start_us)]
                delays_us.append(first_us - start_us if first_us <= end_us else np.inf)
                settled_us = start_us + (LEARNED_SETTLE_US if led.id < 0 else REGISTERED_SETTLE_US)
                covered.append(np.diff(np.searchsorted(times_us, np.arange(settled_us, end_us + 1, WINDOW_US))) > 0)
        error_px, windows = np.concatenate(errors_px), np.concatenate(covered)
        return Accuracy(
            float(windows.mean()) if len(windows) else math.nan,
            1 - len(error_px) / len(rows) if len(rows) else 0.0,
            float(np.sqrt(np.mean(error_px**2))) if len(error_px) else math.inf,
            float(np.median(delays_us)) / 1000,
        )

    def _is_visible(self, led: Led, t_us: Floats) -> NDArray[np.bool_]:
        x, y = led.position(t_us).T
        inside = (x > -0.5) & (x < self.sensor.width - 0.5) & (y > -0.5) & (y < self.sensor.height - 0.5)
        visible: NDArray[np.bool_] = inside & ~led.is_hidden(t_us)
        return visible

    def _spells(self, led: Led) -> NDArray[np.int64]:
        """Rows of the first and last time of each spell in view."""
        changes = np.flatnonzero(np.diff(self.truth(led)["visible"], prepend=0, append=0))
        return (changes.reshape(-1, 2) - np.arange(2)) * TRUTH_STEP_US


def old_sensor(width: int, height: int) -> Sensor:
    """Slow and noisy, like a DVS128 or a DAVIS."""
    return Sensor(width, height, time_constant_us=500, refractory_us=80, jitter_us=30, off_delay_us=100, noise_hz=2)


def circle(x: float, y: float, radius_px: float, speed_px_s: float, angle: float = 0.0) -> ImagePath:
    def path(t_us: Floats) -> tuple[Floats, Floats]:
        turned = angle + t_us * speed_px_s / 1e6 / radius_px
        return x + radius_px * np.cos(turned), y + radius_px * np.sin(turned)

    return path


def orbits(
    markers: Sequence[Marker],
    sensor: Sensor,
    duration_us: int,
    *,
    speed_px_s: float = 300.0,
    radius_px: tuple[float, float] = (2.0, 5.0),
    crossing: bool = False,
    seed: int = 0,
) -> Scene:
    """LEDs on circles, each with its own phase, clock error and size. Each comes late, and is hidden for a while.

    Each circle has a tile of the sensor to itself, unless `crossing`: then it is three times as wide.
    """
    check_sensor(sensor.width, sensor.height)
    if not TRUTH_STEP_US <= duration_us <= MAX_DURATION_US:
        raise InputError(f"a scene lasts from 1 ms to {MAX_DURATION_US // 10**6} s, not {duration_us / 1e6:g} s")
    if not 0 < radius_px[0] <= radius_px[1] <= MAX_RADIUS_PX:
        raise InputError(f"LEDs' radii are from above 0 to {MAX_RADIUS_PX} px, the least first, not {radius_px}")
    if not 0 <= speed_px_s <= MAX_SPEED_PX_S or seed < 0:
        raise InputError(f"the speed is from 0 to {MAX_SPEED_PX_S:,} px/s, and the seed is 0 or more")
    random = np.random.default_rng(seed)
    columns = min(math.ceil(math.sqrt(len(markers) * sensor.width / sensor.height)), len(markers))
    tile = np.array([sensor.width / columns, sensor.height / math.ceil(len(markers) / columns)])
    orbit_px = max(tile.min() / 2 - radius_px[1] - 4, 1) * (3 if crossing else 1)
    leds = []
    for place, marker in enumerate(markers):
        x, y = (np.array(divmod(place, columns))[::-1] + 0.5) * tile
        phase, clock_error = random.random(), random.uniform(-CLOCK_ERROR, CLOCK_ERROR)
        late_us, hidden_us = random.uniform((0, 0.4), (0.1, 0.6)) * duration_us // TRUTH_STEP_US * TRUTH_STEP_US
        edges_us = edges_of(marker.pattern_us, duration_us, phase, clock_error)
        path = circle(x, y, orbit_px, speed_px_s * random.choice([-1, 1]), random.uniform(0, 2 * math.pi))
        hidden = [(-math.inf, late_us), (hidden_us, hidden_us + duration_us // 10_000 * TRUTH_STEP_US)]
        leds.append(Led(edges_us, path, random.uniform(*radius_px), hidden_us=hidden, id=marker.id))
    return Scene(sensor, leds, duration_us, seed)


def unknown_markers(count: int, seed: int = 0) -> list[Marker]:
    """Patterns to be learned: 150 Hz to 2 kHz at a duty of 20 to 80 %. Every third has three pulses a period."""
    random, markers = np.random.default_rng(seed), []
    for place, period_us in enumerate(np.geomspace(6500, 500, count)):
        gaps_us = np.array([period_us]) if place % 3 else np.array([0.2, 0.35, 0.45]) * (2500 + 0.6 * period_us)
        on_us = gaps_us * random.uniform(0.2, 0.8)
        markers.append(
            Marker(-1 - place, tuple(np.column_stack([on_us, gaps_us - on_us]).astype(int).ravel().tolist()))
        )
    return markers
