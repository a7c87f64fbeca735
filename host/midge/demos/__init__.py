"""`midge demo`. A job's demo is one module here, with `run(board, new_film)`, and one line in JOBS."""

import importlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from midge.board.link import connect
from midge.staging import PathLike
from midge.viewer.film import Film, report_file
from midge.viewer.history import PatternOf, Scene, no_pattern

JOBS = ("markers", "intruders", "ttc", "corners")

NewFilm = Callable[..., Film]  # takes a title, and for events the sensor's size and the markers' patterns


class Score(NamedTuple):
    job: str
    scene: str
    figures: dict[str, str]
    checked: int = 0  # events or frames on which the board agreed with the host in every bit


def scores(board: str, report: PathLike | None) -> Iterator[Score]:
    films: list[Film] = []

    def new_film(title: str, width: int = 0, height: int = 0, pattern_us: PatternOf = no_pattern) -> Film:
        status = {"Board": f"{connected.info.name}, {connected.info.build}", "Scene": "simulated"}
        films.append(Film(Scene(title, width, height, pattern_us, lambda: status), recorded=report is not None))
        return films[-1]

    with report_file(report, films), connect(board) as connected:
        for job in JOBS:
            before = connected.compared
            score: Score = importlib.import_module(f"midge.demos.{job}").run(connected, new_film)
            yield score._replace(checked=connected.compared - before)


def demo(board: str = "virtual", report: PathLike | None = None) -> list[Score]:
    """Run every job on a simulated scene, with its kernels on the board, and score it against the truth."""
    return list(scores(board, report))
