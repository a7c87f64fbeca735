"""`midge.convert`: a source's events in another format."""

import os

from midge.app.info import Progress, no_progress
from midge.sinks import open_events
from midge.sources import Recording, as_recording


def convert(
    source: Recording | str | os.PathLike[str], out: str | os.PathLike[str], *, progress: Progress = no_progress
) -> int:
    """Write the events as .aedat4, .npz or .csv, and return how many there were."""
    recording = as_recording(source)
    recording.require_events()
    with open_events(out, recording.width, recording.height, inputs=recording.files) as sink:
        for packet in progress(recording, "events"):
            sink.write(packet)
    return sink.count
