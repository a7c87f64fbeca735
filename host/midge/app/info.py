"""`midge.info`: what a source holds."""

import os
from typing import Any

from midge._packets import count_on
from midge.app.run import Progress, no_progress, reading
from midge.sources import Recording, as_recording


def info(source: Recording | str | os.PathLike[str], *, progress: Progress = no_progress) -> dict[str, Any]:
    """Read all of it once. Times are the events' if there are any, else the frames', else None."""
    recording = as_recording(source)
    events = on_events = frames = 0
    start_us = end_us = None
    if recording.has_events:
        with reading(recording, "events", progress) as packets:
            for packet in filter(len, packets):
                start_us, end_us = start_us if events else packet["t"].item(0), packet["t"].item(-1)
                events, on_events = events + len(packet), on_events + count_on(packet)
    if recording.has_frames and not (recording.live and recording.has_events):  # that would be a second run
        with reading(recording, "frames", progress) as pictures:
            for frame in pictures:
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
