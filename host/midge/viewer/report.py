"""Snapshots spread evenly over a run of unknown length."""

from typing import Any

from midge.viewer.history import History, Scene
from midge.viewer.snapshot import snapshot

FIRST_INTERVAL_US = 20_000
MAX_SNAPSHOTS = 120  # at this many, every other one goes and the interval doubles


class Report:
    def __init__(self, history: History, scene: Scene) -> None:
        self._history, self._scene = history, scene
        self._snapshots: list[dict[str, Any]] = []
        self._interval_us = FIRST_INTERVAL_US
        self._due_us: int | None = None

    def catch_up(self, start_us: int, now_us: int) -> None:
        """Take the snapshots that fall due in a packet. A pause before the packet takes up none."""
        if self._due_us is None:
            self._due_us = start_us + (self._interval_us if start_us < now_us else 0)
        self._due_us = max(self._due_us, start_us)
        while self._due_us <= now_us:
            self._take(self._due_us)
            if len(self._snapshots) > MAX_SNAPSHOTS:
                self._snapshots, self._interval_us = self._snapshots[::2], 2 * self._interval_us
            self._due_us += self._interval_us

    def finish(self) -> list[dict[str, Any]]:
        now_us = self._history.now_us
        if now_us is not None and not (self._snapshots and self._snapshots[-1]["t_s"] == now_us / 1e6):
            self._take(now_us)
        return self._snapshots

    def _take(self, t_us: int) -> None:
        self._snapshots.append(snapshot(self._history, self._scene, t_us))
