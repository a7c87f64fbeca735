"""A job's kernels: on the host alone, checked against a board, or run by a board on its own sensor.

A job calls `run`, and then reads the result from `kernel`. It need not know which of the three it has.
"""

import struct
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from midge.errors import BoardError, InputError
from midge_core import protocol, stages

if TYPE_CHECKING:
    from midge.board.link import Board

# From the host's output and the board's, of one length: how many results differ, and the first of them in words.
Describe = Callable[[bytes, bytes], tuple[int, str]]
_HOST_INPUT_BYTES = 1 << 18


def connected(board: "Board | None") -> "Board | None":
    """A job borrows its board, so it cannot be given a name to open: nobody would close the port."""
    if isinstance(board, str):
        raise InputError(f"a job takes a connected board; pass it one from `with midge.connect({board!r}) as board:`")
    return board


def most_input_bytes(board: "Board | None") -> int:
    """Of one `run`, for a stage whose input is not a frame."""
    return board.info.max_payload_bytes - protocol.NUMBER_BYTES if board else _HOST_INPUT_BYTES


def open_stage(kind: int, settings: bytes, board: "Board | None", describe: Describe) -> "Stage":
    """`kind` is one of `midge_core.stages.FED`. Raises ValueError for settings that the kernel refuses."""
    if board is None:
        return Stage(kind, settings)
    return (_Sensed if board.sensing else _Checked)(kind, settings, board, describe)


class Stage:
    unsent = 0  # events that a board's own sensor has had and its kernel has held back

    def __init__(self, kind: int, settings: bytes) -> None:
        self.kernel: Any = stages.FED[kind](settings)

    def run(self, data: Any, number: int) -> None:
        """`data` is a contiguous buffer of one dimension."""
        self.kernel.run(data, number)


class _OnBoard(Stage):
    def __init__(self, kind: int, settings: bytes, board: "Board", describe: Describe) -> None:
        super().__init__(kind, settings)
        self._kind, self._settings, self._board, self._describe = kind, settings, board, describe
        self._start()

    def _start(self) -> None:
        from midge.board.requests import NoMemoryError

        try:
            if self.kernel.frame_bytes > self._board.info.max_frame_pixels:
                raise self._too_large()
            self._board.start(self, self._kind, self._settings)
        except NoMemoryError as error:
            raise (self._too_large() if self.kernel.frame_bytes else error) from None

    def _too_large(self) -> InputError:
        info, (width, height) = self._board.info, struct.unpack_from("<2H", self._settings)
        scale = min((0.5 * info.max_frame_pixels / (width * height)) ** 0.5, 0.5)
        return InputError(
            f"a {width}x{height} frame is too large for the board on {self._board.port}, which has "
            f"{info.free_bytes // 1024} kB free for the frame and the job. "
            f"Add --resize WxH, such as --resize {int(width * scale)}x{int(height * scale)}"
        )

    def _claim_board(self) -> None:
        """A board runs one job at a time. Only a stage with no memory can take up where it left off."""
        if self._board.job is not self:
            if self.kernel.memory:
                raise BoardError(f"the board on {self._board.port} was interrupted or given another job; start again")
            self._start()


class _Checked(_OnBoard):
    def run(self, data: Any, number: int) -> None:
        self._claim_board()
        board, kernel, sent = self._board, self.kernel, memoryview(data).cast("B")
        kernel.run(data, number)
        step, ending = most_input_bytes(board), struct.pack("<I", number)
        for start in range(0, len(sent), step):
            is_last = start + step >= len(sent)
            theirs = board.feed(bytes(sent[start : start + step]) + ending, kernel.sizes if is_last else [0])
        board.compared += 1 if kernel.frame_bytes else len(data)
        if (ours := packed(kernel)) != theirs:
            if len(ours) != len(theirs):
                raise board.mismatch(1, f"an output of {len(theirs)} bytes, where the host's has {len(ours)}")
            raise board.mismatch(*self._describe(ours, theirs))


class _Sensed(_OnBoard):
    """`board.sensing` takes the steps, and checks some of them."""

    def run(self, data: Any, number: int) -> None:
        self._claim_board()
        sensing = self._board.sensing
        assert sensing
        if sensing.output is None:  # the frame that showed the job its size came before the stage started
            self.kernel.run(data, number)
        else:
            self.kernel.adopt(sensing.output, number)

    @property
    def unsent(self) -> int:  # type: ignore[override]
        return self._board.sensing.events_unsent if self._board.sensing else 0


def packed(kernel: Any) -> bytes:
    length = kernel.pack()
    return bytes(memoryview(kernel.output).cast("B")[:length])
