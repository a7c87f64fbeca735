"""Board against host, bit for bit, on a source or on built-in edge cases."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from midge.app import edge_cases
from midge.board.link import Board, connect
from midge.corners.finder import CornerFinder, WeightsSource
from midge.errors import InputError, MismatchError
from midge.events import Events
from midge.sources import Recording, read
from midge.ttc.estimator import TimeToContact

KERNELS = ("corners", "filter", "flow")
UNTIMED_FPS = 30  # any rate gives the same vectors
Progress = Callable[[Iterable[Any], str], Iterable[Any]]


@dataclass(frozen=True)
class Verification:
    compared: int  # events or frames; on the edge cases, both
    mismatches: int
    kernel_us: int  # by the board's clock, the link excluded
    clock_hz: int
    unit: str
    build: str
    board: str

    @property
    def cycles_each(self) -> float:
        return self.kernel_us * self.clock_hz / 1e6 / self.compared

    @classmethod
    def of(cls, board: Board, unit: str) -> "Verification":
        info = board.info
        return cls(board.compared, board.mismatches, board.kernel_us, info.clock_hz, unit, info.build, info.name)


class VerificationError(MismatchError):
    """`report` covers the run up to the first difference."""

    def __init__(self, message: str, report: Verification) -> None:
        super().__init__(message)
        self.report = report


def verify(
    source: str | os.PathLike[str] | Recording | None = None,
    *,
    board: str = "auto",
    kernel: str | None = None,
    weights: WeightsSource = None,
    window_us: int = 50,
    progress: Progress = lambda items, unit: items,
) -> Verification:
    """Raises MismatchError at the first difference. A source with events gets the filter unless `kernel` says not."""
    if kernel not in (None, *KERNELS):
        raise InputError(f"there is no kernel {kernel!r}; choose from {', '.join(KERNELS)}")
    recording = source if source is None or isinstance(source, Recording) else read(source)
    if recording is not None:
        kernel = kernel or ("filter" if recording.has_events else "corners")
        recording.require_events() if kernel == "filter" else recording.require_frames()
    unit = {"filter": "events", "corners": "frames", "flow": "frames", None: "events and frames"}[kernel]
    weights = CornerFinder(weights).weights  # a bad file is refused before the board is disturbed
    with (recording and recording.board) or connect(board) as connected:
        try:
            if recording is None:
                _run_edge_cases(connected, kernel, weights)
            elif kernel == "filter":
                _run_filter(connected, progress(recording, unit), recording.width, recording.height, window_us)
            elif kernel == "flow":
                estimator = TimeToContact(UNTIMED_FPS, weights=weights, board=connected)
                for frame in progress(recording.frames(), unit):
                    estimator.update(frame.pixels, frame.t_us, index=frame.index)
            else:
                finder = CornerFinder(weights, connected)
                for frame in progress(recording.frames(), unit):
                    finder.process(frame.pixels, frame.index)
        except MismatchError as error:
            raise VerificationError(str(error), Verification.of(connected, unit)) from None
        if not connected.compared:
            raise InputError(f"{recording and recording.path}: there are no {unit} to compare")
        return Verification.of(connected, unit)


def _run_filter(board: Board, packets: Iterable[Events], width: int, height: int, window_us: int) -> None:
    from midge.labeling.filter import LabelingFilter  # Numba is slow to import, and frames do not need it

    labeling = LabelingFilter(width, height, window_us, board)
    for packet in packets:
        labeling.process(packet)


def _run_edge_cases(board: Board, kernel: str | None, weights: WeightsSource) -> None:
    try:
        if kernel in (None, "corners"):
            for name, case_weights, frame in edge_cases.frames():  # noqa: B007 (the handler reads the name)
                CornerFinder(case_weights or weights, board).process(frame)
        if kernel in (None, "flow"):
            for name, roi, frames in edge_cases.sequences():  # noqa: B007
                estimator = TimeToContact(roi=roi, weights=weights, board=board)
                for t_us, frame in frames:
                    estimator.update(frame, t_us)
        if kernel in (None, "filter"):
            for name, window_us, events in edge_cases.streams():  # noqa: B007
                _run_filter(board, [events], edge_cases.SENSOR_SIDE, edge_cases.SENSOR_SIDE, window_us)
    except MismatchError as error:
        raise MismatchError(f'on the edge case "{name}", {error}') from None
