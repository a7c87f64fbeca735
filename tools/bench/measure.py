"""Timing side by side, and tables of results."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def markdown(self) -> str:
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        return f"### {self.title}\n\n" + "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def race(*runners: Callable[[], object], rounds: int = 9) -> list[float]:
    """Each runner's best time in seconds. They take turns, so a busy moment or a cold cache favours none."""
    best_s = [float("inf")] * len(runners)
    for _ in range(rounds):
        for index, run in enumerate(runners):
            start_s = time.perf_counter()
            run()
            best_s[index] = min(best_s[index], time.perf_counter() - start_s)
    return best_s
