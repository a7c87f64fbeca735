import argparse
import dataclasses
import json

from midge.cli import options
from midge.errors import MidgeError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Without SOURCE, every kernel runs on built-in edge cases."
    options.add_source_arguments(parser, events=True, frames=True, optional=True)
    options.add_board_argument(parser, default="auto")
    parser.add_argument("--kernel", metavar="NAME", help="corners, flow or filter (default: filter for events)")
    options.add_weights_argument(parser)
    options.add_window_argument(parser)
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def run(arguments: argparse.Namespace) -> None:
    from midge.app.verify import Verification, VerificationError, verify

    try:
        report = verify(
            options.open_source(arguments) if arguments.source else None,
            board=arguments.board,
            kernel=arguments.kernel,
            weights=arguments.weights,
            window_us=arguments.window_us,
            progress=options.progress,
        )
    except (MidgeError, OSError) as error:
        unknown = dict.fromkeys(field.name for field in dataclasses.fields(Verification))  # 0 would read as a pass
        result = dataclasses.asdict(error.report) if isinstance(error, VerificationError) else unknown
        if arguments.json:
            print(json.dumps(result | {"error": str(error)}))
        raise
    if arguments.json:
        print(json.dumps(dataclasses.asdict(report) | {"error": None}))
        return
    print(f"{report.compared:,} {report.unit}: the {report.build} build on {report.board} agrees in every bit")
    if report.clock_hz and arguments.source:
        print(f"{report.cycles_each:,.0f} cycles each at {report.clock_hz / 1e6:g} MHz, the link excluded")
