"""Find corners with the host build, and check a board against it."""

import functools
import os
import struct
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from midge.board import connected
from midge.board.frames import feed_frame, start_frame_job
from midge.corners.weights_file import checked_weights, read_weights
from midge.errors import InputError
from midge_core import protocol
from midge_core._kernels import CORNER_COUNT, CORNER_WORDS, act_corner
from midge_core.corners import fold, packed_size
from midge_core.weights import TRAINED

if TYPE_CHECKING:
    from midge.board.link import Board

Corners = NDArray[np.int32]
WeightsSource = str | os.PathLike[str] | Sequence[int] | None
WORK_SHAPE = (CORNER_WORDS // 2, 2)
GREY = np.dtype(np.uint8)


@functools.lru_cache(maxsize=64)
def _checked_size(shape: tuple[int, ...], dtype: np.dtype[Any]) -> int:
    if len(shape) != 2 or dtype != GREY:
        raise InputError(f"a frame is a 2-D array of uint8 grey levels, but this one is {dtype} with shape {shape}")
    try:
        return packed_size(shape[1], shape[0])
    except ValueError as error:
        raise InputError(f"{error}; scale it, such as with --resize 160x120") from None


class CornerFinder:
    """`weights` is a file from `midge train`, or what `midge.train` returned. Frames may differ in size.

    With a `board`, each frame also runs there, and a difference raises MismatchError.
    """

    def __init__(self, weights: WeightsSource = None, board: "Board | None" = None) -> None:
        chosen = TRAINED if weights is None else weights
        self.weights = read_weights(chosen) if isinstance(chosen, str | os.PathLike) else checked_weights(chosen)
        self.found = 0  # how many of the last 25 passed the corner test; grid places fill up the rest
        self._table = fold(self.weights)
        self._board = connected(board)
        self._board_shape: tuple[int, ...] = ()
        self._frames_checked = 0

    def process(self, frame: NDArray[np.uint8], index: int | None = None) -> Corners:
        """Returns 25 rows of x, y. `index` names the frame if the board differs."""
        if not isinstance(frame, np.ndarray):
            raise InputError(f"a frame is a 2-D NumPy array of uint8 grey levels, not {type(frame).__name__}")
        if (board := self._board) and board.job is self and board.sensing and (output := board.sensing.output):
            self.found = output[-1]
            return np.frombuffer(output, np.int32, 2 * CORNER_COUNT).reshape(CORNER_COUNT, 2).copy()
        size, work = _checked_size(frame.shape, frame.dtype), np.empty(WORK_SHAPE, np.int32)
        frame = np.ascontiguousarray(frame)
        self.found = act_corner(frame, size, self._table, work)
        corners = work[:CORNER_COUNT]
        if self._board:
            self._check(self._board, frame, corners, self._frames_checked if index is None else index)
        return corners

    def _check(self, board: "Board", frame: NDArray[np.uint8], corners: Corners, index: int) -> None:
        if board.job is not self or self._board_shape != frame.shape:
            height, width = frame.shape
            settings = struct.pack(protocol.CORNERS_SETTINGS, width, height, *self.weights)
            start_frame_job(board, self, protocol.START_CORNERS, settings, width, height)
            self._board_shape = frame.shape
        if board.sensing:  # from the next frame on, the corners come from the board
            return
        reply = feed_frame(board, frame.data.cast("B"), [corners.nbytes + 1])
        theirs = np.frombuffer(reply, "<i4", corners.size).reshape(corners.shape)
        self._frames_checked += 1
        if len(wrong := np.flatnonzero((theirs != corners).any(axis=1))):
            sides = (
                f"{side} has {tuple(rows[wrong[0]].tolist())}" for side, rows in (("board", theirs), ("host", corners))
            )
            raise board.mismatch(1, f"frame {index}, corner {wrong[0]}: the {', the '.join(sides)}")
        if reply[-1] != self.found:
            raise board.mismatch(1, f"frame {index}: the board counts {reply[-1]} corners, the host {self.found}")


_TRAINED_FINDER = CornerFinder()


def find_corners(frame: NDArray[np.uint8], weights: WeightsSource = None) -> Corners:
    """The 25 corners of a 2-D uint8 frame, as rows of x, y. For many frames with your own weights, use CornerFinder."""
    return (_TRAINED_FINDER if weights is None else CornerFinder(weights)).process(frame)
