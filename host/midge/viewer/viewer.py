"""The live page and the report, behind one object that a job feeds."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self

from numpy.typing import NDArray

from midge.errors import InputError
from midge.sinks import KEEPS_ROWS, atomic_path
from midge.sinks.staging import PathLike, writing
from midge.viewer.history import History, Scene
from midge.viewer.page import page
from midge.viewer.report import Report
from midge.viewer.server import serving

if TYPE_CHECKING:
    from midge.board.link import Board
    from midge.sources import Recording


def status(source: "Recording", board: "Board | None", now_us: int | None) -> dict[str, str]:
    lines = {"Kernels": "host"}
    if board:
        lines = {"Board": f"{board.info.name}, {board.info.build}", "Checked": f"{board.compared:,}, all equal"}
        lines["Link repeats"] = f"{board.requester.repeats:,}"
    if source.live and now_us is not None:
        lines["Lag"] = f"{source.lag_s(now_us) * 1e3:.1f} ms"
    return lines | {"Dropped": f"{source.dropped:,}", "Steps back in time": f"{source.steps_back:,}"}


class Viewer:
    """Use it in a `with` block. With a `port` (0 for any) it serves the live page at `url`; with `report`, it writes
    that file at the end. `pattern_us` gives a marker's blink pattern from its id.
    """

    def __init__(
        self,
        source: "Recording",
        *,
        port: int | None = None,
        report: PathLike | None = None,
        board: "Board | None" = None,
        pattern_us: Callable[[int], Sequence[int]] = lambda marker_id: (),
    ) -> None:
        self._history = history = History()
        self._source = source
        width, height = (source.width, source.height) if source.has_events else (0, 0)  # a frame tells its own
        scene = Scene(source.path.name, width, height, pattern_us, lambda: status(source, board, history.now_us))
        self._report = None if report is None else Report(history, scene)
        with contextlib.ExitStack() as resources:
            if self._report and report is not None:
                resources.enter_context(report_file(report, self._report.finish))
            self.url = None if port is None else resources.enter_context(serving(port, history, scene))
            self._resources = resources.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._resources.__exit__(*error)

    def show(self, t_us: int | None = None, **arrays: NDArray[Any]) -> None:
        """A packet as `events=`, or `t_us` and a `frame=`; and what was found in it, as `markers=`, `poses=`,
        `intruders=`, `ttc=`, `corners=` or `vectors=`. The arrays must not change afterwards.
        """
        events = arrays.get("events")
        if events is not None and len(events):
            start_us, t_us = events["t"].item(0), events["t"].item(-1)
        else:
            start_us = t_us = self._source.now_us if t_us is None else t_us
        self._history.add(t_us, arrays)
        if self._report:
            self._report.catch_up(start_us, t_us)


@contextlib.contextmanager
def report_file(path: PathLike, snapshots: Callable[[], list[dict[str, Any]]]) -> Iterator[None]:
    """A bad path is refused before the run. The file is written after it, also if it is interrupted."""
    if not str(path).lower().endswith((".html", ".htm")):
        raise InputError(f"{path}: a report is a web page; end its name in .html")
    with atomic_path(path, keep=lambda error: isinstance(error, KEEPS_ROWS)) as staged:
        try:
            yield
        finally:
            with writing(path):
                staged.write_bytes(page(snapshots()))
