"""What a file format has to do."""

from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from midge.job import Table
from midge.staging import Target

if TYPE_CHECKING:
    from midge.sources import Recording


class Layout(NamedTuple):
    table: Table
    dtype: np.dtype[Any]
    size: tuple[int, int] | None = None  # of the sensor, if the rows are events
    rest_of: "Recording | None" = None  # whose IMU samples and frames go with them
    draft: Path | None = None  # None if the file is a pipe or a device


class Writer:
    """After `sync`, the file as it stands must be readable, with every row so far."""

    draft_suffix: ClassVar[str | None] = None  # if the draft is in another format, which `deliver` converts
    holds_recording: ClassVar[bool] = False  # IMU samples and frames, besides events

    def __init__(self, file: IO[bytes], layout: Layout) -> None:
        self.file, self.layout = file, layout

    def write(self, rows: NDArray[Any]) -> None:
        raise NotImplementedError

    def sync(self) -> None:
        self.file.flush()

    def close(self, *, complete: bool) -> None:
        self.sync()

    def salvage(self, draft: Path) -> bool:
        """Make a valid file of what a full disk left, and say whether it holds any rows."""
        raise NotImplementedError

    def deliver(self, target: Target, draft: Path, *, complete: bool) -> None:
        target.finish(draft, complete=complete)
