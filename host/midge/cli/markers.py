import argparse
import contextlib
import itertools
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from midge.cli import options, outputs, poses

if TYPE_CHECKING:
    from midge.markers.tracker import MarkerTracker
    from midge.sources import Recording

_LISTED = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_source_arguments(parser, events=True, frames=False)
    book = parser.add_mutually_exclusive_group()
    book.add_argument("--codes", metavar="FILE", help="the markers' patterns, as TOML (default: the built-in book)")
    book.add_argument("--prophesee", action="store_true", help="read Prophesee's code instead of the built-in book")
    parser.add_argument(
        "--no-learn", dest="learn", action="store_false", help="ignore patterns that are not registered"
    )
    parser.add_argument(
        "--mains", choices=["auto", "none"], default="auto", help="auto ignores lamps at 100 and 120 Hz (default: auto)"
    )
    options.add_window_argument(parser, default=75)
    options.add_board_argument(parser)
    options.add_out_argument(parser)
    poses.add_arguments(parser)
    outputs.add_view_arguments(parser)
    outputs.add_mavlink_arguments(parser, ["landing", "position"])


def run(arguments: argparse.Namespace) -> None:
    from midge.board.link import connect_if
    from midge.codes import read_codes
    from midge.markers.tracker import ROW_DTYPE, MarkerTracker
    from midge.sinks import open_rows

    codes = None if arguments.codes is None else read_codes(arguments.codes)
    recording = options.open_source(arguments)
    recording.warm_up(lambda: MarkerTracker(recording.width, recording.height, codes).process)
    camera = options.open_camera(arguments, recording)
    estimator = poses.open_estimator(arguments, camera, codes)
    inputs = options.input_files(arguments, recording)
    with (
        open_rows(arguments.out, ROW_DTYPE, inputs=inputs) as sink,
        open_rows(arguments.poses, estimator.dtype if estimator else [], inputs=inputs) as pose_sink,
        connect_if(arguments.board) as board,
    ):
        tracker = MarkerTracker(
            recording.width,
            recording.height,
            codes,
            mains=arguments.mains,
            learn=arguments.learn,
            prophesee=arguments.prophesee,
            window_us=arguments.window_us,
            board=board,
        )
        with (
            outputs.autopilots(arguments, recording, camera, tracker.markers) as autopilots,
            outputs.viewing(arguments, recording, board, pattern_us=tracker.pattern_us) as show,
        ):
            for packet, rows in _tracked(tracker, recording):
                sink.write(rows)
                results = {"markers": rows}
                if estimator:
                    results["poses"] = estimator.process(rows)
                    pose_sink.write(results["poses"])
                for autopilot, result in itertools.product(autopilots, results.values()):
                    autopilot.update(result)
                if show:
                    show(events=packet, **results)
    found = len(tracker.tracks())
    summary = f"{found:,} marker{'s' * (found != 1)}, {sink.count:,} blinks in {tracker.events_in:,} events"
    with contextlib.redirect_stdout(sys.stderr if arguments.out or arguments.poses == "-" else sys.stdout):
        options.summarise(arguments, summary, board)
        if found and not arguments.out:
            _list_markers(tracker)
        if estimator:
            print(poses.describe(estimator))


def _tracked(tracker: "MarkerTracker", recording: "Recording") -> Iterator[tuple[Any, Any]]:
    from midge.events import NO_EVENTS

    for packet in options.progress(recording, "events"):
        yield packet, tracker.process(packet, until_us=recording.now_us if recording.live else None)
    yield NO_EVENTS, tracker.flush()


def _list_markers(tracker: "MarkerTracker") -> None:
    tracks = tracker.tracks()
    print(f"{'id':>6} {'x':>8} {'y':>8} {'radius':>7} {'period_us':>10}  last seen")
    for track in tracks[:_LISTED]:
        place = f"{track['x']:8.1f} {track['y']:8.1f} {track['radius']:7.1f} {track['period_us']:10.0f}"
        print(f"{track['id']:6} {place}  {track['age_us'] / 1000:.1f} ms before the end")
    if len(tracks) > _LISTED:
        print(f"and {len(tracks) - _LISTED:,} more; --out writes them all")
