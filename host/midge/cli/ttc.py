import argparse
import math
from typing import TYPE_CHECKING

from midge.cli import options, outputs
from midge.errors import InputError

if TYPE_CHECKING:
    from midge_core.contact import Estimate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "SOURCE may also be an AEDAT 4 file with frames, or webcam:N."
    options.add_source_arguments(parser, events=False, frames=True)
    parser.add_argument(
        "--roi", type=options.parse_roi, metavar="X,Y,W,H", help="watch only this part, counted after --resize"
    )
    options.add_camera_arguments(parser, "removes lens distortion")
    parser.add_argument(
        "--gyro", metavar="FILE", help="CSV of t_us,gyro_x,gyro_y,gyro_z in rad/s, or an AEDAT file; removes rotation"
    )
    options.add_weights_argument(parser)
    options.add_board_argument(parser)
    options.add_out_argument(parser)
    outputs.add_view_arguments(parser)
    outputs.add_mavlink_arguments(parser, ["flow"])


def describe(estimate: "Estimate") -> str:
    if math.isinf(estimate.ttc_s):
        return "hovering"
    what = "to contact" if estimate.ttc_s > 0 else "from contact, receding"
    return f"{abs(estimate.ttc_s):.3g} ± {estimate.ttc_sigma_s:.2g} s {what}"


def run(arguments: argparse.Namespace) -> None:
    import numpy as np

    from midge.board.link import connect_if
    from midge.sinks import open_rows
    from midge.ttc.estimator import TimeToContact
    from midge_core.contact import Estimate

    recording = options.open_source(arguments)
    if arguments.send and (arguments.gyro or arguments.roi):
        raise InputError("an autopilot wants the whole image's flow, with rotation left in; leave out --gyro and --roi")
    camera = options.open_camera(arguments, recording, frames=True)
    camera = camera.resized(*arguments.resize) if camera and arguments.resize else camera
    estimator = TimeToContact(roi=arguments.roi, camera=camera, gyro=arguments.gyro, weights=arguments.weights)
    columns = [(name, "<i4" if name == "points" else "<f4") for name in Estimate._fields]
    dtype = np.dtype([("frame", "<i8"), ("t_s", "<f8"), *columns])
    inputs = options.input_files(arguments, recording)
    frames, known, last = 0, 0, ""
    with (
        open_rows(arguments.out, dtype, inputs=inputs) as sink,
        connect_if(arguments.board) as estimator.board,
        outputs.autopilots(arguments, recording, camera) as autopilots,
        outputs.viewing(arguments, recording, estimator.board) as show,
    ):
        for frame in options.progress(recording.frames(), "frames"):
            if frame.t_us is None:
                raise InputError(f"{recording.path}: images have no times; give their rate, such as --fps 30")
            estimate = estimator.update(frame.pixels, frame.t_us, index=frame.index)
            rows = np.array([(frame.index, frame.t_us / 1e6, *estimate)] if frames else [], dtype)
            for autopilot in autopilots:
                autopilot.update(rows)
            sink.write(rows)
            if show:
                show(frame.t_us, frame=frame.pixels, ttc=rows, vectors=estimator.vectors)
            frames += 1
            if estimate.points:
                known, last = known + 1, f"; at frame {frame.index}, {describe(estimate)}"
        if frames < 2 and not recording.live:
            raise InputError(f"{recording.path}: optic flow needs two frames or more; give a video or a folder")
        if estimator.gyro and estimator.gyro.gaps and not estimator.gyro.covered:
            raise InputError(f"{arguments.gyro}: no sample falls among the frames; put its times on their clock")
    options.summarise(arguments, f"{frames:,} frames, {known:,} with an estimate{last}", estimator.board)
