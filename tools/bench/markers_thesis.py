"""The experiments of Hofstetter's thesis, sections 3.7.4, 4.1 and 4.2, on the simulated sensor."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

import midge
from midge.codes import Marker
from midge.events import Events
from midge.sim.markers import Scene, circle
from midge.sim.sensor import Led, Sensor, edges_of
from tools.bench.measure import Table

SIDE_PX, ORBIT_PX, TRIALS, APPEARS_US = 320, 140, 5, 1000
SPEEDS_PX_S = (250, 500, 750, 1000, 1500, 2000, 3000, 5000, 7500, 10_000, 15_000, 20_000, 30_000)


def rows_of(events: Events, width: int, height: int, codes: list[Marker] | None = None) -> NDArray[Any]:
    tracker = midge.MarkerTracker(width, height, codes)
    return np.concatenate([tracker.process(events), tracker.flush()])


def trials(
    registered: bool, hz: float = 200, duty: float = 0.5, radius_px: float = 3, speed_px_s: float = 0
) -> tuple[float, float, float]:
    """Of one square wave on a drum: the median delay in ms, the RMS error in px, and the share of blinks with a row."""
    pattern_us = (round(duty * 1e6 / hz), round((1 - duty) * 1e6 / hz))
    duration_us, codes = int(30_000 + 20e6 / hz), [Marker(0, pattern_us)] if registered else None
    results = []
    for seed in range(TRIALS):
        edges_us, centre = edges_of(pattern_us, duration_us, (seed + 0.5) / TRIALS), SIDE_PX / 2
        path = circle(centre, centre, ORBIT_PX, speed_px_s, seed)
        led = Led(edges_us, path, radius_px, hidden_us=[(-math.inf, APPEARS_US)], id=registered - 1)
        scene = Scene(Sensor(SIDE_PX, SIDE_PX), [led], duration_us, seed)
        rows = rows_of(scene.events(), SIDE_PX, SIDE_PX, codes)
        accuracy, late_rows = scene.score(rows), np.sum(rows["t_us"] > duration_us / 2)
        share = late_rows * (1 - accuracy.wrong_rows) / (hz * duration_us / 2e6)
        results.append((accuracy.median_delay_ms, accuracy.rms_px, share))
    delay_ms, rms_px, share = np.median(results, axis=0)
    return delay_ms, rms_px, share


def sweep(title: str, name: str, values: tuple[float, ...]) -> list[list[object]]:
    results = {value: [trials(known, **{name: value}) for known in (True, False)] for value in values}
    return [
        [title, f"{value:g}", f"{known[0]:.1f}", f"{learned[0]:.1f}", f"{known[1]:.2f}"]
        for value, (known, learned) in results.items()
    ]


def top_speed_px_s(hz: int) -> int:
    """The last speed at which the LED is still picked up and then has a row for nine blinks in ten."""
    top = 0
    for speed_px_s in SPEEDS_PX_S:
        if trials(True, hz, speed_px_s=speed_px_s)[2] < 0.9:
            break
        top = speed_px_s
    return top


def thesis_tables() -> Iterator[Table]:
    rows = [
        *sweep("Radius, px", "radius_px", (1, 1.5, 3, 6, 12)),
        *sweep("Duty", "duty", (0.1, 0.2, 0.5, 0.8, 0.9)),
        *sweep("Frequency, Hz", "hz", (50, 200, 500, 1000, 2000)),
        *sweep("Speed, px/s", "speed_px_s", (50, 200, 400, 800, 1600)),
    ]
    header = ["Varied", "Value", "Recognised after, ms: registered", "Learned", "RMS position error, px"]
    yield Table("The thesis's experiments, simulated: a still LED of 3 px radius at 200 Hz and half duty", header, rows)
    rows = [[hz, f"{top_speed_px_s(hz):,}"] for hz in (50, 200, 750, 2000)]
    title = f"Top speed at which a simulated LED of 3 px radius is picked up and followed round a {ORBIT_PX} px radius"
    yield Table(title, ["Frequency, Hz", "px/s"], rows)
