"""`midge.convert`: a source in another format."""

from midge.app.run import Outputs, Progress, no_progress, run
from midge.events import Events
from midge.job import EVENTS, Job, Now, Results, Setup
from midge.sources import Recording, as_recording
from midge.staging import PathLike


class _Copy(Job):
    takes = "events"
    tables = (EVENTS._replace(whole_recording=True),)

    def __init__(self, setup: Setup) -> None:
        self.count = 0

    def process(self, packet: Events, now: Now) -> Results:
        self.count += len(packet)
        return {EVENTS.name: packet}


def convert(source: Recording | PathLike, out: PathLike, *, progress: Progress = no_progress) -> int:
    """Write the events as .aedat4, .npz or .csv, and return how many there were.

    AEDAT 4 also gets a file's IMU samples and frames. Whatever is left out is named in a warning.
    """
    job, _ = run(_Copy, as_recording(source), outputs=Outputs({EVENTS.name: out}), progress=progress)
    return job.count
