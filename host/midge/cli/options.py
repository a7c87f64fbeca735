"""The flags that say how to read a SOURCE. Nothing heavy is imported until one is opened.

A flag that was not given is absent from the parsed arguments, so defaults stand once, where they are used.
"""

import argparse
import os
import re
from collections.abc import Collection
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple

from midge.errors import InputError
from midge.job import Options
from midge.options import keyword_of, refuse_idle

if TYPE_CHECKING:
    from midge.sources import Recording

_DURATION_UNITS_US = {"us": 1, "µs": 1, "ms": 1000, "s": 10**6, "min": 60 * 10**6, "h": 3600 * 10**6}


class Moment(NamedTuple):
    us: int
    from_start: bool  # of the recording; else on its own clock


def parse_size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"0*([1-9]\d*)[xX×]0*([1-9]\d*)", text.strip())):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size; give width and height in pixels, such as 640x480")
    return int(match[1]), int(match[2])


def parse_moment(text: str) -> Moment:
    if re.fullmatch(r"-?\d{1,18}", text):
        return Moment(int(text), from_start=False)
    if match := re.fullmatch(rf"(\d{{1,12}}(?:\.\d*)?|\.\d+) ?({'|'.join(_DURATION_UNITS_US)})", text):
        return Moment(round(Decimal(match[1]) * _DURATION_UNITS_US[match[2]]), from_start=True)
    raise argparse.ArgumentTypeError(
        f"{text!r} is not a time; give whole microseconds on the source's own clock, "
        "or a duration from its start with a unit, such as 1.5s or 200ms"
    )


def parse_bias(text: str) -> tuple[str, int]:
    if not (match := re.fullmatch(r"\s*(\w+)\s*=\s*([-+]?\d{1,9})\s*", text)):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a bias; give its name and a whole number, such as diff_on=20"
        )
    return match[1], int(match[2])


_ANY_SOURCE: Options = {
    "--start": {
        "type": parse_moment,
        "metavar": "TIME",
        "help": "skip what is earlier: whole µs on the source's own clock, or a duration from its start, such as 1.5s",
    },
    "--end": {"type": parse_moment, "metavar": "TIME", "help": "stop before this time, given like --start"},
    "--realtime": {"action": "store_true", "help": "play a file at its own speed"},
    "--topic": {"help": "which events or images of a ROS bag to read"},
}
_BY_UNIT: dict[str, Options] = {
    "events": {
        "--size": {"type": parse_size, "metavar": "WxH", "help": "the event sensor's size"},
        "--columns": {"metavar": "NAMES", "help": "the columns of text or an array, such as x,y,p,t"},
        "--time-unit": {"choices": ["s", "ms", "us", "ns"], "help": "the unit of time in text or an array"},
        "--bias": {"type": parse_bias, "action": "append", "metavar": "NAME=VALUE", "help": "of camera:; repeatable"},
    },
    "frames": {
        "--resize": {"type": parse_size, "metavar": "WxH", "help": "scale every frame to this size"},
        "--fps": {"type": float, "metavar": "N", "help": "frames a second (default: the file's own times)"},
    },
}
SOURCE_OPTIONS: Options = {**_ANY_SOURCE, **_BY_UNIT["events"], **_BY_UNIT["frames"]}
_SOURCES = {"events": "an event recording, camera:", "frames": "a video, an image, a folder of images, webcam:N"}
_OF_SOME_SOURCES = ("columns", "time_unit", "fps", "realtime")


def add_options(parser: "argparse._ActionsContainer", options: Options) -> None:
    for flag, keywords in options.items():
        parser.add_argument(flag, default=argparse.SUPPRESS, **keywords)


def given(arguments: argparse.Namespace, options: Options) -> dict[str, Any]:
    """Those of the options that the user gave, as keywords."""
    names = (keywords.get("dest", keyword_of(flag)) for flag, keywords in options.items())
    return {name: getattr(arguments, name) for name in names if name in arguments}


def add_source_arguments(parser: argparse.ArgumentParser, *units: str, optional: bool = False) -> None:
    """`units` are what the command can use: "events", "frames" or both."""
    kinds = ", ".join(_SOURCES[unit] for unit in units)
    parser.add_argument("source", metavar="SOURCE", nargs="?" if optional else None, help=f"{kinds} or board:")
    group = parser.add_argument_group("reading SOURCE")
    for options in (_ANY_SOURCE, *(_BY_UNIT[unit] for unit in units)):
        add_options(group, options)


def open_source(arguments: argparse.Namespace, unit: str | None = None, *, paced: bool = False) -> "Recording":
    """`unit` is what will be read of it, if that is known. `paced` plays a file in real time without --realtime."""
    from midge.sources import read
    from midge.sources.base import MAX_FRAME_SIDE_PX

    for side in ("WIDTH", "HEIGHT"):  # OpenCV reads these as it loads, and then refuses an image by its header
        os.environ[f"OPENCV_IO_MAX_IMAGE_{side}"] = str(MAX_FRAME_SIDE_PX)
    flags = given(arguments, SOURCE_OPTIONS)
    moments, biases = (flags.pop("start", None), flags.pop("end", None)), dict(flags.pop("bias", ()))
    reading = {name: value for name, value in flags.items() if name != "realtime"}
    recording = read(arguments.source, biases=biases, realtime=paced or "realtime" in flags, **reading)
    if unit:
        recording.require(unit)
    refuse_unread(arguments, ["events"] * recording.has_events + ["frames"] * recording.has_frames)
    idle = {name: flags.get(name) for name in _OF_SOME_SOURCES if name not in recording.options_read}
    refuse_idle(f"for {recording.path} ({recording.format}); leave it out", **idle)
    if recording.board and getattr(arguments, "board", "auto") != "auto":
        raise InputError(f"{recording.path}: is a board itself, so --board does not apply; name its port as board:PORT")
    start_us, end_us = (
        None if moment is None else moment.us + (recording.origin_us() if moment.from_start else 0)
        for moment in moments
    )
    return recording.between(start_us, end_us)


def refuse_unread(arguments: argparse.Namespace, units_read: Collection[str]) -> None:
    for unit, options in _BY_UNIT.items():
        if unit not in units_read:
            refuse_idle(f"here, as no {unit} are read; leave it out", **given(arguments, options))
