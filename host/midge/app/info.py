"""`midge.info`: what a source holds."""

import os
from collections.abc import Callable, Iterable
from typing import Any

from midge._packets import count_on
from midge.sources import Recording, as_recording

Progress = Callable[[Iterable[Any], str], Iterable[Any]]  # wraps packets or frames; the text is their unit


def no_progress(items: Iterable[Any], unit: str) -> Iterable[Any]:
    return items


def info(source: Recording | str | os.PathLike[str], *, progress: Progress = no_progress) -> dict[str, Any]:
    """Read all of it once. Times are the events' if there are any, else the frames', else None."""
    recording = as_recording(source)
    events = on_events = frames = 0
    start_us = end_us = None
    for packet in progress(recording, "events") if recording.has_events else ():
        if not len(packet):
            continue
        if not events:
            start_us = int(packet["t"][0])
        end_us = packet["t"].item(-1)
        events += len(packet)
        on_events += count_on(packet)
    counts_frames = recording.has_frames and not (recording.live and recording.has_events)  # that would be a second run
    for frame in progress(recording.frames(), "frames") if counts_frames else ():
        if not events:
            start_us, end_us = start_us if frames else frame.t_us, frame.t_us
        frames += 1
    return {
        "format": recording.format,
        "width": recording.width,
        "height": recording.height,
        "size_inferred": recording.size_inferred,
        "events": events,
        "on_events": on_events,
        "frames": frames,
        "start_us": start_us,
        "duration_us": (0 if recording.has_events else None)
        if start_us is None or end_us is None
        else end_us - start_us,
        "steps_back": recording.steps_back,
    }
