"""The flags that send a job's results to a page or an autopilot."""

import argparse
import contextlib
import logging
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from midge.cli.options import input_files
from midge.errors import InputError

if TYPE_CHECKING:
    from midge.autopilot.steering import Autopilot
    from midge.board.link import Board
    from midge.camera import Camera
    from midge.codes import Marker
    from midge.sources import Recording

log = logging.getLogger(__name__)


def add_view_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("seeing it")
    group.add_argument("--view", action="store_true", help="serve a live page on 127.0.0.1; a file plays in real time")
    group.add_argument("--view-port", type=int, default=0, metavar="N", help="its port (default: any that is free)")
    group.add_argument("--report", metavar="F.html", help="write the same page as one file, with a time slider")


def add_mavlink_arguments(parser: argparse.ArgumentParser, sends: Sequence[str]) -> None:
    group = parser.add_argument_group("sending to an autopilot")
    group.add_argument("--mavlink", metavar="URL", help="udpout:HOST:PORT, udpin:HOST:PORT, tcp:HOST:PORT or PORT,BAUD")
    group.add_argument("--autopilot", type=str.lower, choices=["ardupilot", "px4"])
    group.add_argument("--send", type=str.lower, choices=sends)
    group.add_argument("--rate", type=float, default=30, metavar="HZ", help="messages a second (default: 30)")
    group.add_argument(
        "--mount", default="down", metavar="HOW", help="down (the default), forward, up, or ROLL,PITCH,YAW in degrees"
    )
    parser.set_defaults(target=None, camera_at=None)
    if "position" in sends:
        group.add_argument("--target", metavar="ID|BODY", help="the one marker or body to steer by")
        group.add_argument("--camera-at", metavar="N,E,D", help="for a position: the camera's place, in metres")


@contextlib.contextmanager
def viewing(
    arguments: argparse.Namespace,
    recording: "Recording",
    board: "Board | None" = None,
    **options: Any,
) -> Iterator[Callable[..., None] | None]:
    """Gives `Viewer.show`, or None when nobody will look."""
    if not (arguments.view or arguments.report):
        yield None
        return
    from midge.viewer.viewer import Viewer

    port = arguments.view_port if arguments.view else None
    inputs = input_files(arguments, recording)
    with Viewer(recording, port=port, report=arguments.report, board=board, inputs=inputs, **options) as viewer:
        if viewer.url:
            log.info("the page is at %s", viewer.url)
            if sys.stderr.isatty():
                _open_browser(viewer.url)
        yield viewer.show


def _open_browser(url: str) -> None:
    """From another process, since a browser may print among the rows, or be a text browser that takes the terminal."""
    import subprocess

    nowhere = subprocess.DEVNULL
    subprocess.Popen([sys.executable, "-m", "webbrowser", url], stdin=nowhere, stdout=nowhere, stderr=nowhere)


@contextlib.contextmanager
def autopilots(
    arguments: argparse.Namespace, recording: "Recording", camera: "Camera | None", markers: Sequence["Marker"] = ()
) -> Iterator[list["Autopilot"]]:
    routes = _routes(arguments, markers)
    if not routes:
        yield []
        return
    from midge.autopilot.mount import three_numbers
    from midge.autopilot.steering import Autopilot

    place_m = arguments.camera_at and three_numbers(arguments.camera_at, "NORTH,EAST,DOWN in metres")
    options = {"autopilot": arguments.autopilot, "send": arguments.send, "mount": arguments.mount}
    options |= {"camera": camera, "camera_at_m": place_m, "rate_hz": arguments.rate}
    with contextlib.ExitStack() as stack:
        links = [stack.enter_context(Autopilot(url, recording, target=target, **options)) for target, url in routes]
        yield links
    for (_, url), link in zip(routes, links, strict=True):
        log.info("sent %s messages to %s", f"{link.sent:,}", url)


def _routes(arguments: argparse.Namespace, markers: Sequence["Marker"]) -> list[tuple[int | str | None, str]]:
    """Each target with its URL. A codes file's URLs are used only for positions, and only when those are asked for."""
    if not (arguments.mavlink or arguments.send or arguments.autopilot or arguments.target):
        return []
    target, bodies = arguments.target, {marker.body for marker in markers}
    if target is not None and target not in bodies:
        target = int(target) if re.fullmatch(r"-?\d{1,10}", target) else None
        if target is None or (target >= 0 and target not in {marker.id for marker in markers}):
            raise InputError(f"--target {arguments.target} is neither a registered id nor a body in the codes file")
    if isinstance(target, str) and not (arguments.camera or arguments.fov):
        raise InputError("a body's pose needs --camera FILE or --fov DEG")
    if arguments.mavlink:
        return [(target, arguments.mavlink)]
    urls = {
        m.body: m.mavlink for m in markers if m.mavlink and arguments.send == "position" and target in (None, m.body)
    }
    if not urls:
        raise InputError("there is nowhere to send to; add --mavlink URL")
    return list(urls.items())
