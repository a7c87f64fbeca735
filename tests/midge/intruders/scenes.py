import functools

import numpy as np

import midge
from midge.events import from_columns
from midge.intruders.scoring import score
from midge.sim.intruders import IntruderScene
from midge.sim.sensor import Sensor, film

SIZE = (240, 180)


@functools.cache
def simulated(kind, seed=0, size=SIZE, duration_s=2.5, **options):
    """The scene and its events, which must not be changed."""
    scene = IntruderScene(kind, seed, size, duration_s, **options)
    return scene, scene.events()


def scored(scene, events, **options):
    return score(midge.IntruderMonitor(scene.width, scene.height, **options).process(events), scene.truth())


def filmed(log_light, duration_s=1.0):
    """The events of `log_light(z, t_s)`, where z is x + iy for every pixel."""
    z = np.add.outer(1j * np.arange(SIZE[1]), np.arange(SIZE[0])).astype(np.complex64)
    frames = (log_light(z, t_s).astype(np.float32) for t_s in np.arange(0, duration_s, 0.004))
    sensor = Sensor(*SIZE, threshold=0.25, noise_hz=1, time_constant_us=2000)
    return np.concatenate(list(film(sensor, frames, 4000, np.random.default_rng(0))))


def noise(count, size, duration_us, seed=0):
    random = np.random.default_rng(seed)
    return from_columns(np.sort(random.integers(0, duration_us, count)), *random.integers(0, (*size, 2), (count, 3)).T)


def merged(*parts):
    events = np.concatenate(parts)
    return events[np.argsort(events["t"], kind="stable")]
