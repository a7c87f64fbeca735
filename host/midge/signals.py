"""What Ctrl-C, `kill` and a lost terminal do to a run. Outside the main thread, these do nothing."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager

HANGUPS = [getattr(signal, "SIGHUP")] if hasattr(signal, "SIGHUP") else []  # noqa: B009 (Windows has none)
_ALL = [signal.SIGINT, signal.SIGTERM, *HANGUPS]


@contextmanager
def _handled(numbers: Iterable[int], handler: Callable[[int], None]) -> Iterator[None]:
    chosen = numbers if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, lambda number, _: handler(number)) for number in chosen}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


def interrupting() -> AbstractContextManager[None]:
    """`kill` and a hang-up act as Ctrl-C, unless the program has its own plan for them, as under nohup."""

    def interrupt(number: int) -> None:
        if number in HANGUPS:  # the shell passes it on again, which must not cut the tidying short
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    return _handled([number for number in _ALL[1:] if signal.getsignal(number) is signal.SIG_DFL], interrupt)


def first_calling(stop: Callable[[], None]) -> AbstractContextManager[None]:
    """The first Ctrl-C or `kill` only calls `stop`, and a second one interrupts. A hang-up is nobody's wish to stop."""
    asked = threading.Event()

    def handle(_: int) -> None:
        if asked.is_set():
            raise KeyboardInterrupt
        asked.set()
        stop()

    return _handled([signal.SIGINT, signal.SIGTERM], handle)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold signals back until the block is over, for writes that would spoil a file if left half done."""
    caught: list[int] = []
    try:
        with _handled([number for number in _ALL if callable(signal.getsignal(number))], caught.append):
            yield
    finally:
        if caught:
            signal.raise_signal(caught[0])
