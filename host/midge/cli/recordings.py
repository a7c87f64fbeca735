"""The commands on recordings and photos that are not jobs: `midge info`, `convert`, `train` and `demo`."""

import argparse
import itertools
import json
import logging
import os
from typing import Any

from midge.cli.options import add_source_arguments, open_source
from midge.cli.progress import progress
from midge.options import parse_roi, refuse_idle

log = logging.getLogger(__name__)


def add_info(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser, "events", "frames")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--plot", metavar="FILE.png", help="draw event density and histograms of ON-OFF intervals")
    parser.add_argument("--roi", type=parse_roi, metavar="X,Y,W,H", help="plot only this region, such as one LED")
    parser.set_defaults(run=_info)


def _info(arguments: argparse.Namespace) -> None:
    from midge.app.info import info

    if arguments.plot is not None:
        from midge.app.plot import plot_info

        facts = plot_info(open_source(arguments), arguments.plot, roi=arguments.roi, progress=progress)
    else:
        refuse_idle("by itself, as it chooses what is drawn; add --plot FILE.png", roi=arguments.roi)
        facts = info(open_source(arguments), progress=progress)
    print(json.dumps(facts) if arguments.json else _describe(facts))


def _describe(facts: dict[str, Any]) -> str:
    lines = {
        "format": facts["format"],
        "size": f"{facts['width']}x{facts['height']}" + (" (inferred from the events)" * facts["size_inferred"]),
    }
    if facts["events"] or not facts["frames"]:
        lines["events"] = f"{facts['events']:,} ({facts['on_events']:,} ON)"
    if facts["frames"]:
        lines["frames"] = f"{facts['frames']:,}"
    if facts["start_us"] is not None:
        lines["start"] = f"{facts['start_us']} µs"
        lines["duration"] = f"{facts['duration_us'] / 1e6:.6f} s"
    if facts["steps_back"]:
        lines["steps back"] = f"{facts['steps_back']:,} (mended)"
    for interval, peak in facts.get("peaks", {}).items():
        if peak:
            lines[interval.replace("_", " ")] = (
                f"peak at {peak['position_us']:,.0f} µs, {peak['width_us']:,} µs wide, support {peak['support']:.0%}"
            )
    return "\n".join(f"{name:<13}{value}" for name, value in lines.items())


def add_convert(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser, "events")
    parser.add_argument("out", metavar="OUT", help="a .aedat4, .npz or .csv file; - is CSV on standard output")
    parser.set_defaults(run=_convert)


def _convert(arguments: argparse.Namespace) -> None:
    from midge.app.convert import convert

    recording = open_source(arguments, "events")
    count = convert(recording, arguments.out, progress=progress)
    if arguments.out != "-":
        log.info("wrote %s events from %s to %s", f"{count:,}", recording.path, arguments.out)


def add_train(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photos", metavar="PHOTOS", help="a folder of photos; folders inside it count too")
    parser.add_argument("--out", metavar="FILE", help="the weights file (default: weights.json, if that is not taken)")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="one seed gives one result (default: 0)")
    for name, default in (("generations", 200), ("islands", 6), ("particles", 64)):
        parser.add_argument(f"--{name}", type=int, default=default, metavar="N", help=f"default: {default}")
    parser.set_defaults(run=_train)


def _train(arguments: argparse.Namespace) -> None:
    from midge.corners.training import train

    names = (f"weights-{number}.json" if number > 1 else "weights.json" for number in itertools.count(1))
    out = arguments.out or next(name for name in names if not os.path.lexists(name))
    settings = {name: getattr(arguments, name) for name in ("seed", "generations", "islands", "particles")}
    training = train(arguments.photos, out, progress=progress, **settings)
    print(f"Corner quality on these {training.photos:,} photos, where 0 is random places and 1 is Harris's best:")
    print(f"  {training.quality:.3f} with the new weights, {training.shipped_quality:.3f} with midge's own")
    print(f"Use them with --weights {out}")


def add_demo(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--board", default="virtual", metavar="BOARD", help="auto, a serial port or virtual (default)")
    parser.add_argument("--report", default="midge-demo.html", metavar="F.html", help="default: midge-demo.html")
    parser.set_defaults(run=_demo)


def _demo(arguments: argparse.Namespace) -> None:
    from midge.app.demo import scores

    print(f"Simulated scenes, scored against their truth. Board: {arguments.board}.")
    for score in scores(arguments.board, arguments.report):
        print(f"\n{score.job}: {score.scene}")
        for name, figure in score.figures.items():
            print(f"  {figure:>10}  {name}")
        if score.checked:
            print(f"  {score.checked:>10,}  inputs on which the board agrees with the host in every bit", flush=True)
    print(f"\nOpen {arguments.report} to see them.")
