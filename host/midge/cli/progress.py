"""What the terminal shows while a source is read."""

import sys
from collections.abc import Iterable, Iterator, Sized
from typing import Any, TypeVar

Item = TypeVar("Item")
_DELAY_S = 0.5
_BAR = "{percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt}{unit} [{elapsed}<{remaining}, {rate_fmt}]"
_STATUS_LINE = "live {elapsed}, {n_fmt}{unit}, {rate_noinv_fmt}{postfix}"


def progress(iterable: Iterable[Item], unit: str) -> Iterable[Item]:
    """Show progress on a terminal once a run proves slow. With the unit "events", a packet counts as its length.

    Give it a Recording or its `frames()` as they are: then a file has a total, and a live source a status line.
    """
    return _shown(iterable, unit) if sys.stderr.isatty() else iterable


def _shown(iterable: Iterable[Item], unit: str) -> Iterator[Item]:
    from tqdm import tqdm

    from midge.sources.recording import Frames, Recording

    source: object = iterable.recording if isinstance(iterable, Frames) else iterable
    recording = source if isinstance(source, Recording) else None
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
                bar.postfix = f"lag {recording.lag_s(recording.now_us) * 1e3:.1f} ms, {recording.losses()}"
            elif recording and (share := recording.share_read):
                bar.total, bar.bar_format = round((bar.n + count) / share), _BAR
            bar.update(count)
