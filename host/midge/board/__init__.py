"""Everything on the host's side of a board: finding it, flashing it, talking to it and standing in for it."""

from typing import TYPE_CHECKING

from midge.errors import InputError

if TYPE_CHECKING:
    from midge.board.link import Board


def connected(board: "Board | None") -> "Board | None":
    """A job borrows its board, so it cannot be given a name to open: nobody would close the port."""
    if isinstance(board, str):
        raise InputError(f"a job takes a connected board; pass it one from `with midge.connect({board!r}) as board:`")
    return board
