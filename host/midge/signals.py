"""What Ctrl-C, `kill` and a lost terminal do to a run. Outside the main thread, these do nothing."""

import _thread
import signal
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager

HANGUPS = [getattr(signal, "SIGHUP")] if hasattr(signal, "SIGHUP") else []  # noqa: B009 (Windows has none)
_ALL = [signal.SIGINT, signal.SIGTERM, *HANGUPS]
_REPEAT_DELAY_S = 0.02


@contextmanager
def _handled(numbers: Iterable[int], handler: Callable[[int], None]) -> Iterator[None]:
    chosen = numbers if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, lambda number, _: handler(number)) for number in chosen}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


def repeat_soon(number: int = signal.SIGINT) -> None:
    """For a signal that came at a moment when it could not interrupt."""
    threading.Timer(_REPEAT_DELAY_S, _thread.interrupt_main, [number]).start()


def interrupting() -> AbstractContextManager[None]:
    """`kill` and a hang-up act as Ctrl-C, unless the program has its own plan for them, as under nohup."""

    def interrupt(number: int) -> None:
        if any(frame.f_globals.get("__package__") == "llvmlite.binding" for frame, _ in traceback.walk_stack(None)):
            repeat_soon(number)  # cut off there, it frees a module twice and the process crashes
            return
        if number in HANGUPS:  # the shell passes it on again, which must not cut the tidying short
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    usual = signal.SIG_DFL, signal.default_int_handler
    return _handled([number for number in _ALL if signal.getsignal(number) in usual], interrupt)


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
