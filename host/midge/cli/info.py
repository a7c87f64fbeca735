"""`midge info`."""

import argparse
import json
from typing import Any

from midge.cli.options import add_source_arguments, open_source, parse_roi, progress
from midge.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser, events=True, frames=True)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--plot", metavar="FILE.png", help="draw event density and histograms of ON-OFF intervals")
    parser.add_argument("--roi", type=parse_roi, metavar="X,Y,W,H", help="plot only this region, such as one LED")


def run(arguments: argparse.Namespace) -> None:
    from midge.app.info import info

    if arguments.plot:
        from midge.app.plot import plot_info

        facts = plot_info(open_source(arguments), arguments.plot, roi=arguments.roi, progress=progress)
    elif arguments.roi:
        raise InputError("--roi chooses what --plot draws; add --plot FILE.png")
    else:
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
