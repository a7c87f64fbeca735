"""The pose options of `midge markers`."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from midge.cli import options
from midge.errors import InputError

if TYPE_CHECKING:
    from midge.camera import Camera
    from midge.codes import Marker
    from midge.markers.pose.estimator import PoseEstimator

_WITHHELD = {
    "ambiguous": "ambiguous (the body is too flat or too far away)",
    "misfit": "did not fit (check position_m, the ids and the camera)",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_camera_arguments(parser, "turns on the pose of the bodies in --codes")
    parser.add_argument("--poses", metavar="FILE", help="write the poses to FILE; - is CSV on standard output")


def open_estimator(
    arguments: argparse.Namespace, camera: "Camera | None", codes: "Sequence[Marker] | None"
) -> "PoseEstimator | None":
    if arguments.poses:
        if camera is None:
            raise InputError("--poses needs the camera's calibration: add --camera FILE, or --fov DEG")
        if arguments.out and Path(arguments.out).resolve() == Path(arguments.poses).resolve():
            raise InputError(f"--out and --poses are both {arguments.out}; give each its own file")
    elif camera is None or not any(marker.body for marker in codes or ()):
        return None
    from midge.markers.pose.estimator import PoseEstimator

    assert camera
    return PoseEstimator(camera, codes)


def describe(estimator: "PoseEstimator") -> str:
    lines = []
    for body, counts in estimator.outcomes().items():
        parts = [
            f"{counts['reported']:,} poses" if any(counts.values()) else "4 of its LEDs were never in view at once"
        ]
        parts += [f"{counts[outcome]:,} more {why}" for outcome, why in _WITHHELD.items() if counts[outcome]]
        lines.append(f"{body}: {'; '.join(parts)}")
    return "\n".join(lines)
