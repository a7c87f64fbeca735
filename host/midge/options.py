"""Options that several commands share, and the reading of their values. It loads nothing heavy."""

import argparse
import re
from typing import TYPE_CHECKING, Any

from midge.errors import InputError
from midge.job import Options

if TYPE_CHECKING:
    from midge.camera import Camera
    from midge.sources import Recording

WEIGHTS: Options = {"--weights": {"metavar": "FILE", "help": "ACT-CORNER weights from `midge train`"}}
SECTORS: Options = {
    "--sectors": {"type": int, "metavar": "N", "help": "also find the soonest contact in N equal columns"}
}


def window(default_us: int) -> Options:
    text = f"how close in time a group's events are (default: {default_us})"
    return {"--window-us": {"type": int, "metavar": "N", "help": text}}


def camera(purpose: str) -> Options:
    return {
        "--camera": {"metavar": "FILE", "help": f"ROS camera_info YAML; {purpose}"},
        "--fov": {"type": float, "metavar": "DEG", "help": "without a calibration: the horizontal field of view"},
    }


def parse_roi(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"\s*\d{1,9}(\s*,\s*\d{1,9}){3}\s*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a region; give X,Y,W,H in pixels, such as 40,30,80,60")
    return tuple(map(int, text.split(",")))


def keyword_of(flag: str) -> str:
    return flag.removeprefix("--").replace("-", "_")


def refuse_idle(why: str, **options: Any) -> None:
    """Raise if any of these was given, that is, is not None. `why` goes on from "--flag does nothing"."""
    for name, value in options.items():
        if value is not None:
            raise InputError(f"--{name.replace('_', '-')} does nothing {why}")


def open_camera(source: "Recording", file: str | None, fov_deg: float | None, *, frames: bool) -> "Camera | None":
    """From --camera or --fov, for the source's events, or for its frames as the job gets them."""
    if file is None and fov_deg is None:
        return None
    from midge.camera import Camera, read_camera

    size = source.stored_frame_size() if frames else (source.width, source.height)
    inferred = source.size_inferred and not frames
    if file is not None:
        refuse_idle("with --camera, which has the field of view; give one of them", fov=fov_deg)
        found = read_camera(file)
        if not (inferred and size[0] <= found.width and size[1] <= found.height):  # events show only the least size
            found = found.scaled_to(*size)
    elif inferred:
        raise InputError(f"{source.path} does not state its sensor's size, which --fov needs; add --size WxH")
    else:
        found = Camera.from_fov(fov_deg or 0, *size)
    return found.resized(*source.resize) if frames and source.resize else found
