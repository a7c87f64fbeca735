"""What the terminal shows while a source is read, and how a live run ends."""

import gc
import logging
import signal
import sys
import threading
from collections.abc import Iterable, Iterator, Sized
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from midge.sources import Recording

log = logging.getLogger(__name__)
Item = TypeVar("Item")
_DELAY_S = 0.5
_BAR = "{percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt}{unit} [{elapsed}<{remaining}, {rate_fmt}]"
_STATUS_LINE = "live {elapsed}, {n_fmt}{unit}, {rate_noinv_fmt}{postfix}"


def progress(iterable: Iterable[Item], unit: str) -> Iterator[Item]:
    """Show progress on a terminal once a run proves slow. With the unit "events", a packet counts as its length.

    Give it a Recording or its `frames()` as they are: then a file has a total, and a live source a status line.
    """
    from midge.sources.recording import Frames, Recording

    source: object = iterable.recording if isinstance(iterable, Frames) else iterable
    recording = source if isinstance(source, Recording) else None
    with ExitStack() as stack:
        if recording and recording.live:
            stack.enter_context(_running_live(recording))
        yield from _shown(iterable, unit, recording) if sys.stderr.isatty() else iterable


def _shown(iterable: Iterable[Item], unit: str, recording: "Recording | None") -> Iterator[Item]:
    from tqdm import tqdm

    packets, live = unit == "events", bool(recording and recording.live)
    total = len(iterable) if isinstance(iterable, Sized) and not packets else None
    style: dict[str, Any] = {"bar_format": _STATUS_LINE, "mininterval": 0.25} if live else {}
    with tqdm(
        total=total, unit=f" {unit}", unit_scale=packets, delay=_DELAY_S, leave=False, miniters=0, **style
    ) as bar:
        for item in iterable:
            yield item
            count = len(item) if packets and isinstance(item, Sized) else 1
            if recording and live:
                bar.postfix = f"lag {recording.lag_s(recording.now_us) * 1e3:.1f} ms, {recording.dropped:,} dropped"
            elif recording and (share := recording.share_read):
                bar.total, bar.bar_format = round((bar.n + count) / share), _BAR
            bar.update(count)


@contextmanager
def _running_live(recording: "Recording") -> Iterator[None]:
    """The first Ctrl-C or SIGTERM ends the source, so that the run finishes as usual. A second one interrupts."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()

    def stop(*_: object) -> None:
        recording.stop()
        restore()

    def restore() -> None:
        for number, handler in handlers.items():
            signal.signal(number, handler)

    handlers = {number: signal.getsignal(number) for number in numbers}
    for number in numbers:
        signal.signal(number, stop)
    gc.freeze()  # a full collection walks all of Numba's objects, for tens of milliseconds
    try:
        yield
    finally:
        gc.unfreeze()
        restore()
        if recording.dropped:
            log.warning("%s: %s dropped, as they came too fast", recording.path, f"{recording.dropped:,}")
