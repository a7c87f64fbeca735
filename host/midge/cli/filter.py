import argparse

from midge.cli import options, outputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_source_arguments(parser, events=True, frames=False)
    options.add_window_argument(parser)
    options.add_board_argument(parser)
    options.add_out_argument(parser)
    outputs.add_view_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from midge.board.link import connect_if
    from midge.labeling.filter import LabelingFilter
    from midge.sinks import open_events

    recording = options.open_source(arguments)
    with (
        open_events(arguments.out, recording.width, recording.height, inputs=recording.files) as sink,
        connect_if(arguments.board) as board,
        outputs.viewing(arguments, recording, board) as show,
    ):
        recording.warm_up(lambda: LabelingFilter(recording.width, recording.height).process)
        labeling = LabelingFilter(recording.width, recording.height, arguments.window_us, board)
        for packet in options.progress(recording, "events"):
            kept = labeling.process(packet)
            sink.write(kept)
            if show:
                show(packet["t"].item(-1) if len(packet) else None, events=kept)
        sink.write(labeling.flush())
    share = sink.count / max(labeling.events_in, 1)
    options.summarise(arguments, f"kept {sink.count:,} of {labeling.events_in:,} events ({share:.1%})", board)
