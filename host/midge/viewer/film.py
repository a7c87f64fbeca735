"""A job's history, with snapshots spread evenly over a run of unknown length; the page, and the report."""

import base64
import contextlib
import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from importlib import resources
from typing import Any

from numpy.typing import NDArray

from midge.errors import InputError
from midge.job import Job, Results
from midge.signals import uninterrupted
from midge.sources import Frame
from midge.staging import PathLike, Target
from midge.viewer.history import History, Scene
from midge.viewer.snapshot import snapshot

FIRST_INTERVAL_US = 20_000
UNTIMED_FRAME_US = 100_000  # how long the page shows each of a folder's photos
MAX_SNAPSHOTS = 120  # past this many, every other one goes and the interval doubles


class Film:
    def __init__(self, scene: Scene, *, recorded: bool) -> None:
        self.scene, self.history, self._recorded = scene, History(scene.tables), recorded
        self._snapshots: list[dict[str, Any]] = []
        self._interval_us = FIRST_INTERVAL_US
        self._due_us: int | None = None

    def show(self, t_us: int | None = None, **arrays: NDArray[Any]) -> None:
        """A packet as `events=`, or `t_us` and a `frame=`; and what was found in it, by the name of its table,
        such as `markers=`. The arrays must not change afterwards.
        """
        start_us, events = None, arrays.get("events")
        if events is not None and len(events):
            start_us, t_us = events["t"].item(0), events["t"].item(-1)
        if (t_us := self.history.now_us if t_us is None else t_us) is not None:
            self.history.add(t_us, arrays)
            if self._recorded:
                self._catch_up(t_us if start_us is None else start_us, t_us)

    def follow(self, job: Job, item: Any, results: Results) -> None:
        """`item` is the packet or Frame that gave the results, or None."""
        if isinstance(item, Frame):
            t_us = item.index * UNTIMED_FRAME_US if item.t_us is None else item.t_us
            self.show(t_us, frame=item.pixels, **results, **job.overlays())
        elif item is None or not len(item):
            self.show(None, **results)
        else:
            self.show(item["t"].item(-1), **({"events": item} | results))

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


def page(snapshots: list[dict[str, Any]] | None) -> bytes:
    """One text that fetches nothing. With None, the page asks its server for snapshots."""
    html, style, script = (
        resources.files("midge.viewer").joinpath(f"page.{kind}").read_text("utf-8") for kind in ("html", "css", "js")
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    data = json.dumps(snapshots, separators=(",", ":")).replace("<", "\\u003c")  # so no name can close the script tag
    policy += "; connect-src 'self'" if snapshots is None else ""
    return html.format(policy=policy, style=style, script=script, data=data).encode()


@contextlib.contextmanager
def report_file(path: PathLike, films: Sequence[Film], inputs: Iterable[PathLike | None] = ()) -> Iterator[None]:
    """A bad path is refused before the run. The films are written after it, one after the other, also if it fails."""
    if not str(path).lower().endswith((".html", ".htm")):
        raise InputError(f"{path}: a report is a web page; end its name in .html")
    with Target(path, inputs) as target:
        complete = False
        try:
            yield
            complete = True
        finally:
            with uninterrupted():
                if (snapshots := [moment for film in films for moment in film.snapshots()]) or complete:
                    with target.written(complete=complete) as draft:
                        draft.write_bytes(page(snapshots))
