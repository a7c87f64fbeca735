"""`midge convert`."""

import argparse
import logging

from midge.cli.options import add_source_arguments, open_source, progress

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser, events=True, frames=False)
    parser.add_argument("out", metavar="OUT", help="a .aedat4, .npz or .csv file; - is CSV on standard output")


def run(arguments: argparse.Namespace) -> None:
    from midge.app.convert import convert

    recording = open_source(arguments)
    count = convert(recording, arguments.out, progress=progress)
    if arguments.out != "-":
        left_out = "; its frames are left out" * recording.has_frames
        log.info("wrote %s events from %s to %s%s", f"{count:,}", recording.path, arguments.out, left_out)
