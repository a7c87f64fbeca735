import functools

import numpy as np

import midge
from midge.events import from_columns
from midge.intruders.scoring import score
from midge.sim.intruders import IntruderScene

SIZE = (240, 180)


@functools.cache
def simulated(kind, seed=0, size=SIZE, duration_s=2.5, **options):
    """The scene and its events, which must not be changed."""
    scene = IntruderScene(kind, seed, size, duration_s, **options)
    return scene, scene.events()


def scored(scene, events, **options):
    return score(midge.IntruderMonitor(scene.width, scene.height, **options).process(events), scene.truth())


def noise(count, size, duration_us, seed=0):
    random = np.random.default_rng(seed)
    return from_columns(np.sort(random.integers(0, duration_us, count)), *random.integers(0, (*size, 2), (count, 3)).T)


def merged(*parts):
    events = np.concatenate(parts)
    return events[np.argsort(events["t"], kind="stable")]
