"""The command of any job: its own options, and those of the outputs that its tables feed."""

import argparse
import logging
import sys
from typing import TYPE_CHECKING, Any

from midge.cli.options import add_options, add_source_arguments, given, open_source
from midge.cli.progress import progress
from midge.errors import InputError
from midge.job import Job, Options
from midge.options import keyword_of, refuse_idle

if TYPE_CHECKING:
    from midge.board.link import Board

log = logging.getLogger(__name__)

_BOARD: Options = {
    "--board": {
        "metavar": "BOARD",
        "help": "auto, a serial port or virtual; also run the kernels there, and check every bit against the host",
    }
}
_VIEW: Options = {
    "--view": {"action": "store_true", "help": "serve a live page on 127.0.0.1; a file plays in real time"},
    "--view-port": {"type": int, "metavar": "N", "help": "its port (default: any that is free)"},
    "--report": {"metavar": "F.html", "help": "write the same page as one file, with a time slider"},
}
_LINK: Options = {
    "--mavlink": {"metavar": "URL", "help": "udpout:HOST:PORT, udpin:HOST:PORT, tcp:HOST:PORT or PORT,BAUD"},
    "--autopilot": {"type": str.lower, "choices": ["ardupilot", "px4"]},
    "--rate": {"type": float, "metavar": "HZ", "help": "messages a second (default: 30)"},
    "--mount": {
        "metavar": "HOW",
        "help": "down, forward, up, or ROLL,PITCH,YAW in degrees (default: down; for obstacles, forward)",
    },
}
_TARGET: Options = {"--target": {"metavar": "ID|BODY", "help": "the one marker or body to steer by"}}
_CAMERA_AT: Options = {"--camera-at": {"metavar": "N,E,D", "help": "for a position: the camera's place, in metres"}}
_BY_SEND: dict[str, Options] = {"landing": _TARGET, "position": {**_TARGET, **_CAMERA_AT}}  # besides those of the link
_AUTOPILOT_KEYWORDS = {"mavlink": "url", "rate": "rate_hz", "camera_at": "camera_at_m"}


def add_arguments(parser: argparse.ArgumentParser, kind: type[Job]) -> None:
    add_source_arguments(parser, kind.takes)
    add_options(parser, {**kind.options, **(_BOARD if kind.on_board else {})})
    for table in kind.tables:
        if table.flag:
            text = f"write the {table.name} to FILE; - is CSV on standard output"
            add_options(parser, {table.flag: {"metavar": "FILE", "help": text}})
    add_options(parser.add_argument_group("seeing it"), _VIEW)
    if sends := list(dict.fromkeys(send for table in kind.tables for send in table.sends)):
        group = parser.add_argument_group("sending to an autopilot")
        add_options(group, {"--send": {"type": str.lower, "choices": sends}, **_LINK})
        add_options(group, {flag: keywords for send in sends for flag, keywords in _BY_SEND.get(send, {}).items()})
    parser.set_defaults(run=lambda arguments: run(arguments, kind))


def run(arguments: argparse.Namespace, kind: type[Job]) -> None:
    from midge.app import run as loop

    flags = vars(arguments)
    files = {table.name: flags[key] for table in kind.tables if table.flag and (key := keyword_of(table.flag)) in flags}
    if list(files.values()).count("-") > 1:
        raise InputError("standard output is named for two outputs; give each its own file")
    if "view" not in flags:
        refuse_idle("without --view", view_port=flags.get("view_port"))
    view_port, steering = flags.get("view_port", 0) if "view" in flags else None, _steering(arguments)
    source = open_source(arguments, kind.takes, paced="view" in flags and not steering)  # steering is never implied
    outputs = loop.Outputs(files, view_port, flags.get("report"), steering, on_page=_announce)
    options = given(arguments, kind.options)
    job, board = loop.run(kind, source, options, board=flags.get("board"), outputs=outputs, progress=progress)
    headline, *lines = job.summary()
    is_main_result = "out" not in flags and "-" not in files.values()
    print(headline + _agreement(board), *lines, sep="\n", file=sys.stdout if is_main_result else sys.stderr)


def _steering(arguments: argparse.Namespace) -> dict[str, Any]:
    flags = given(arguments, {**_LINK, **_TARGET, **_CAMERA_AT})
    if "send" not in arguments:
        refuse_idle("without --send, which says what to send", **flags)
        return {}
    used = given(arguments, {**_LINK, **_BY_SEND.get(arguments.send, {})})
    refuse_idle(f"with --send {arguments.send}", **{name: flags[name] for name in flags.keys() - used.keys()})
    if "camera_at" in flags:
        from midge.autopilot.mount import three_numbers

        flags["camera_at"] = three_numbers(flags["camera_at"], "NORTH,EAST,DOWN in metres")
    return {"send": arguments.send} | {_AUTOPILOT_KEYWORDS.get(name, name): value for name, value in flags.items()}


def _announce(url: str) -> None:
    """The browser gets its own process, since it may print among the rows, or be one that takes the terminal."""
    import subprocess

    log.info("the page is at %s", url)
    if sys.stderr.isatty():
        nowhere = subprocess.DEVNULL
        subprocess.Popen([sys.executable, "-m", "webbrowser", url], stdin=nowhere, stdout=nowhere, stderr=nowhere)


def _agreement(board: "Board | None") -> str:
    if board is None:
        return ""
    checked = f" of the {board.compared:,} checked" if board.sensing else ""
    return f"; the {board.info.build} build on {board.info.name} agrees in every bit{checked}"
