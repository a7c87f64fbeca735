"""The arguments that commands share. Nothing heavy is imported until a source is opened."""

import argparse
import os
import re
import sys
from decimal import Decimal
from typing import TYPE_CHECKING, NamedTuple

from midge.cli.progress import progress as progress
from midge.errors import InputError

if TYPE_CHECKING:
    from midge.board.link import Board
    from midge.camera import Camera
    from midge.sources import Recording
    from midge.staging import PathLike

_DURATION_UNITS_US = {"us": 1, "µs": 1, "ms": 1000, "s": 10**6, "min": 60 * 10**6, "h": 3600 * 10**6}


class Moment(NamedTuple):
    us: int
    from_start: bool  # of the recording; else on its own clock


def parse_size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"0*([1-9]\d*)[xX×]0*([1-9]\d*)", text.strip())):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size; give width and height in pixels, such as 640x480")
    return int(match[1]), int(match[2])


def parse_roi(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"\s*\d{1,9}(\s*,\s*\d{1,9}){3}\s*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a region; give X,Y,W,H in pixels, such as 40,30,80,60")
    return tuple(map(int, text.split(",")))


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


def add_source_arguments(
    parser: argparse.ArgumentParser, *, events: bool, frames: bool, optional: bool = False
) -> None:
    """`events` and `frames` say what the command can use; `open_source` refuses a source that has neither."""
    kinds = ["an event recording, camera:"] * events + ["a video, an image, a folder of images, webcam:N"] * frames
    parser.add_argument(
        "source", metavar="SOURCE", nargs="?" if optional else None, help=", ".join(kinds) + " or board:"
    )
    parser.set_defaults(size=None, columns=None, time_unit=None, resize=None, takes_events=events, takes_frames=frames)
    parser.set_defaults(fps=None, bias=[])
    group = parser.add_argument_group("reading SOURCE")
    group.add_argument(
        "--start",
        type=parse_moment,
        metavar="TIME",
        help="skip what is earlier: whole µs on the source's own clock, or a duration from its start, such as 1.5s",
    )
    group.add_argument("--end", type=parse_moment, metavar="TIME", help="stop before this time, given like --start")
    group.add_argument("--realtime", action="store_true", help="play a file at its own speed, as if it were live")
    group.add_argument("--topic", help="which events or images of a ROS bag to read")
    if events:
        group.add_argument("--size", type=parse_size, metavar="WxH", help="the event sensor's size")
        group.add_argument("--columns", metavar="NAMES", help="the columns of text or an array, such as x,y,p,t")
        group.add_argument("--time-unit", choices=["s", "ms", "us", "ns"], help="the unit of time in text or an array")
        group.add_argument(
            "--bias",
            type=parse_bias,
            action="append",
            metavar="NAME=VALUE",
            help="set a bias of camera:; may be repeated",
        )
    if frames:
        group.add_argument("--resize", type=parse_size, metavar="WxH", help="scale every frame to this size")
        group.add_argument("--fps", type=float, metavar="N", help="frames a second (default: the file's own times)")


def open_source(arguments: argparse.Namespace) -> "Recording":
    from midge.sources import read
    from midge.sources.base import MAX_FRAME_SIDE_PX

    for side in ("WIDTH", "HEIGHT"):  # OpenCV reads these as it loads, and then refuses an image by its header
        os.environ[f"OPENCV_IO_MAX_IMAGE_{side}"] = str(MAX_FRAME_SIDE_PX)
    watched = getattr(arguments, "view", False) and not getattr(arguments, "send", None)  # steering is never implied
    recording = read(
        arguments.source,
        size=arguments.size,
        resize=arguments.resize,
        columns=arguments.columns,
        time_unit=arguments.time_unit,
        topic=arguments.topic,
        biases=dict(arguments.bias),
        fps=arguments.fps,
        realtime=arguments.realtime or watched,
    )
    if not arguments.takes_frames:
        recording.require_events()
    if not arguments.takes_events:
        recording.require_frames()
    if recording.board and "board" in arguments:
        if arguments.board not in (None, "auto"):
            raise InputError(
                f"{recording.path}: is a board itself, so --board does not apply; name its port as board:PORT"
            )
        arguments.board = recording.board  # so every job runs its kernels next to the sensor
    start_us, end_us = (
        None if moment is None else moment.us + (recording.origin_us() if moment.from_start else 0)
        for moment in (arguments.start, arguments.end)
    )
    return recording.between(start_us, end_us)


def open_camera(arguments: argparse.Namespace, recording: "Recording", *, frames: bool = False) -> "Camera | None":
    """From --camera or --fov, for the recording's events or for its frames as they are stored."""
    if arguments.camera is None and arguments.fov is None:
        return None
    from midge.camera import Camera, read_camera

    size = recording.stored_frame_size() if frames else (recording.width, recording.height)
    inferred = recording.size_inferred and not frames
    if arguments.fov is not None:
        if inferred:
            raise InputError(f"{recording.path} does not state its sensor's size, which --fov needs; add --size WxH")
        return Camera.from_fov(arguments.fov, *size)
    camera = read_camera(arguments.camera)
    if inferred and size[0] <= camera.width and size[1] <= camera.height:
        return camera  # the events only show how large the sensor is at least
    return camera.scaled_to(*size)


def input_files(arguments: argparse.Namespace, recording: "Recording") -> "list[PathLike | None]":
    """All that a job reads, which no output may replace."""
    return [*recording.files, *(getattr(arguments, name, None) for name in ("codes", "camera", "gyro", "weights"))]


def add_camera_arguments(parser: argparse.ArgumentParser, purpose: str) -> None:
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--camera", metavar="FILE", help=f"ROS camera_info YAML; {purpose}")
    either.add_argument("--fov", type=float, metavar="DEG", help="without a calibration: the horizontal field of view")


def add_out_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="FILE", help="write the result to FILE; - is CSV on standard output")


def add_board_argument(parser: argparse.ArgumentParser, default: str | None = None) -> None:
    what = f"default: {default}" if default else "also run the kernels there, and check every bit against the host"
    parser.add_argument("--board", default=default, metavar="BOARD", help=f"auto, a serial port or virtual; {what}")


def add_weights_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--weights", metavar="FILE", help="ACT-CORNER weights from `midge train`")


def add_window_argument(parser: argparse.ArgumentParser, default: int = 50) -> None:
    parser.add_argument(
        "--window-us",
        type=int,
        default=default,
        metavar="N",
        help="how close in time a group's events are (default: %(default)s)",
    )


def summarise(arguments: argparse.Namespace, summary: str, board: "Board | None" = None) -> None:
    """On standard output, unless the rows go somewhere, which may be there."""
    if board:
        summary += f"; the {board.info.build} build on {board.info.name} agrees in every bit"
        summary += f" of the {board.compared:,} checked" if board.sensing else ""
    print(summary, file=sys.stderr if arguments.out else sys.stdout)
