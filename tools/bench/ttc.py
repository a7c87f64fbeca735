"""The ACT-CORNER paper's Tables I and II for the whole chain, on photos that the shipped weights never saw."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import midge
import midge_core
from midge.corners.quality import harris_corners
from midge.sim.zoom import Approach, errors_frames
from tools.bench.corners import fast_corners
from tools.bench.measure import Table, race
from tools.bench.ttc_peers import Frame, as_detector, ecc_pipeline, harris_pipeline
from tools.photos import photo_files

Pipeline = Callable[[Sequence[Frame]], NDArray[np.float64]]


def midge_pipeline(frames: Sequence[Frame]) -> NDArray[np.float64]:
    estimator = midge.TimeToContact(fps=1)
    return np.array([estimator.update(frame).ttc_s for frame in frames][1:])


def with_detector(find: Callable[[Frame], NDArray[np.int32]], frames: Sequence[Frame]) -> NDArray[np.float64]:
    chain = midge_core.TimeToContact(frames[0].shape[1], frames[0].shape[0])
    chain.flow.find_corners = as_detector(find)
    return np.array([chain.update(frame.ravel().data, index * 10**6).ttc_s for index, frame in enumerate(frames)][1:])


PIPELINES: dict[str, Pipeline] = {
    "midge": midge_pipeline,
    "midge with Harris corners": partial(with_detector, harris_corners),
    "midge with FAST corners": partial(with_detector, fast_corners),
    "OpenCV Harris + LK + RANSAC": harris_pipeline,
    "OpenCV findTransformECC": ecc_pipeline,
}


def frames_of(approach: Approach, file: Path) -> list[Frame]:
    return list(approach.frames(next(midge.read(file).frames()).pixels))


def accuracy_table(*, rough: bool) -> Table:
    errors: defaultdict[str, list[list[NDArray[np.float64]]]] = defaultdict(list)
    for seed, file in enumerate(photo_files(held_out=True)):
        approach = Approach(rough=rough, seed=seed)
        frames = frames_of(approach, file)
        errors[file.parent.name].append(
            [errors_frames(run(frames), approach.ttc_frames()) for run in PIPELINES.values()]
        )
    kinds = {kind: np.array(errors[kind]) for kind in sorted(errors)}
    kinds["all"] = np.concatenate(list(kinds.values()))
    rows = [
        [f"{kind} ({len(each)})", *(f"{error.mean():.2f} (±{error.std():.1f})" for error in each.swapaxes(0, 1))]
        for kind, each in kinds.items()
    ]
    title = f"Time to contact on {'rough' if rough else 'steady'} simulated approaches, in frames: mean error (±SD)"
    return Table(title, ["Unseen photos at 160×120", *PIPELINES], rows)


def speed_table() -> Table:
    def on_each(run: Pipeline, sequences: list[list[Frame]]) -> None:
        for frames in sequences:
            run(frames)

    rows = []
    for size, step in (((160, 120), 15), ((320, 240), 45), ((640, 480), 90)):
        sequences = [frames_of(Approach(size), file) for file in photo_files(held_out=True)[7::step]]
        best_s = race(*(partial(on_each, run, sequences) for run in PIPELINES.values()), rounds=3)
        each_us = [1e6 * seconds / sum(map(len, sequences)) for seconds in best_s]
        rows.append(["{}×{}".format(*size), *(f"{us:,.0f}" for us in each_us), f"{each_us[3] / each_us[0]:.1f}×"])
    header = ["Frame", *PIPELINES, "midge against OpenCV Harris"]
    return Table("Time to contact, µs a frame on one thread", header, rows)


def tables() -> Iterator[Table]:
    yield speed_table()
    yield accuracy_table(rough=False)
    yield accuracy_table(rough=True)
