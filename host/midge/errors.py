"""The errors that users are meant to see. Each says what happened, to which file or port, and what to do next."""

import threading

lost_interrupt = threading.Event()  # set by the command line when Python discards a Ctrl-C


class MidgeError(Exception):
    """The command line prints these without a traceback and exits with `exit_status`."""

    exit_status: int


class MismatchError(MidgeError):
    """The board's output differs from the host's."""

    exit_status = 1


class InputError(MidgeError, ValueError):
    """Bad input or usage."""

    exit_status = 2


class BoardError(MidgeError):
    """Board, camera or link trouble."""

    exit_status = 3


def is_interruption(error: BaseException | None) -> bool:
    """Ctrl-C, even if it came inside compiled code or an import, which raise another error in its place."""
    if lost_interrupt.is_set() and not isinstance(error, MidgeError | OSError):
        return True
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = None if isinstance(error, MidgeError | OSError) else error.__cause__ or error.__context__
    return error is not None
