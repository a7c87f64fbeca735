"""Generational particle swarm optimisation on islands, as in the ACT-CORNER paper's section II-B."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

Positions = NDArray[np.float64]  # a row for each particle, with every coordinate from -1 to 1
Judge = Callable[[Positions], NDArray[np.float64]]

CONSTRICTION, ATTRACTION = 0.7298, 2.05  # Clerc and Kennedy's
MAX_SPEED = 0.5
NEIGHBOURS = (-2, -1, 0, 1, 2)  # on a ring of particles
MIGRATION_GENERATIONS = 10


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
    """Particles start within ±`spread`. Each island has its own random stream, so the core count changes nothing."""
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
