"""Sources. A format is one module here, with `open_file`, and one line in FORMATS; a device has `open_device`."""

import dataclasses
import importlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from midge.errors import InputError
from midge.events import MAX_SENSOR_SIDE_PX, Events, check_sensor
from midge.sources.base import IMAGE_SUFFIXES, Hints, Picture, Size, Source, blaming
from midge.sources.live import DeviceRecording, Replay
from midge.sources.recording import Frame, Recording
from midge_core.corners import MAX_FRAME_SIDE

__all__ = ["Frame", "Recording", "as_recording", "in_memory", "read"]

_VIDEO_SUFFIXES = (".avi", ".gif", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".webm", ".wmv")
FORMATS = {
    "formats.aedat2": (".aedat", ".aedat2"),
    "formats.aedat4": (".aedat4",),
    "formats.prophesee": (".raw", ".dat"),
    "formats.event_stream": (".es",),
    "formats.text": (".csv", ".tsv", ".txt"),
    "formats.arrays": (".npy", ".npz"),
    "ros.bag": (".bag", ".db3", ".mcap"),
    "formats.hdf5": (".h5", ".hdf5"),
    "formats.pictures": IMAGE_SUFFIXES + _VIDEO_SUFFIXES,
}
# These outrank the suffix: jAER has named its files .dat and .aedat, whatever their version.
SIGNATURES = {b"#!AER-DAT2": "formats.aedat2", b"#!AER-DAT4": "formats.aedat4"}
DEVICES = ("board", "camera", "webcam")  # each is a module, for NAME: or NAME:ADDRESS
MIN_FPS, MAX_FPS = 0.001, 1_000_000


def read(
    path: str | os.PathLike[str],
    *,
    size: Size | None = None,
    start_us: int | None = None,
    end_us: int | None = None,
    resize: Size | None = None,
    columns: str | Sequence[str] | None = None,
    time_unit: str | None = None,
    topic: str | None = None,
    fps: float | None = None,
    realtime: bool = False,
    biases: Mapping[str, int] | None = None,
) -> Recording:
    """Open a recording, a video, an image, a folder of images, or a device such as "camera:".

    `size` is the event sensor's (width, height), and `resize` the one to scale frames to. `start_us` is included
    and `end_us` is not; both are on the source's own clock. `columns` (such as "x,y,p,t") and `time_unit`
    (s, ms, us or ns) settle what a text file or a bare array leaves open, and `topic` what a ROS bag does. `fps`
    gives frames their times. `realtime` plays a file as if it were live. `biases` are an event camera's.
    """
    device, colon, address = os.fspath(path).partition(":")
    is_device = bool(colon) and device.lower() in DEVICES
    path = Path(path)
    hints = Hints(
        size, columns.split(",") if isinstance(columns, str) else columns, time_unit, topic, biases or {}, resize
    )
    with blaming(path):
        if size is not None:
            check_sensor(*size)
        if resize is not None and not all(0 < side <= MAX_FRAME_SIDE for side in resize):
            raise InputError(f"cannot resize to {resize[0]}x{resize[1]}: each side must be 1 to {MAX_FRAME_SIDE}")
        if fps is not None and not MIN_FPS <= fps <= MAX_FPS:
            raise InputError(f"--fps is {MIN_FPS} to {MAX_FPS:,} frames a second, not {fps}")
        name = f"devices.{device.lower()}" if is_device else _format_of(path)
        for flag, value, owner in (("--bias", biases, "camera"), ("--topic", topic, "bag")):
            if value and not name.endswith(f".{owner}"):
                raise InputError(f"is not a {owner}, so {flag} does not apply; leave it out")
        module = importlib.import_module(f"midge.sources.{name}")
        source: Source = module.open_device(address, hints) if is_device else module.open_file(path, hints)
        if size is not None and source.packets is None:
            raise InputError("holds frames, and --size is for event sensors; scale frames with --resize WxH")
        if size is None and source.size is not None:
            check_sensor(*source.size)
    kind = DeviceRecording if is_device else Replay if realtime else Recording
    source = _at_rate(source, fps) if fps else source
    recording = kind(path, source, size, resize, start_us, end_us, hints.meter)
    recording.options_read = [*getattr(module, "OPTIONS", ()), "fps", *["realtime"] * (not is_device)]
    return recording


def as_recording(source: Recording | str | os.PathLike[str]) -> Recording:
    return source if isinstance(source, Recording) else read(source)


def in_memory(name: str, content: Events | Sequence[Picture], size: Size = (MAX_SENSOR_SIDE_PX,) * 2) -> Recording:
    """Events from a sensor of that `size`, or frames with their times, as a source."""
    if isinstance(content, np.ndarray):
        return Recording(Path(name), Source("memory", size, lambda: iter([content.copy()])))
    return Recording(Path(name), Source("memory", pictures=lambda: iter(content)))


def _at_rate(source: Source, fps: float) -> Source:
    def timed(pictures: Callable[[], Iterator[Picture]] | None) -> Callable[[], Iterator[Picture]] | None:
        return pictures and (lambda: ((round(n * 1e6 / fps), pixels) for n, (_, pixels) in enumerate(pictures())))

    return dataclasses.replace(source, pictures=timed(source.pictures), coloured=timed(source.coloured))


def _format_of(path: Path) -> str:
    if path.is_dir():
        held = {Path(file.name.removesuffix(".zstd")).suffix.lower() for file in path.iterdir()}
        is_bag = (path / "metadata.yaml").exists() or held.isdisjoint(IMAGE_SUFFIXES)  # a result may lie among images
        return "ros.bag" if is_bag and held & {".db3", ".mcap"} else "formats.pictures"
    if not path.exists():
        raise InputError("no such file or folder; check the path")
    if not path.is_file():
        raise InputError("is a pipe or a device, which can be read only once; save it to a file first")
    with path.open("rb") as file:
        start = file.read(max(map(len, SIGNATURES)))
    if not start:
        raise InputError("the file is empty; record or copy it again")
    if start in SIGNATURES:
        return SIGNATURES[start]
    for name, suffixes in FORMATS.items():
        if path.suffix.lower() in suffixes:
            return name
    known = " ".join(suffix for suffixes in FORMATS.values() for suffix in suffixes)
    raise InputError(f"not a kind of file that midge reads; rename or convert it to one of {known}")
