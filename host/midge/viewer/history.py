"""What a job has seen and found lately. Adding to it costs a copy of the rows; all real work is left to a snapshot."""

import collections
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from midge.errors import InputError
from midge.events import joined
from midge.job import EVENTS, Table, all_jobs

if TYPE_CHECKING:
    from midge.sources import Recording

FRAME = Table("frame")
EVENTS_US, TRAIL_US, PLOT_US = 20_000, 500_000, 10_000_000
_SPANS_US = {"rings": TRAIL_US, "boxes": TRAIL_US, "places": TRAIL_US, "plot": PLOT_US}
OF_ONE_FRAME = ("points", "arrows", "sectors")  # the shapes whose rows have no times
_SPANS_US |= dict.fromkeys(OF_ONE_FRAME, 0)
MAX_BYTES = 64 << 20  # of one table, whatever its span

PatternOf = Callable[[int], Sequence[int]]  # from a track's id


def no_pattern(track_id: int) -> Sequence[int]:
    return ()


@dataclass(frozen=True)
class Scene:
    """What stays the same during a run."""

    title: str
    width: int
    height: int
    tables: Sequence[Table]
    pattern_us: PatternOf
    status: Callable[[], Mapping[str, str]]

    @classmethod
    def of(
        cls,
        source: "Recording",
        tables: Sequence[Table] | None,
        pattern_us: PatternOf,
        status: Callable[[], Mapping[str, str]],
    ) -> "Scene":
        """With no `tables`, those of every job."""
        size = (source.width, source.height) if source.has_events else (0, 0)  # a frame tells its own
        tables = tables or [table for job in all_jobs().values() for table in job.tables]
        return cls(source.path.name, *size, tables, pattern_us, status)


@dataclass
class Strand:
    """Arrays of one table, oldest first, each with the time up to which it runs."""

    span_us: int
    parts: collections.deque[tuple[int, NDArray[Any]]] = field(default_factory=collections.deque)
    nbytes: int = 0


class History:
    """One thread adds. Others may read at any time, with no lock that could hold the job up."""

    def __init__(self, tables: Sequence[Table]) -> None:
        self.now_us: int | None = None
        self._names = {table.name for table in tables}
        self._strands = {table.name: Strand(_SPANS_US[table.drawing.shape]) for table in tables if table.drawing}
        self._strands |= {EVENTS.name: Strand(EVENTS_US), FRAME.name: Strand(0)}

    def add(self, now_us: int, arrays: Mapping[str, NDArray[Any]]) -> None:
        """`arrays` are by the name of their table."""
        for name, array in arrays.items():
            if (strand := self._strands.get(name)) is None:
                if name in self._names:
                    continue
                raise InputError(f"the page cannot show {name}=; it shows {', '.join(self._strands)}")
            oldest_us = (now_us if self.now_us is None else self.now_us) - strand.span_us
            while strand.parts and (strand.parts[0][0] < oldest_us or strand.nbytes > MAX_BYTES):
                strand.nbytes -= strand.parts.popleft()[1].nbytes
            if len(array) or not strand.span_us:  # a frame with nothing in it wipes out the last one's
                strand.parts.append((now_us, array))
                strand.nbytes += array.nbytes
        self.now_us = now_us

    def rows(self, table: Table, t_us: int) -> NDArray[Any] | None:
        """Those within the table's span before `t_us`; if it has no span, the latest."""
        strand = self._strands[table.name]
        parts, start_us = strand.parts.copy(), t_us - strand.span_us
        if not strand.span_us:
            return next((array for end_us, array in reversed(parts) if end_us <= t_us), None)
        if not (arrays := [array for end_us, array in parts if end_us >= start_us]):
            return None
        rows = joined(arrays, arrays[0].dtype)
        times_us = table.times_us(rows)
        return np.asarray(rows[(start_us < times_us) & (times_us <= t_us)])
