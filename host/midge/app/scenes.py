"""A simulated scene as a new folder: its events or frames, and `truth.csv`."""

import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from midge.events import Events
from midge.sinks import open_events, open_rows
from midge.staging import PathLike, new_folder, writing


def write_events(
    out: PathLike, size: tuple[int, int], packets: Iterable[Events], truths: Iterable[NDArray[Any]]
) -> int:
    """Returns how many events there were."""
    with open_events((folder := new_folder(out)) / "events.npz", *size) as events:
        for packet in packets:
            events.write(packet)
    _write_truth(folder, truths)
    return events.count


def write_frames(out: PathLike, frames: Iterable[NDArray[Any]], truth: NDArray[Any]) -> None:
    import cv2

    with writing(folder := new_folder(out)):
        (folder / "frames").mkdir()
        digits = max(len(str(len(truth))), 3)
        for index, frame in enumerate(frames):
            (folder / "frames" / f"{index:0{digits}}.png").write_bytes(cv2.imencode(".png", frame)[1].tobytes())
    _write_truth(folder, [truth])


def _write_truth(folder: Path, parts: Iterable[NDArray[Any]]) -> None:
    first = next(parts := iter(parts))
    with open_rows(folder / "truth.csv", first.dtype) as sink:
        for rows in itertools.chain([first], parts):
            sink.write(rows)
