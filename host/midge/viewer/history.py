"""What a job has seen and found lately. Adding to it costs a copy of the rows; all real work is left to a snapshot."""

import collections
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from midge.rows import times_us

SPANS_US = {"events": 20_000, "frame": 0, "vectors": 0, "corners": 0, "ttc": 10_000_000}
TRAIL_US = 500_000  # the span of every other kind
MAX_BYTES = 64 << 20  # of one kind, whatever its span


PatternOf = Callable[[int], Sequence[int]]  # from a marker's id


def no_pattern(marker_id: int) -> Sequence[int]:
    return ()


@dataclass(frozen=True)
class Scene:
    """What stays the same during a run."""

    title: str
    width: int
    height: int
    pattern_us: PatternOf = no_pattern
    status: Callable[[], Mapping[str, str]] = dict


@dataclass
class Strand:
    """Arrays of one kind, oldest first, each with the time up to which it runs."""

    parts: collections.deque[tuple[int, NDArray[Any]]] = field(default_factory=collections.deque)
    nbytes: int = 0


class History:
    """One thread adds. Others may read at any time, with no lock that could hold the job up."""

    def __init__(self) -> None:
        self.now_us: int | None = None
        self.strands: dict[str, Strand] = collections.defaultdict(Strand)

    def add(self, now_us: int, arrays: Mapping[str, NDArray[Any]]) -> None:
        """`arrays` are by kind: events, frame, vectors, corners, markers, poses, intruders or ttc."""
        for kind, array in arrays.items():
            strand = self.strands[kind]
            oldest_us = (now_us if self.now_us is None else self.now_us) - SPANS_US.get(kind, TRAIL_US)
            while strand.parts and (strand.parts[0][0] < oldest_us or strand.nbytes > MAX_BYTES):
                strand.nbytes -= strand.parts.popleft()[1].nbytes
            if len(array) or kind == "vectors":
                strand.parts.append((now_us, array))
                strand.nbytes += array.nbytes
        self.now_us = now_us

    def latest(self, kind: str, t_us: int) -> NDArray[Any] | None:
        parts = self.strands[kind].parts.copy() if kind in self.strands else ()
        return next((array for end_us, array in reversed(parts) if end_us <= t_us), None)

    def rows(self, kind: str, t_us: int) -> NDArray[Any] | None:
        """Those within the kind's span before `t_us`."""
        parts = self.strands[kind].parts.copy() if kind in self.strands else ()
        start_us = t_us - SPANS_US.get(kind, TRAIL_US)
        arrays = [array for end_us, array in parts if end_us >= start_us]
        if not arrays:
            return None
        rows = np.frombuffer(b"".join(array.tobytes() for array in arrays), arrays[0].dtype)  # beats concatenate
        return np.asarray(rows[(start_us < times_us(rows)) & (times_us(rows) <= t_us)])
