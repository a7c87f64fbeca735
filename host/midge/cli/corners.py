import argparse

from midge.cli import options, outputs

UNTIMED_FRAME_US = 100_000  # how long the page shows each of a folder's photos


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_source_arguments(parser, events=False, frames=True)
    options.add_weights_argument(parser)
    options.add_board_argument(parser)
    options.add_out_argument(parser)
    outputs.add_view_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    import numpy as np

    from midge.board.link import connect_if
    from midge.corners.finder import CornerFinder
    from midge.sinks import open_rows
    from midge_core._kernels import CORNER_COUNT

    recording = options.open_source(arguments)
    weights = CornerFinder(arguments.weights).weights
    rows = np.empty(CORNER_COUNT, [("frame", "<i8"), ("x", "<i4"), ("y", "<i4")])
    frames = found = 0
    with (
        open_rows(arguments.out, rows.dtype, inputs=options.input_files(arguments, recording)) as sink,
        connect_if(arguments.board) as board,
        outputs.viewing(arguments, recording, board) as show,
    ):
        finder = CornerFinder(weights, board)
        for frame in options.progress(recording.frames(), "frames"):
            rows["frame"], (rows["x"], rows["y"]) = frame.index, finder.process(frame.pixels, frame.index).T
            sink.write(rows)
            if show:
                t_us = frame.index * UNTIMED_FRAME_US if frame.t_us is None else frame.t_us
                show(t_us, frame=frame.pixels, corners=rows.copy())
            frames, found = frames + 1, found + finder.found
    options.summarise(arguments, f"{sink.count:,} places in {frames:,} frames, {found:,} of them corners", board)
