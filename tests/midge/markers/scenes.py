import math

import numpy as np

import midge
from midge.codes import code_book
from midge.sim.markers import Scene
from midge.sim.sensor import Led, Sensor, edges_of

BOOK = code_book()
SENSOR = Sensor(160, 120, noise_hz=2)
LONGEST_US = 1_000_000


def led(marker, x=80, y=60, vx=0.0, vy=0.0, phase=0.3, clock_error=0.0, since_us=0, **options):
    """On a straight line, in px/s."""
    hidden_us = [(-math.inf, since_us), *options.pop("hidden_us", ())]
    edges_us = edges_of(marker.pattern_us, LONGEST_US, phase, clock_error)
    return Led(edges_us, lambda t: (x + vx * t / 1e6, y + vy * t / 1e6), hidden_us=hidden_us, id=marker.id, **options)


def scene_of(*leds, duration_us=100_000, sensor=SENSOR):
    return Scene(sensor, leds, duration_us)


def rows_of(events, sensor=SENSOR, **options):
    tracker = midge.MarkerTracker(sensor.width, sensor.height, **options)
    return np.concatenate([tracker.process(events), tracker.flush()])


def check(scene, rms_px=0.25, delay_ms=5.0, **options):
    rows = rows_of(scene.events(), scene.sensor, **options)
    accuracy = scene.score(rows)
    assert accuracy.coverage >= 0.97
    assert accuracy.wrong_rows <= 0.002
    assert accuracy.rms_px <= rms_px
    assert accuracy.median_delay_ms <= delay_ms
    return rows


def merged(*streams):
    events = np.concatenate(streams)
    return events[np.argsort(events["t"], kind="stable")]
