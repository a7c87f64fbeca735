"""The intruder monitor's accuracy on simulated scenes, and its behaviour on real recordings."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import midge
from midge.events import Events
from midge.intruders.packets import TICK_US
from midge.intruders.scoring import score
from midge.sim.intruders import TRUTH_DTYPE, IntruderScene
from midge.sim.kinds import KINDS
from tools.bench.inputs import recording, scene, unseen_photos
from tools.bench.measure import Table

# The paper's Table I, from its own flights: precision, recall and accuracy.
PAPER = {"daylight": "0.99, 0.97, 0.98", "night": "0.97, 0.96, 0.97", "multi": "0.96, 0.96, 0.95"}
PAPER |= {"lighting": "0.97, 0.88, 0.91", "pan": ""}
SEEDS = range(10)  # the first few, whatever they score; as many as a minute allows
GAMMAS = (0.05, 0.1, 0.2, 0.5, 1.0)
DURATION_S = 2.0
FIGURES = "precision, recall, accuracy"
SUMMARY = ("Mean", "Worst scene", "Most id switches")


class Case(NamedTuple):
    events: Events
    size: tuple[int, int]
    truth: NDArray[Any]


def given(kind: str) -> Case:
    source = midge.read(scene(f"intruders_{kind}"))
    truth = np.genfromtxt(source.path.with_name("truth.csv"), TRUTH_DTYPE, delimiter=",", skip_header=1)
    return Case(source.events(), (source.width, source.height), truth)


def simulated(kind: str, seed: int, photos: list[Any], size: tuple[int, int] = (346, 260), **options: Any) -> Case:
    photo = photos[np.random.default_rng([seed, *kind.encode()]).integers(len(photos))]
    made = IntruderScene(kind, seed, size, DURATION_S, photo=photo, **options)
    return Case(made.events(), size, made.truth())


def scores(cases: list[Case], **options: Any) -> NDArray[np.float64]:
    monitors = (midge.IntruderMonitor(*case.size, **options) for case in cases)
    return np.array([score(m.process(case.events), case.truth) for m, case in zip(monitors, cases, strict=True)])


def figures(found: NDArray[np.float64]) -> str:
    return ", ".join(f"{value:.3f}" for value in found[:3])


def summary(found: NDArray[np.float64]) -> list[object]:
    """The mean, the least accurate scene, and the most id switches in one scene."""
    return [figures(found.mean(axis=0)), figures(found[found[:, 2].argmin()]), f"{found[:, 3].max():.0f}"]


def real(name: str, what: str) -> list[object]:
    source, cells = midge.read(recording(name)), []
    events = source.events()
    ticks = events["t"][-1] // TICK_US - events["t"][0] // TICK_US
    for preset in ("default", "paper"):
        rows = midge.IntruderMonitor(source.width, source.height, preset=preset, imu=source.imu()).process(events)
        cells += [f"{len(np.unique(rows['t_us'])) / ticks:.0%}", len(np.unique(rows["id"]))]
    return [what, f"{ticks * TICK_US / 1e6:.2f}", *cells]


def tables() -> Iterator[Table]:
    rows: list[list[object]] = []
    for kind in PAPER:
        found = [scores([given(kind)], preset=preset)[0] for preset in ("default", "paper")]
        rows.append([kind, PAPER[kind], *(f"{figures(one)}, {one[3]:.0f}" for one in found)])
    header = ["Scene", "The paper, on its own flights", "midge", "midge --preset paper"]
    yield Table(f"Intruders in scenes from another simulator: {FIGURES}, id switches", header, rows)

    photos, rows, firsts = unseen_photos(480, 360), [], []
    for kind in KINDS:
        cases = [simulated(kind, seed, photos) for seed in SEEDS]
        firsts += cases[:1] if kind in PAPER else []
        paper = figures(scores(cases, preset="paper").mean(axis=0)) if kind in PAPER else ""
        empty = f"{1 - scores([simulated(kind, SEEDS[0], photos, empty=True)])[0, 2]:.0%}" if kind in PAPER else ""
        rows.append([kind, *summary(scores(cases)), paper, empty])
    header = ["Kind", *SUMMARY, "Mean, --preset paper", "Time with an alarm, in one empty scene"]
    title = f"Intruders in {DURATION_S:g} s scenes from `midge sim intruders`, seeds {SEEDS[0]} to {SEEDS[-1]}"
    yield Table(f"{title}: {FIGURES}", header, rows)

    rows = [
        [preset, *(f"{scores(firsts, gamma=gamma, preset=preset)[:, 2].mean():.2f}" for gamma in GAMMAS)]
        for preset in ("default", "paper")
    ]
    header = ["Preset", *(f"γ = {gamma:g}" for gamma in GAMMAS)]
    yield Table(f"Intruder accuracy by γ: the mean of the first five kinds, seed {SEEDS[0]}, simulated", header, rows)

    rows = []
    for size, kinds in {(128, 128): list(PAPER), (640, 480): ["pan"], (1280, 720): ["multi"]}.items():
        cases = [simulated(kind, SEEDS[0], photos, size) for kind in kinds]
        rows.append(["{}×{}".format(*size), ", ".join(kinds), *summary(scores(cases))])
    yield Table(f"Intruders by sensor size, seed {SEEDS[0]}, simulated: {FIGURES}", ["Sensor", "Kinds", *SUMMARY], rows)

    recordings = {
        "road": "Three cars on a road, still camera",
        "eed": "A ball behind a net, moving camera",
        "IMU": "A camera moves past boxes; nothing else moves",
        "rpg": "A camera slides past things at many depths; nothing else moves",
        "aestream": "Lamps flicker; nothing moves",
    }
    header = ["Recording", "Seconds", "Time with a box", "Ids", "The same, --preset paper", "Ids"]
    yield Table("Intruders in real recordings", header, [real(*entry) for entry in recordings.items()])
