"""Check a board's optic flow against the host's."""

import struct
from array import array
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from midge.board.frames import feed_frame, start_frame_job
from midge.errors import BoardError
from midge_core import protocol
from midge_core._kernels import RESULT_WORDS, VECTOR_WORDS
from midge_core.flow import OpticFlow

if TYPE_CHECKING:
    from midge.board.link import Board
    from midge_core.flow import Roi

REPLY_SIZES = range(4 * RESULT_WORDS, 1 << 16, 4 * VECTOR_WORDS)


def _start(board: "Board", owner: object, width: int, height: int, roi: "Roi", weights: Sequence[int]) -> None:
    settings = struct.pack(protocol.FLOW_SETTINGS, width, height, *roi, *weights)
    start_frame_job(board, owner, protocol.START_FLOW, settings, width, height)


class BoardCheck:
    """Keeps the board in step with a new OpticFlow on the host."""

    def __init__(self, board: "Board", width: int, height: int, roi: "Roi", weights: Sequence[int]) -> None:
        self._board = board
        _start(board, self, width, height, roi, weights)

    def compare(self, flow: OpticFlow, frame: bytes | bytearray | memoryview, stride: int, index: int) -> None:
        """`flow` has just tracked this frame. Raises MismatchError if the board then has other vectors or fit."""
        board = self._board
        if board.job is not self:
            raise BoardError(f"the board on {board.port} was given another job, and lost its tracks. Start again")
        reply = np.frombuffer(feed_frame(board, bytes(frame) + struct.pack("<I", stride), REPLY_SIZES), "<i4")
        their_fit, theirs = reply[:RESULT_WORDS].tolist(), reply[RESULT_WORDS:].reshape(-1, VECTOR_WORDS).tolist()
        our_fit, ours = flow.state[:RESULT_WORDS].tolist(), np.reshape(flow.vectors, (-1, VECTOR_WORDS)).tolist()
        if len(theirs) != flow.count:
            raise board.mismatch(1, f"frame {index}: the board has {len(theirs)} vectors, the host {flow.count}")
        for number, (their, our) in enumerate(zip(theirs, ours, strict=False)):
            if their != our:
                raise board.mismatch(1, f"frame {index}, vector {number}: the board has {their}, the host {our}")
        if their_fit != our_fit:
            raise board.mismatch(1, f"frame {index}: the board's fit is {their_fit}, the host's {our_fit}")


class SensedFlow(OpticFlow):
    """Stands in for the host's OpticFlow where the board tracks its own sensor's frames. `board.sensing` checks it."""

    def __init__(self, board: "Board", width: int, height: int, roi: "Roi", weights: Sequence[int]) -> None:
        super().__init__(width, height, roi, weights)
        _start(board, self, width, height, roi, weights)
        self._sensing = board.sensing

    def track(self, frame: bytes | bytearray | memoryview, stride: int = 0) -> int:
        if self._sensing and (output := self._sensing.output):
            sent = array("i", output)
            self.state[:RESULT_WORDS], self.vectors[: len(sent) - RESULT_WORDS] = (
                sent[:RESULT_WORDS],
                sent[RESULT_WORDS:],
            )
            self.count = (len(sent) - RESULT_WORDS) // VECTOR_WORDS
        return self.count

    def is_unchanged(self) -> bool:
        return False
