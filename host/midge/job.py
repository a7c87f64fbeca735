"""What every job is, and the table of them. `midge.app.run` runs any job, and the outputs know jobs only by this.

A job's module is imported for `--help`, so it loads NumPy and its kernels only once the job is made.
"""

import importlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

    from midge.board.link import Board
    from midge.camera import Camera
    from midge.sources import Recording
    from midge.staging import PathLike

# A command's name: the module that holds its `JOB`, and what it does.
JOBS = {
    "ttc": ("midge.ttc.job", "measure optic flow and time to contact"),
    "markers": ("midge.markers.job", "identify and track blinking LEDs"),
    "intruders": ("midge.intruders.job", "detect and track moving things"),
    "corners": ("midge.corners.job", "find 25 corners in each frame with ACT-CORNER"),
    "filter": ("midge.labeling.job", "keep the events that come in bursts, as a blinking LED's do"),
}

Results = dict[str, "NDArray[Any]"]  # new rows, by the name of their table
Options = Mapping[str, Mapping[str, Any]]  # by flag, the keywords of argparse's `add_argument`


class Topic(NamedTuple):
    """Rows as ROS 2 messages. A cloud holds every column; the other kinds take `columns`, in the message's order."""

    name: str  # may hold a column in braces, for a topic with each of its values
    kind: Literal["cloud", "pose", "number", "vector"]
    columns: tuple[str, ...] = ()


class Drawing(NamedTuple):
    """Rows on the page. Each shape reads the columns named beside it."""

    shape: Literal[
        "rings",  # tracks: id, x, y, radius, period_us
        "boxes",  # tracks: id, x, y, left, top, right, bottom
        "places",  # listed in metres: `column` for the name, x, y, z
        "plot",  # `column`, in seconds
        "points",  # of the latest frame: x, y
        "arrows",  # of the latest frame, a plain array: x, y, dx, dy
        "sectors",  # of the latest frame, a plain array: the time to contact in each equal column, left to right
    ]
    title: str = ""
    rate: str = ""  # names the rows a second in the status
    column: str = "id"


class Table(NamedTuple):
    """One kind of rows, and what each output gets of it."""

    name: str
    flag: str | None = None  # that names its file
    time: tuple[str, int] = ("t_us", 1)  # the column, and the microseconds in its unit
    topics: Sequence[Topic] = ()
    drawing: Drawing | None = None
    sends: Sequence[str] = ()  # the kinds of `--send` that it feeds
    whole_recording: bool = False  # for events: their file gets the source's IMU samples and frames too

    def times_us(self, rows: "NDArray[Any]") -> "NDArray[Any]":
        column, unit_us = self.time
        return rows[column] if unit_us == 1 else (rows[column] * unit_us).round().astype("i8")


EVENTS = Table("events", "--out", time=("t", 1))  # a table of this name is written in the formats for events


class Setup(NamedTuple):
    source: "Recording"
    board: "Board | None" = None
    wanted: Collection[str] = ()  # the tables that go to a file, and the kind of `--send`


class Now(NamedTuple):
    """What a live source knows besides its input."""

    until_us: int | None = None  # no more will come before this time
    behind_us: int = 0  # how far the input lags the sensor


class EdgeCase(NamedTuple):
    name: str
    content: Any  # events, or frames with their times
    options: Mapping[str, Any]


class Demo(NamedTuple):
    words: str  # what the scene shows
    source: "Recording"
    score: Callable[[Results], dict[str, str]]  # from all the rows, figures by what they mean


class Job:
    """Made from a Setup and its options as keywords. A bad option, or one that would do nothing, raises InputError."""

    takes: ClassVar[Literal["events", "frames"]]
    options: ClassVar[Options] = {}  # only those that the user gave reach the constructor
    tables: ClassVar[Sequence[Table]]
    on_board: ClassVar[bool] = False  # whether it takes `--board`
    kernel: ClassVar[str | None] = None  # its name for `midge verify --kernel`, which needs `edge_cases`
    verify_with: ClassVar[Mapping[str, Any]] = {}  # keywords that only `verify` gives
    demo: ClassVar[str | None] = None  # for `midge demo`: the module whose `demo()` gives a Demo

    dtypes: Mapping[str, "DTypeLike"]  # of the tables that this run gives
    inputs: "Sequence[PathLike | None]" = ()  # the files that its options name, which no output may replace
    camera: "Camera | None" = None  # for an autopilot, which needs angles

    def __init__(self, setup: Setup, **options: Any) -> None:
        raise NotImplementedError

    def process(self, item: Any, now: Now, /) -> Results:
        """Take a packet of events, which a live source may leave empty, or a Frame."""
        raise NotImplementedError

    def flush(self) -> Results:
        """The rows that were still held when the source ended."""
        return {}

    def summary(self) -> list[str]:
        """Lines for the terminal after the run, the headline first."""
        raise NotImplementedError

    def rehearsal(self) -> Iterable[Any]:
        """Made-up frames that load all of its compiled code. A job that takes events is given made-up events."""
        return ()

    def overlays(self) -> Results:
        """Rows about the last item that only the page shows, so that they are worked out only for it."""
        return {}

    def pattern_us(self, track_id: int) -> Sequence[int]:
        """On, off, on, off: drawn beside a track that blinks."""
        return ()

    def routes(self, send: str, target: str | None, url: str | None) -> Sequence[tuple[int | str | None, str]]:
        """Each target to steer by, with its autopilot's URL."""
        return [(None, url)] if url else []

    @classmethod
    def edge_cases(cls) -> Iterator[EdgeCase]:
        """Inputs at its kernel's limits, small enough for any board to get through in seconds."""
        raise NotImplementedError


def job_named(name: str) -> type[Job]:
    job: type[Job] = importlib.import_module(JOBS[name][0]).JOB
    return job


def all_jobs() -> dict[str, type[Job]]:
    return {name: job_named(name) for name in JOBS}
