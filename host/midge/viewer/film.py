"""A job's history, with snapshots spread evenly over a run of unknown length, for a report."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from numpy.typing import NDArray

from midge.errors import InputError
from midge.sinks import atomic_path, keeps_rows
from midge.staging import PathLike, uninterrupted, writing
from midge.viewer.history import History, Scene
from midge.viewer.page import page
from midge.viewer.snapshot import snapshot

FIRST_INTERVAL_US = 20_000
MAX_SNAPSHOTS = 120  # past this many, every other one goes and the interval doubles


class Film:
    def __init__(self, scene: Scene, *, recorded: bool) -> None:
        self.scene, self.history, self._recorded = scene, History(), recorded
        self._snapshots: list[dict[str, Any]] = []
        self._interval_us = FIRST_INTERVAL_US
        self._due_us: int | None = None

    def show(self, t_us: int | None = None, **arrays: NDArray[Any]) -> None:
        """A packet as `events=`, or `t_us` and a `frame=`; and what was found in it, as `markers=`, `poses=`,
        `intruders=`, `ttc=`, `corners=` or `vectors=`. The arrays must not change afterwards.
        """
        start_us, events = None, arrays.get("events")
        if events is not None and len(events):
            start_us, t_us = events["t"].item(0), events["t"].item(-1)
        if (t_us := self.history.now_us if t_us is None else t_us) is not None:
            self.history.add(t_us, arrays)
            if self._recorded:
                self._catch_up(t_us if start_us is None else start_us, t_us)

    def snapshots(self) -> list[dict[str, Any]]:
        """Ending with the present."""
        now_us = self.history.now_us
        if now_us is None or (self._snapshots and self._snapshots[-1]["t_s"] == now_us / 1e6):
            return self._snapshots
        return [*self._snapshots, snapshot(self.history, self.scene, now_us)]

    def _catch_up(self, start_us: int, now_us: int) -> None:
        """Take the snapshots that fall due in a packet. A pause before the packet takes up none."""
        if self._due_us is None:
            self._due_us = start_us + (self._interval_us if start_us < now_us else 0)
        self._due_us = max(self._due_us, start_us)
        while self._due_us <= now_us:
            self._snapshots.append(snapshot(self.history, self.scene, self._due_us))
            if len(self._snapshots) > MAX_SNAPSHOTS:
                self._snapshots, self._interval_us = self._snapshots[::2], 2 * self._interval_us
            self._due_us += self._interval_us


@contextlib.contextmanager
def report_file(path: PathLike | None, films: Sequence[Film], inputs: Iterable[PathLike | None] = ()) -> Iterator[None]:
    """A bad path is refused before the run. The films are written after it, one after the other, also if it stops."""
    if path is None:
        yield
        return
    if not str(path).lower().endswith((".html", ".htm")):
        raise InputError(f"{path}: a report is a web page; end its name in .html")
    with atomic_path(
        path, inputs=inputs, keep=lambda error: keeps_rows(error) and any(f.snapshots() for f in films)
    ) as staged:
        try:
            yield
        finally:
            with writing(path), uninterrupted():
                staged.write_bytes(page([moment for film in films for moment in film.snapshots()]))
