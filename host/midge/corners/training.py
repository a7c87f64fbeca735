"""Evolve ACT-CORNER's weights on photos. What is judged is the quantised kernel itself, not a float model of it."""

import ctypes
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numba.extending import get_cython_function_address
from numpy.typing import NDArray

from midge.corners.finder import WORK_SHAPE, CornerFinder
from midge.corners.quality import fitness, harris_map, quality
from midge.corners.weights_file import DRIFT_LIMIT, Weights, write_weights
from midge.errors import InputError
from midge.jit import kernel
from midge.sources import read
from midge.sources.formats.pictures import image_files
from midge.staging import Target
from midge_core._kernels import CORNER_COUNT, WEIGHT_BITS
from midge_core.corners import INPUTS, WEIGHT_COUNT, fold, packed_size

WIDTH, HEIGHT = 160, 120
VIEW_COUNT = 2048  # however many photos there are, so time and memory are fixed
VIEWS_PER_GENERATION = 128
MAX_ZOOM = 2.5
# What a coordinate of 1 stands for, and how far from 0 the particles start.
SCALES = np.array(([32] * INPUTS + [DRIFT_LIMIT << WEIGHT_BITS]) * 2 + [DRIFT_LIMIT + 0.49] * 2)
SPREAD = np.array(([0.06] * INPUTS + [1]) * 2 + [1] * 2)

PathLike = str | os.PathLike[str]
_act_corner = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p)(
    get_cython_function_address("midge_core._kernels", "run_act_corner")
)

Positions = NDArray[np.float64]  # a row for each particle, with every coordinate from -1 to 1
Judge = Callable[[Positions], NDArray[np.float64]]

CONSTRICTION, ATTRACTION = 0.7298, 2.05  # Clerc and Kennedy's
MAX_SPEED = 0.5
NEIGHBOURS = (-2, -1, 0, 1, 2)  # on a ring of particles
MIGRATION_GENERATIONS = 10


@dataclass(frozen=True)
class Training:
    weights: Weights
    photos: int
    quality: float  # of the new weights on the training photos: 0 is random places, 1 the best Harris corners
    shipped_quality: float  # of midge's own weights, on the same photos


def train(
    photos: PathLike | Sequence[PathLike],
    out: PathLike | None = None,
    *,
    seed: int = 0,
    generations: int = 200,
    islands: int = 6,
    particles: int = 64,
    progress: Callable[[Iterable[Any], str], Iterable[Any]] = lambda items, unit: items,
) -> Training:
    """`photos` is a folder, with the folders inside it, or a list of image files. One seed gives one result."""
    if not (seed >= 0 and generations >= 1 and 1 <= islands <= 256 and 1 <= particles <= 4096):
        raise InputError("training needs a seed of 0 or more, a generation, 1 to 256 islands and 1 to 4096 particles")
    if out is not None:
        with Target(out, _photo_files(photos)) as target:  # first, so that a bad path costs no training run
            training = train(
                photos, seed=seed, generations=generations, islands=islands, particles=particles, progress=progress
            )
            with target.written() as path:
                write_weights(path, training.weights)
        return training
    random = np.random.default_rng(seed)
    files = _photo_files(photos)
    files = [files[index] for index in random.permutation(len(files))[:VIEW_COUNT]]
    views_each = VIEW_COUNT // len(files)
    views = np.array([view for file in progress(files, "photos") for view in _views(file, views_each, random)])
    harris = np.array([harris_map(view) for view in views])
    if not harris.any():
        raise InputError("the photos have no corners at all; train on pictures of what the robot will see")
    folding = np.array([fold(unit) for unit in np.eye(WEIGHT_COUNT, dtype=int).tolist()])  # folding is linear

    def judge_on(chosen: NDArray[np.int64]) -> Judge:
        def judge(positions: Positions) -> NDArray[np.float64]:
            tables = (_quantised(positions) @ folding).astype(np.int32)
            return _total_fitness(_act_corner, packed_size(WIDTH, HEIGHT), tables, views, harris, chosen)

        return judge

    best = optimise(
        SPREAD,
        lambda island_random: judge_on(island_random.integers(0, len(views), VIEWS_PER_GENERATION)),
        judge_on(np.arange(len(views))),
        progress(range(generations), "generations"),
        islands=islands,
        particles=particles,
        seed=seed,
    )
    weights = tuple(_quantised(best).tolist())
    new, shipped = (quality(views[::views_each], CornerFinder(each).process) for each in (weights, None))
    return Training(weights, len(files), new, shipped)


