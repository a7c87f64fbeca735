"""What a format's module hands to a Recording."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from midge.errors import InputError
from midge.events import Events
from midge.imu import Imu

if TYPE_CHECKING:
    from midge.board.link import Board

MAX_PACKET_EVENTS = 1 << 16
MAX_FRAME_SIDE_PX = 16384  # as stored
IMAGE_SUFFIXES = (".bmp", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp")

Size = tuple[int, int]
Picture = tuple[int | None, NDArray[Any]]  # its time in µs, and its pixels as stored: grey, BGR or BGRA


@dataclass
class Meter:
    """Kept up to date by a reader as it goes."""

    share_read: float = 0.0  # of a file
    dropped: int = 0  # events or frames that a device lost
    counts_drops: bool = False  # whether it can tell
    off_sensor: int = 0  # a device's events that were left out for lying outside its sensor


@dataclass(frozen=True)
class Hints:
    """What the user says about a file that the file may not say itself."""

    size: Size | None = None
    columns: Sequence[str] | None = None
    time_unit: str | None = None
    topic: str | None = None
    biases: Mapping[str, int] = field(default_factory=dict)
    resize: Size | None = None
    meter: Meter = field(default_factory=Meter)  # where the reader reports back


@dataclass(frozen=True)
class Source:
    """An opened file. Each call of `packets` or `pictures` starts again, and gives times as they are stored.

    Or a device: then each call opens it, and `packets` gives an empty one whenever nothing has come for a moment.
    """

    format: str
    size: Size | None = None  # of the event sensor, if the file states it
    packets: Callable[[], Iterator[Events]] | None = None
    pictures: Callable[[], Iterator[Picture]] | None = None
    coloured: Callable[[], Iterator[Picture]] | None = None  # for a copy, where `pictures` decodes straight to grey
    wrap_us: int | None = None  # the period of the events' stamps
    checks_bounds: bool = False  # the decoder itself refuses events outside `size`
    imu: Callable[[], Iterator[Imu]] | None = None  # None if the file holds no inertial samples
    frame_size: Size | None = None  # if it is known without reading a frame
    cut_short: bool = False  # if that is known before reading
    files: Sequence[Path] = ()  # those that are read, if the source is a folder
    unread: Callable[[], Sequence[str]] = list  # what else it holds, in words, that midge does not read
    board: "Board | None" = None  # whose own sensor this is


class CutShortError(Exception):
    """Raised by a reader after its last whole event or frame. The user sees a warning."""


def damaged(what: str, detail: object = None) -> InputError:
    reason = f" ({detail})" if detail else ""
    return InputError(f"not {what}, or a damaged one{reason}; check that the suffix is right and the copy is whole")


@contextmanager
def damaged_on(what: str, *errors: type[Exception], quoted: bool = False) -> Iterator[None]:
    """Turn a parser's own `errors` into the one message. They are `quoted` there if they say anything to a user."""
    try:
        yield
    except (InputError, PermissionError):
        raise
    except errors as error:
        raise damaged(what, quoted and error) from None


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Put the file's name on the errors of whatever reads it."""
    try:
        yield
    except InputError as error:
        if str(error).startswith(f"{path}: "):  # one reader inside another
            raise
        raise type(error)(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror or error}); check the file and its rights") from None
