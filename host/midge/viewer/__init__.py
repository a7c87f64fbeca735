"""A page that shows what a job sees: live on this computer, or as one offline file. See docs/viewer.md."""

import contextlib
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self

from numpy.typing import NDArray

from midge.job import Table
from midge.staging import PathLike
from midge.viewer.film import Film, report_file
from midge.viewer.history import PatternOf, Scene, no_pattern
from midge.viewer.server import serving

if TYPE_CHECKING:
    from midge.board.link import Board
    from midge.sources import Recording


class Viewer(Film):
    """Use it in a `with` block, and feed it through `show`.

    With a `port` (0 for any) it serves the live page at `url`. With `report`, it writes that file at the end.
    """

    def __init__(
        self,
        source: "Recording",
        *,
        port: int | None = None,
        report: PathLike | None = None,
        board: "Board | None" = None,
        tables: Sequence[Table] | None = None,
        pattern_us: PatternOf = no_pattern,
        inputs: Iterable[PathLike | None] = (),
    ) -> None:
        super().__init__(Scene.of(source, tables, pattern_us, self._status), recorded=report is not None)
        self._source, self._board = source, board
        with contextlib.ExitStack() as resources:
            if report is not None:
                resources.enter_context(report_file(report, [self], [*source.files, *inputs]))
            self.url = None if port is None else resources.enter_context(serving(port, self.history, self.scene))
            self._resources = resources.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._resources.__exit__(*error)

    def show(self, t_us: int | None = None, **arrays: NDArray[Any]) -> None:
        """As Film.show. A live source's own clock moves the page on while the scene is quiet."""
        super().show(self._source.now_us if t_us is None and self._source.live else t_us, **arrays)

    def _status(self) -> dict[str, str]:
        source, board = self._source, self._board
        lines = {"Kernels": "host"}
        if board:
            lines = {"Board": f"{board.info.name}, {board.info.build}", "Checked": f"{board.compared:,}, all equal"}
            lines["Link repeats"] = f"{board.requester.repeats:,}"
        if source.live:
            lines["Lag"] = f"{source.lag_s(source.now_us) * 1e3:.1f} ms"
        if source.is_device:
            lines["Losses"] = source.losses()
        return lines | {"Steps back in time": f"{source.steps_back:,}"}