def _photo_files(photos: PathLike | Sequence[PathLike]) -> list[Path]:
    if not isinstance(photos, str | os.PathLike):
        files = [Path(photo) for photo in photos]
    elif Path(photos).is_dir():
        files = image_files(Path(photos), nested=True)
    else:
        raise InputError(f"{photos}: is not a folder; give the folder that holds the photos")
    if not files:
        raise InputError(f"{photos}: has no images; give the folder that holds the photos")
    return files


def _views(file: Path, count: int, random: np.random.Generator) -> Iterator[NDArray[np.uint8]]:
    """The whole photo, then random crops of it, some mirrored."""
    photo = next(read(file).frames()).pixels
    for index in range(count):
        height, width = np.ceil(np.divide(photo.shape, random.uniform(1, MAX_ZOOM) if index else 1)).astype(int)
        top, left = random.integers(0, np.subtract(photo.shape, (height, width)) + 1)
        view = cv2.resize(photo[top : top + height, left : left + width], (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
        yield np.asarray(view[:, ::-1] if index % 2 else view, np.uint8)


def _quantised(positions: Positions) -> NDArray[np.int64]:
    return np.asarray(np.rint(positions * SCALES), np.int64)


@kernel
def _total_fitness(
    act_corner: Any,
    size: int,
    tables: NDArray[np.int32],
    views: NDArray[np.uint8],
    harris: NDArray[np.float32],
    chosen: NDArray[np.int64],
) -> NDArray[np.float64]:
    totals = np.zeros(len(tables))
    work, counted = np.empty(WORK_SHAPE, np.int32), np.zeros((HEIGHT, WIDTH), np.bool_)
    for view in chosen:  # outermost, so that a view stays in the cache for all particles
        for particle in range(len(tables)):
            act_corner(views[view].ctypes.data, size, tables[particle].ctypes.data, work.ctypes.data)
            totals[particle] += fitness(harris[view], work[:CORNER_COUNT], counted)
    return totals


class Island:
    def __init__(self, spread: NDArray[np.float64], particles: int, random: np.random.Generator) -> None:
        self.random = random
        self.positions = random.uniform(-spread, spread, (particles, len(spread)))
        self.velocities = random.uniform(-spread, spread, self.positions.shape) * MAX_SPEED
        self.bests = self.positions.copy()
        self.best_fitness = np.zeros(particles)

    def evolve(self, judge: Judge) -> None:
        """Each generation has other images, so the remembered bests are judged again beside the new positions."""
        fitness, remembered = np.split(judge(np.concatenate([self.positions, self.bests])), 2)
        self.bests[fitness > remembered] = self.positions[fitness > remembered]
        self.best_fitness = np.maximum(fitness, remembered)
        particles = np.arange(len(fitness))
        ring = (particles[:, None] + NEIGHBOURS) % len(fitness)
        leaders = self.bests[ring[particles, self.best_fitness[ring].argmax(axis=1)]]
        own, social = self.random.uniform(0, ATTRACTION, (2, *self.positions.shape))
        pull = own * (self.bests - self.positions) + social * (leaders - self.positions)
        self.velocities = np.clip(CONSTRICTION * (self.velocities + pull), -MAX_SPEED, MAX_SPEED)
        self.positions = np.clip(self.positions + self.velocities, -1, 1)


def optimise(
    spread: NDArray[np.float64],
    draw_judge: Callable[[np.random.Generator], Judge],
    final_judge: Judge,
    generations: Iterable[int],
    *,
    islands: int,
    particles: int,
    seed: int,
) -> NDArray[np.float64]:
    """Generational particle swarm optimisation on islands, as in the ACT-CORNER paper's section II-B.

    Particles start within ±`spread`. Each island has its own random stream, so the core count changes nothing.
    """
    world = [Island(spread, particles, random) for random in np.random.default_rng(seed).spawn(islands)]
    cores = os.cpu_count() or 1
    with ThreadPoolExecutor(cores) as workers, ThreadPoolExecutor(islands) as keepers:

        def in_parallel(judge: Judge) -> Judge:
            """Split by particle too, since there may be more cores than islands."""
            return lambda positions: np.concatenate(list(workers.map(judge, np.array_split(positions, cores))))

        for generation in generations:
            list(keepers.map(lambda island: island.evolve(in_parallel(draw_judge(island.random))), world))
            if (generation + 1) % MIGRATION_GENERATIONS == 0:
                _migrate(world)
        finalists = np.concatenate([island.bests for island in world])
        return np.asarray(finalists[in_parallel(final_judge)(finalists).argmax()])


def _migrate(world: list[Island]) -> None:
    """Each island's champion replaces the next island's weakest."""
    champions = [island.bests[island.best_fitness.argmax()].copy() for island in world]
    for island, champion in zip(world[1:] + world[:1], champions, strict=True):
        island.bests[island.best_fitness.argmin()] = champion
