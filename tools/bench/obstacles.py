"""The soonest contact ahead and by sector, in simulated rooms and on real footage."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

import midge
from midge.sim.kinds import OBSTACLE_KINDS
from midge.sim.obstacles import FPS, SECTORS, Drive, verdicts
from tools.bench.measure import Table, race
from tools.bench.ttc_peers import Frame, dense_pipeline, harris_pipeline
from tools.photos import SHARED, photo_files

Scene = tuple[list[Frame], NDArray[Any]]
UNSEEN_SEEDS = range(100, 110)
FOOTAGE_FPS, SLOWEST_PER_S = 10, 0.04
VIEWS: dict[str, Callable[[Frame], NDArray[Any]]] = {
    "as it is": lambda frame: frame,
    "mirrored": np.fliplr,
    "cropped": lambda frame: frame[len(frame) // 12 : -len(frame) // 20, len(frame.T) // 6 : -len(frame.T) // 8],
    "320 wide": lambda frame: cv2.resize(frame, (320, 320 * len(frame) // len(frame.T)), interpolation=cv2.INTER_AREA),
}


def read_scene(folder: Path) -> Scene:
    frames = [frame.pixels for frame in midge.read(folder / "frames").frames()]
    return frames, np.genfromtxt(folder / "truth.csv", delimiter=",", names=True)


def midge_pipeline(frames: Sequence[Frame], sectors: int = SECTORS) -> NDArray[np.float64]:
    """Each sector's time to contact in frames, from the second frame on."""
    estimator = midge.TimeToContact(fps=1, sectors=sectors)
    return np.array([(estimator.update(frame).ttc_s, *estimator.sectors_s)[-SECTORS:] for frame in frames][1:])


def room_scores(scene: Scene, pipeline: Callable[[Sequence[Frame]], NDArray[np.float64]]) -> list[float]:
    """Right, late and false alarms, ahead and then in all sectors."""
    frames, truth = scene
    soonest, half = (np.stack([truth[f"{name}_{k}_s"] for k in range(SECTORS)], 1) for name in ("soonest", "half"))
    columns = pipeline(frames) / FPS, soonest, half
    return [*verdicts(*(each[:, SECTORS // 2] for each in columns)), *verdicts(*columns)]


def footage_scores(name: str, view: str) -> list[float]:
    """The median error of 1 / ttc, and the shares that are sure and wrong, too soon, within two sigmas and unknown."""
    frames, truth = read_scene(SHARED / "footage" / name)
    estimator = midge.TimeToContact(fps=FOOTAGE_FPS)
    estimates = [estimator.update(VIEWS[view](frame)) for frame in frames]
    truth = truth[(truth["rate_per_s"] >= SLOWEST_PER_S) & (truth["frame"] > 0)]
    found = [estimates[int(frame)] for frame in truth["frame"]]
    rate, sigma = np.array([(each.divergence_per_s, each.divergence_sigma_per_s) for each in found]).T / 2
    true = truth["rate_per_s"]
    off = abs(rate - true)
    shares = (off > true / 4) & (off > 3 * sigma), rate > 2 * true, off < 2 * sigma, np.isnan(off)
    return [float(np.median(np.nan_to_num(off / true, nan=1))), *(float(share.mean()) for share in shares)]


def rooms_table(title: str, scenes: dict[str, list[Scene]]) -> Table:
    def in_words(scores: NDArray[np.float64]) -> list[str]:
        return [", ".join(f"{share:.3f}" for share in shares) for shares in scores.reshape(-1, 3)]

    scores = np.array(
        [
            [room_scores(scene, midge_pipeline) + room_scores(scene, dense_pipeline) for scene in each]
            for each in scenes.values()
        ]
    )
    kinds = [*zip(scenes, scores, strict=True), ("all", np.concatenate(scores))]
    rows = [[kind, *in_words(each.mean(axis=0)), f"{each[:, 0].min():.2f}"] for kind, each in kinds]
    header = ["Scene", "midge, ahead", "midge, 5 sectors", "OpenCV, ahead", "OpenCV, 5 sectors", "midge's least right"]
    return Table(f"Obstacles in {title}: right, late, false alarms", header, rows)


def speed_table(sequences: list[list[Frame]]) -> Table:
    def on_each(run: Callable[[Sequence[Frame]], object]) -> None:
        for frames in sequences:
            run(frames)

    runs = partial(midge_pipeline, sectors=0), harris_pipeline, midge_pipeline, dense_pipeline
    each_us = 1e6 * np.array(race(*(partial(on_each, run) for run in runs), rounds=3)) / sum(map(len, sequences))
    rows = [
        [name, f"{ours:,.0f}", peer, f"{theirs:,.0f}", f"{theirs / ours:.1f}×"]
        for name, peer, (ours, theirs) in zip(
            ("Ahead", "5 sectors"), ("Harris", "DIS"), each_us.reshape(2, 2), strict=True
        )
    ]
    return Table("Obstacles at 160×120, µs a frame on one thread", ["Job", "midge", "Peer", "OpenCV", "Ratio"], rows)


def tables() -> Iterator[Table]:
    given = {kind: [read_scene(SHARED / "scenes" / f"obstacles_{kind}")] for kind in OBSTACLE_KINDS}
    yield speed_table([frames for ((frames, _),) in given.values()])
    yield rooms_table("the reference scenes", given)
    photos = [next(midge.read(file).frames()).pixels for file in photo_files(held_out=True)]
    drives = {kind: [Drive(kind, seed, photos=photos) for seed in UNSEEN_SEEDS] for kind in OBSTACLE_KINDS}
    unseen = {kind: [(list(drive.frames()), drive.truth()) for drive in each] for kind, each in drives.items()}
    yield rooms_table(f"{len(UNSEEN_SEEDS)} unseen rooms of each kind", unseen)
    rows = [
        [f"{name}, {view}", *(f"{100 * share:.0f} %" for share in footage_scores(name, view))]
        for name in ("kitti_car", "kitti_street", "byu_can")
        for view in VIEWS
    ]
    header = ["Clip", "Median error", "Sure and wrong", "Too soon", "Within 2 sigmas", "Unknown"]
    yield Table("The contact ahead on real footage", header, rows)
