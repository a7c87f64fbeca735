"""Board against host, bit for bit, on a source or on built-in edge cases."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from midge.app.run import Progress, no_progress, run
from midge.board.link import Board, connect
from midge.errors import InputError, MismatchError
from midge.job import Job, Setup, all_jobs
from midge.options import keyword_of, refuse_idle
from midge.sources import Recording, as_recording, in_memory
from midge.staging import PathLike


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
    source: PathLike | Recording | None = None,
    *,
    board: str = "auto",
    kernel: str | None = None,
    progress: Progress = no_progress,
    **options: Any,
) -> Verification:
    """Raises MismatchError at the first difference. A source with events gets the filter unless `kernel` says not.

    `options` are the kernel's own, such as `weights` or `window_us`.
    """
    recording = None if source is None else as_recording(source)
    chosen = [job_for(kernel, recording)] if kernel or recording else list(_kernels().values())
    runs = list(_runs(chosen, recording, options))
    unit = " and ".join(sorted({kind.takes for kind in chosen}))
    with (recording and recording.board) or connect(board) as connected:
        for kind, given, its_options in runs:
            try:
                run(kind, given, its_options, board=connected, progress=progress if recording else no_progress)
            except MismatchError as error:
                place = "" if recording else f'on the edge case "{given.path}", '
                raise VerificationError(f"{place}{error}", Verification.of(connected, unit)) from None
        if not connected.compared:
            raise InputError(f"{recording and recording.path}: there are no {unit} to compare")
        return Verification.of(connected, unit)


def _kernels() -> dict[str, type[Job]]:
    return {kind.kernel: kind for kind in all_jobs().values() if kind.kernel}


def job_for(kernel: str | None, source: Recording | None) -> type[Job]:
    """The job that runs this kernel, or the usual one for the source."""
    kernel = kernel or ("filter" if source and source.has_events else "corners")
    if (kind := _kernels().get(kernel)) is None:
        raise InputError(f"there is no kernel {kernel!r}; choose from {', '.join(sorted(_kernels()))}")
    if source:
        source.require(kind.takes)
    return kind


def _runs(
    kinds: list[type[Job]], recording: Recording | None, options: Mapping[str, Any]
) -> Iterator[tuple[type[Job], Recording, dict[str, Any]]]:
    """Each job is made once here, so that a bad option is refused before the board is disturbed."""
    idle = {name: value for name, value in options.items() if value is not None}
    given = idle.copy()
    for kind in kinds:
        own = {name: given[name] for name in map(keyword_of, kind.options) if name in given}
        cases = (
            [(recording, {})]
            if recording
            else [(in_memory(name, content), its) for name, content, its in kind.edge_cases()]
        )
        kind(Setup(cases[0][0]), **own)
        for source, its in cases:
            idle = {name: value for name, value in idle.items() if name not in own or name in its}
            yield kind, source, {**kind.verify_with, **own, **its}
    refuse_idle("with that kernel" if recording else "on these edge cases; give a SOURCE", **idle)
