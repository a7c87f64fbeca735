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
from tools.bench.inputs import recording, scene, unseen_photos
from tools.bench.measure import Table

# The paper's Table I, from its own flights: precision, recall and accuracy.
PAPER = {"daylight": "0.99, 0.97, 0.98", "night": "0.97, 0.96, 0.97", "multi": "0.96, 0.96, 0.95"}
PAPER |= {"lighting": "0.97, 0.88, 0.91", "pan": ""}
SEEDS = (2000, 2001, 2002)  # none of them was used to choose a constant
GAMMAS = (0.05, 0.1, 0.2, 0.5, 1.0)
DURATION_S = 3.0
FIGURES = "precision, recall, accuracy, and the most id switches in a scene"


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


def cell(cases: list[Case], **options: Any) -> str:
    found = scores(cases, **options)
    return ", ".join(f"{value:.3f}" for value in found[:, :3].mean(axis=0)) + f", {found[:, 3].max():.0f}"


def gamma_curve(name: str, cases: list[Case]) -> Iterator[list[object]]:
    for preset in ("default", "paper"):
        yield [name, preset, *(f"{scores(cases, gamma=gamma, preset=preset)[:, 2].mean():.2f}" for gamma in GAMMAS)]


def real(name: str, what: str) -> list[object]:
    source, cells = midge.read(recording(name)), []
    events = source.events()
    ticks = events["t"][-1] // TICK_US - events["t"][0] // TICK_US
    for preset in ("default", "paper"):
        rows = midge.IntruderMonitor(source.width, source.height, preset=preset, imu=source.imu()).process(events)
        cells += [f"{len(np.unique(rows['t_us'])) / ticks:.0%}", len(np.unique(rows["id"]))]
    return [what, f"{ticks * TICK_US / 1e6:.2f}", *cells]


def tables() -> Iterator[Table]:
    others = {kind: given(kind) for kind in PAPER}
    rows: list[list[object]] = [[k, PAPER[k], cell([c]), cell([c], preset="paper")] for k, c in others.items()]
    header = ["Scene", "The paper, on its own flights", "midge", "midge --preset paper"]
    yield Table(f"Intruders in scenes from another simulator: {FIGURES}", header, rows)
    curves = list(gamma_curve("The five from another simulator", list(others.values())))

    photos, rows = unseen_photos(480, 360), []
    for kind in (*PAPER, "crossing", "occlusion", "slow", "shake"):
        cases = [simulated(kind, seed, photos) for seed in SEEDS]
        curves += gamma_curve(kind, cases) if kind in PAPER else []
        empty = scores([simulated(kind, SEEDS[0], photos, empty=True)])[0, 2] if kind in PAPER else None
        rows.append([kind, cell(cases), cell(cases, preset="paper"), "" if empty is None else f"{1 - empty:.0%}"])
    header = ["Kind", "midge", "midge --preset paper", "midge's alarms with the intruders left out"]
    yield Table(f"Intruders in {len(SEEDS)} scenes of each kind from `midge sim intruders`: {FIGURES}", header, rows)
    header = ["Scenes", "Preset", *(f"γ = {gamma:g}" for gamma in GAMMAS)]
    yield Table("Intruder accuracy by γ, on the same simulated scenes", header, curves)

    sizes = {(128, 128): list(PAPER), (640, 480): ["multi", "pan"], (1280, 720): ["multi"]}
    rows = [
        ["{}×{}".format(*size), ", ".join(kinds), cell([simulated(kind, SEEDS[0], photos, size) for kind in kinds])]
        for size, kinds in sizes.items()
    ]
    yield Table(f"Intruders by sensor size, simulated: {FIGURES}", ["Sensor", "Kinds", "midge"], rows)

    recordings = {
        "road": "Three cars on a road, still camera",
        "eed": "A ball behind a net, moving camera",
        "IMU": "A camera moves past boxes; nothing else moves",
        "rpg": "A camera slides past things at many depths; nothing else moves",
        "aestream": "Lamps flicker; nothing moves",
    }
    header = ["Recording", "Seconds", "Time with a box", "Ids", "The same, --preset paper", "Ids"]
    yield Table("Intruders in real recordings", header, [real(*entry) for entry in recordings.items()])
