"""`midge.demo`. Every job that has one, on a simulated scene."""

import contextlib
import importlib
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from midge.app.run import Outputs, run
from midge.board.link import Board, connect
from midge.job import Demo, Job, Results, all_jobs
from midge.staging import PathLike
from midge.viewer.film import Film, report_file
from midge.viewer.history import Scene


class Score(NamedTuple):
    job: str
    scene: str
    figures: dict[str, str]
    checked: int = 0  # events or frames on which the board agreed with the host in every bit


def scores(board: str, report: PathLike | None) -> Iterator[Score]:
    films: list[Film] = []
    with report_file(report, films) if report else contextlib.nullcontext(), connect(board) as connected:
        for name, kind in all_jobs().items():
            if kind.demo:
                yield _score(
                    name, kind, importlib.import_module(kind.demo).demo(), connected, films if report else None
                )


def _score(name: str, kind: type[Job], scene: Demo, board: Board, films: list[Film] | None) -> Score:
    source, checked_before = scene.source, board.compared
    parts: dict[str, list[Any]] = defaultdict(list)
    status = {"Board": f"{board.info.name}, {board.info.build}", "Scene": "simulated"}

    def follow(job: Job, item: Any, results: Results) -> None:
        if films is not None:
            if not parts:
                films.append(Film(Scene.of(source, job.tables, job.pattern_us, lambda: status), recorded=True))
            films[-1].follow(job, item, results)
        for table, rows in results.items():
            parts[table].append(rows)

    run(kind, source, board=board, outputs=Outputs(listener=follow))
    figures = scene.score({table: np.concatenate(rows) for table, rows in parts.items()})
    return Score(name, scene.words, figures, board.compared - checked_before)


def demo(board: str = "virtual", report: PathLike | None = None) -> list[Score]:
    """Run every job on a simulated scene, with its kernels on the board, and score it against the truth."""
    return list(scores(board, report))
