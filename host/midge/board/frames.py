"""Jobs that take whole frames."""

from collections.abc import Container
from typing import TYPE_CHECKING

from midge.errors import InputError

if TYPE_CHECKING:
    from midge.board.link import Board


def start_frame_job(board: "Board", owner: object, kind: int, settings: bytes, width: int, height: int) -> None:
    from midge.board.requests import NoMemoryError

    room = board.info.max_frame_pixels
    scale = min((0.5 * room / (width * height)) ** 0.5, 0.5)
    too_large = InputError(
        f"a {width}x{height} frame is too large for the board on {board.port}, which has "
        f"{board.info.free_bytes // 1024} kB free for the frame and the job. "
        f"Add --resize WxH, such as --resize {int(width * scale)}x{int(height * scale)}"
    )
    if width * height > room:
        raise too_large
    try:
        board.start(owner, kind, settings)
    except NoMemoryError:
        raise too_large from None


def feed_frame(board: "Board", data: bytes | memoryview, sizes: Container[int]) -> bytes:
    """Send a frame in pieces, count it as compared, and return the job's output, which has one of `sizes`."""
    step = board.info.max_payload_bytes
    for start in range(0, len(data), step):
        reply = board.feed(data[start : start + step], sizes if start + step >= len(data) else [0])
    board.compared += 1
    return reply
