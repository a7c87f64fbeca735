import argparse
import logging
from typing import TYPE_CHECKING

from midge.cli import options, outputs

if TYPE_CHECKING:
    from midge.intruders.packets import Rows

log = logging.getLogger(__name__)
_LISTED = 20
_NOTICE_EVERY_US = 1_000_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_source_arguments(parser, events=True, frames=False)
    parser.add_argument(
        "--gamma",
        type=float,
        default=1.0,
        metavar="G",
        help="the share of the events to use (default: 1). On a live source it drops further if it must, to keep up",
    )
    parser.add_argument(
        "--preset", choices=["default", "paper"], default="default", help="paper runs the paper's scheme alone"
    )
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="of the sampling by --gamma (default: 0)")
    parser.add_argument("--no-gyro", dest="use_gyro", action="store_false", help="ignore the recording's gyro")
    options.add_out_argument(parser)
    outputs.add_view_arguments(parser)


class _Sightings:
    """The first and last rows of the first few intruders."""

    def __init__(self) -> None:
        self._spans: dict[int, list[tuple[int, float, float]]] = {}

    def add(self, rows: "Rows") -> None:
        for t_us, number, x, y, *_ in rows.tolist():
            if number in self._spans or len(self._spans) < _LISTED:
                self._spans.setdefault(number, [(t_us, x, y)] * 2)[1] = t_us, x, y

    def print(self) -> None:
        print(f"{'id':>6} {'first t_us':>17} {'seconds':>8}  from x, y   to x, y")
        for number, ((start_us, *start), (end_us, *end)) in self._spans.items():
            places = "  ".join(f"{x:4.0f}, {y:4.0f}" for x, y in (start, end))
            print(f"{number:6} {start_us:17} {(end_us - start_us) / 1e6:8.2f}  {places}")


def run(arguments: argparse.Namespace) -> None:
    from midge.intruders.monitor import IntruderMonitor
    from midge.intruders.packets import ROW_DTYPE
    from midge.sinks import open_rows

    recording = options.open_source(arguments)
    monitor = IntruderMonitor(
        recording.width,
        recording.height,
        arguments.gamma,
        preset=arguments.preset,
        seed=arguments.seed,
        imu=recording.imu() if arguments.use_gyro else (),
        keep_up=recording.live,
    )
    sightings, noticed_us = _Sightings(), None
    with (
        open_rows(arguments.out, ROW_DTYPE, inputs=recording.files) as sink,
        outputs.viewing(arguments, recording) as show,
    ):
        for packet in options.progress(recording, "events"):
            now_us = recording.now_us
            behind_us = round(recording.lag_s(now_us) * 1e6) if recording.live else 0
            rows = monitor.process(packet, until_us=now_us if recording.live else None, behind_us=behind_us)
            sink.write(rows)
            if not arguments.out:
                sightings.add(rows)
            if show:
                show(events=packet, intruders=rows)
            if monitor.gamma < arguments.gamma and (noticed_us is None or now_us - noticed_us >= _NOTICE_EVERY_US):
                noticed_us = now_us
                log.warning("shedding %.0f%% of the events to keep up", 100 * (1 - monitor.gamma))
    count = monitor.intruders_seen
    summary = f"{count:,} intruder{'s' * (count != 1)}, {sink.count:,} boxes in {monitor.events_in:,} events"
    options.summarise(arguments, summary + f", of which {monitor.shed_share:.1%} were shed" * (monitor.shed_share > 0))
    if count and not arguments.out:
        sightings.print()
        if count > _LISTED:
            print(f"and {count - _LISTED:,} more; --out writes them all")
