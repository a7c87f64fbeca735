"""The part of `midge.doctor` that tries a camera."""

from collections.abc import Iterator

from midge.app.info import info
from midge.errors import BoardError, MidgeError
from midge.extras import MissingExtraError
from midge.sources import read
from midge.sources.devices.camera import NoCameraError

_TRIAL_US = 300_000


def try_source(source: str) -> Iterator[tuple[str, bool, str]]:
    """Each check's name, whether it passed, and its detail, up to the first that fails."""
    name = "opens"
    try:
        recording = read(source)
        yield name, True, f"{recording.format}, {recording.width}x{recording.height}"
        name = "delivers"
        trial = recording.between(None, recording.origin_us() + _TRIAL_US)
        facts = info(trial)
        unit = "events" if recording.has_events else "frames"
        if not facts[unit]:
            raise BoardError(f"no {unit} in {_TRIAL_US / 1e6} s. Take off the lens cap, and wave a hand in front of it")
        yield name, True, f"{facts[unit]:,} {unit} in {_TRIAL_US / 1e6} s, {trial.dropped:,} dropped"
    except MidgeError as error:
        yield name, False, str(error)


def describe_camera() -> str:
    """Having no event camera is no fault."""
    try:
        return read("camera:").format
    except NoCameraError:
        return "none; `midge doctor camera:` says more"
    except MissingExtraError as error:
        return f"not looked for: {error}"
