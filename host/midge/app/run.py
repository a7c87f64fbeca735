"""The one loop. It runs any job from a source to its outputs, and owns warm-up, pacing, signals and what is kept."""

import contextlib
import gc
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

from midge import signals, sinks
from midge.errors import InputError, MidgeError
from midge.events import made_up_events
from midge.job import EVENTS, Job, Now, Results, Setup, Table
from midge.sources import Recording
from midge.staging import PathLike

if TYPE_CHECKING:
    from midge.board.link import Board

log = logging.getLogger(__name__)
AnyJob = TypeVar("AnyJob", bound=Job)
Progress = Callable[[Iterable[Any], str], Iterable[Any]]  # wraps packets or frames; the text is their unit
Listener = Callable[[Job, Any, Results], None]  # gets each packet or frame, or None at the end, with its results


def no_progress(items: Iterable[Any], unit: str) -> Iterable[Any]:
    return items


@dataclass(frozen=True)
class Outputs:
    files: Mapping[str, PathLike] = field(default_factory=dict)  # by the name of a table
    view_port: int | None = None  # 0 for any
    report: PathLike | None = None
    steering: Mapping[str, Any] = field(default_factory=dict)  # Autopilot's `url`, `send`, `target` and other keywords
    on_page: Callable[[str], None] = lambda url: None
    listener: Listener | None = None


def run(
    kind: type[AnyJob],
    source: Recording,
    options: Mapping[str, Any] | None = None,
    *,
    board: "str | Board | None" = None,
    outputs: Outputs | None = None,
    progress: Progress = no_progress,
) -> tuple[AnyJob, "Board | None"]:
    """Returns the job when the source has ended, and the board that it ran on.

    A board's name is connected to, and `board:` is its own board. However a run ends, its outputs keep what they had.
    """
    options, outputs = options or {}, outputs or Outputs()
    source.require(kind.takes)
    setup = Setup(source, None, {*outputs.files, *filter(None, [outputs.steering.get("send")])})
    with signals.interrupting(), ExitStack() as stack:
        if source.board:
            stack.enter_context(source.board)
        job = kind(setup, **options)  # so that bad options and names are refused before a board is disturbed
        inputs = [*source.files, *job.inputs]
        files = {
            table.name: stack.enter_context(_file(outputs.files[table.name], table, job, source, inputs))
            for table in kind.tables
            if table.name in outputs.files
        }
        connected = _connected(source.board or board, stack) if kind.on_board else None
        if source.live or connected:
            with _without_warnings():  # the first job has given them, and made-up input deserves none
                _warm_up(job, source)
                job = kind(setup._replace(board=connected), **options)
        listeners = [*_autopilots(outputs.steering, job, source, stack), *filter(None, [outputs.listener])]
        if outputs.view_port is not None or outputs.report is not None:
            listeners.append(_viewer(outputs, job, source, connected, stack))

        def deliver(item: Any, results: Results) -> None:
            for listener in listeners:  # a vehicle must not wait for a disk
                listener(job, item, results)
            for name, file in files.items():
                if name in results:
                    file.write(results[name])

        with reading(source, kind.takes, progress) as items:
            _feed(job, source, items, deliver)
    return job, connected


@contextlib.contextmanager
def reading(source: Recording, unit: str, progress: Progress) -> Iterator[Iterator[Any]]:
    """One pass over the source's "events" or "frames". Ctrl-C is how a device ends; it interrupts any file."""
    with ExitStack() as stack:
        if source.live:
            gc.freeze()  # a full collection walks all of Numba's objects, for tens of milliseconds
            stack.callback(gc.unfreeze)
        if source.is_device:
            stack.enter_context(signals.first_calling(source.stop))
            stack.callback(_warn_of_losses, source)
        yield iter(progress(source if unit == "events" else source.frames(), unit))


def _feed(job: Job, source: Recording, items: Iterator[Any], deliver: Callable[[Any, Results], None]) -> None:
    now = Now()
    while True:
        try:
            item = next(items)
        except StopIteration:
            break
        except MidgeError:  # the source has failed, but what the job still holds is good
            with contextlib.suppress(MidgeError):
                deliver(None, job.flush())
            raise
        if source.live:  # only a device can be fallen behind: a paced file waits
            now = Now(source.now_us, round(source.lag_s(source.now_us) * 1e6) if source.is_device else 0)
        deliver(item, job.process(item, now))
    deliver(None, job.flush())


def _warn_of_losses(source: Recording) -> None:
    if source.dropped:
        log.warning("%s: %s dropped, as they came too fast", source.path, f"{source.dropped:,}")
    if source.off_sensor:
        message = "%s: %s events lay outside the sensor and were left out; check the cable"
        log.warning(message, source.path, f"{source.off_sensor:,}")


def _warm_up(spare: Job, source: Recording) -> None:
    """Load the compiled code before the clock starts."""
    if source.live:
        for item in made_up_events(source.width, source.height) if spare.takes == "events" else spare.rehearsal():
            spare.process(item, Now())


@contextlib.contextmanager
def _without_warnings() -> Iterator[None]:
    logger = logging.getLogger("midge")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def _connected(board: "str | Board | None", stack: ExitStack) -> "Board | None":
    if not isinstance(board, str):
        return board
    from midge.board.link import connect

    return stack.enter_context(connect(board))


def _file(out: PathLike, table: Table, job: Job, source: Recording, inputs: list[PathLike | None]) -> sinks.Sink:
    if table.name != EVENTS.name:
        return sinks.open_rows(out, job.dtypes[table.name], table, inputs=inputs, live=source.live)
    rest_of = source if table.whole_recording else None
    return sinks.open_events(out, source.width, source.height, inputs=inputs, live=source.live, rest_of=rest_of)


def _viewer(outputs: Outputs, job: Job, source: Recording, board: "Board | None", stack: ExitStack) -> Listener:
    from midge.viewer import Viewer

    of_job: dict[str, Any] = {"tables": job.tables, "pattern_us": job.pattern_us, "inputs": job.inputs}
    viewer = stack.enter_context(Viewer(source, port=outputs.view_port, report=outputs.report, board=board, **of_job))
    if viewer.url:
        outputs.on_page(viewer.url)
    return viewer.follow


def _autopilots(steering: Mapping[str, Any], job: Job, source: Recording, stack: ExitStack) -> Iterator[Listener]:
    if not steering:
        return
    from midge.autopilot.steering import Autopilot

    options = dict(steering)
    send, routes = options["send"], job.routes(options["send"], options.pop("target", None), options.pop("url", None))
    if not routes:
        raise InputError("there is nowhere to send to; add --mavlink URL")
    names = [table.name for table in job.tables if send in table.sends]
    links = [stack.enter_context(Autopilot(url, source, target=to, camera=job.camera, **options)) for to, url in routes]

    @stack.callback
    def tell() -> None:
        for (_, url), link in zip(routes, links, strict=True):
            log.info("sent %s messages to %s", f"{link.sent:,}", url)

    def steer(_job: Job, _item: Any, results: Results) -> None:
        for link in links:
            for name in names:
                if name in results:
                    link.update(results[name])

    yield steer
