"""`midge.CornerFinder` and `midge.find_corners`."""

import os
import struct
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from midge.board.stage import Stage, connected, open_stage
from midge.copying import Copyable
from midge.corners.weights_file import checked_weights, read_weights
from midge.errors import InputError
from midge_core import protocol
from midge_core._kernels import CORNER_COUNT, CORNER_WORDS, REAL_CORNERS
from midge_core.corners import packed_size
from midge_core.weights import TRAINED

if TYPE_CHECKING:
    from midge.board.link import Board

Corners = NDArray[np.int32]
WeightsSource = str | os.PathLike[str] | Sequence[int] | None
WORK_SHAPE = (CORNER_WORDS // 2, 2)
GREY = np.dtype(np.uint8)
_SIZES_KEPT = 256
_BITS = 1 << np.arange(CORNER_COUNT)


class CornerFinder(Copyable):
    """`weights` is a file from `midge train`, or what `midge.train` returned. Frames may differ in size.

    With a `board`, each frame also runs there, and a difference raises MismatchError.
    """

    def __init__(self, weights: WeightsSource = None, board: "Board | None" = None) -> None:
        chosen = TRAINED if weights is None else weights
        self.weights = read_weights(chosen) if isinstance(chosen, str | os.PathLike) else checked_weights(chosen)
        self._board = connected(board)
        self._stages: dict[tuple[int, ...], tuple[Stage, Corners]] = {}  # by shape, each with a view of its result
        self._real_bits, self._index = 0, -1

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_stages": {}}  # a view would come apart from its buffer, and a stage remembers nothing

    @property
    def found(self) -> int:
        """How many of the last 25 places passed the corner test. Points of a grid fill up the rest."""
        return self._real_bits.bit_count()

    @property
    def is_corner(self) -> NDArray[np.bool_]:
        """Which of them did."""
        return np.asarray(_BITS & self._real_bits, np.bool_)

    def process(self, frame: NDArray[np.uint8], index: int | None = None) -> Corners:
        """Returns 25 rows of x, y. `index` names the frame if the board differs."""
        if not isinstance(frame, np.ndarray):
            raise InputError(f"a frame is a 2-D NumPy array of uint8 grey levels, not {type(frame).__name__}")
        if frame.dtype != GREY or frame.ndim != 2:
            shown = f"{frame.dtype} with shape {frame.shape}"
            raise InputError(f"a frame is a 2-D array of uint8 grey levels, but this one is {shown}")
        stage, corners = self._stages.get(frame.shape) or self._open(*frame.shape)
        self._index = self._index + 1 if index is None else index
        stage.run(frame.ravel(), 0)
        self._real_bits = stage.kernel.corners[REAL_CORNERS]
        return corners.copy()

    def _open(self, height: int, width: int) -> tuple[Stage, Corners]:
        try:
            packed_size(width, height)
        except ValueError as error:
            raise InputError(f"{error}; scale it, such as with --resize 160x120") from None
        if len(self._stages) == _SIZES_KEPT:
            self._stages.clear()
        settings = struct.pack(protocol.CORNERS_SETTINGS, width, height, *self.weights)
        stage = open_stage(protocol.CORNERS, settings, self._board, self._describe)
        self._stages[height, width] = stage, _places(stage.kernel.corners)
        return self._stages[height, width]

    def _describe(self, ours: bytes, theirs: bytes) -> tuple[int, str]:
        for number, (our, their) in enumerate(zip(_places(ours).tolist(), _places(theirs).tolist(), strict=True)):
            if our != their:
                sides = f"the board has {tuple(their)}, the host has {tuple(our)}"
                return 1, f"frame {self._index}, corner {number}: {sides}"
        return 1, f"frame {self._index}: the board takes other places for corners"


def _places(output: Any) -> Corners:
    return np.frombuffer(output, np.int32, 2 * CORNER_COUNT).reshape(CORNER_COUNT, 2)


class _Usual(threading.local):
    """A finder works in buffers of its own, so each thread has one."""

    def __init__(self) -> None:
        self.finder = CornerFinder()


_USUAL = _Usual()


def find_corners(frame: NDArray[np.uint8], weights: WeightsSource = None) -> Corners:
    """The 25 corners of a 2-D uint8 frame, as rows of x, y. For many frames with your own weights, use CornerFinder."""
    return (_USUAL.finder if weights is None else CornerFinder(weights)).process(frame)
