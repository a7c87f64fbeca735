"""`midge demo`. A job's demo is one module here, with `run(board)`, and one line in JOBS."""

import importlib
from collections.abc import Iterator
from typing import NamedTuple

from midge.board.link import connect

JOBS = ("markers", "intruders", "ttc", "corners")


class Score(NamedTuple):
    job: str
    scene: str
    figures: dict[str, str]
    checked: int = 0  # events or frames on which the board agreed with the host in every bit


def scores(board: str) -> Iterator[Score]:
    with connect(board) as connected:
        for job in JOBS:
            before = connected.compared
            score: Score = importlib.import_module(f"midge.demos.{job}").run(connected)
            yield score._replace(checked=connected.compared - before)


def demo(board: str = "virtual") -> list[Score]:
    """Run every job on a simulated scene, with its kernels on the board, and score it against the truth."""
    return list(scores(board))
