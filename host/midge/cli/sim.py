"""`midge sim SCENE`. A kind of scene is two functions here, and one line in SCENES."""

import argparse
from pathlib import Path

from midge.cli.options import parse_size
from midge.cli.progress import progress
from midge.errors import InputError
from midge.sim.kinds import KINDS, OBSTACLE_KINDS


def add_markers(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", required=True, metavar="FOLDER", help="a new folder, for events.npz and truth.csv")
    parser.add_argument("--count", type=int, metavar="N", help="how many LEDs (default: 8, or all of --codes)")
    book = parser.add_mutually_exclusive_group()
    book.add_argument("--codes", metavar="FILE", help="their patterns (default: the built-in book)")
    book.add_argument("--unknown", action="store_true", help="give them patterns that the tracker has to learn")
    parser.add_argument("--size", type=parse_size, default=(640, 480), metavar="WxH", help="default: 640x480")
    parser.add_argument("--duration-ms", type=int, default=500, metavar="N", help="default: 500")
    parser.add_argument("--speed", type=float, default=300.0, metavar="PX_S", help="in px/s (default: 300)")
    parser.add_argument(
        "--radius", type=float, nargs=2, default=(2.0, 5.0), metavar=("LEAST", "MOST"), help="in px (default: 2 5)"
    )
    parser.add_argument("--crossing", action="store_true", help="let their paths cross, and leave the view")
    parser.add_argument("--old-sensor", action="store_true", help="slow pixels, which need a unit of 600 µs or more")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    parser.set_defaults(run=_markers)


def _markers(arguments: argparse.Namespace) -> None:
    from midge.app.scenes import write_events
    from midge.codes import as_markers
    from midge.sim import markers as scenes
    from midge.sim.sensor import Sensor

    markers = as_markers(arguments.codes)
    count = (len(markers) if arguments.codes else 8) if arguments.count is None else arguments.count
    if not 1 <= count <= len(markers):
        raise InputError(f"--count is from 1 to {len(markers)}, the number of codes, not {count}")
    width, height = arguments.size
    scene = scenes.orbits(
        scenes.unknown_markers(count, abs(arguments.seed)) if arguments.unknown else markers[:count],
        scenes.old_sensor(width, height) if arguments.old_sensor else Sensor(width, height),
        arguments.duration_ms * 1000,
        speed_px_s=arguments.speed,
        radius_px=tuple(arguments.radius),
        crossing=arguments.crossing,
        seed=arguments.seed,
    )
    truths = (scene.truth(led) for led in scene.leds)
    events = write_events(arguments.out, arguments.size, progress(scene.packets(), "events"), truths)
    print(f"{events:,} simulated events of {count:,} LEDs and their truth are in {arguments.out}")


def add_intruders(parser: argparse.ArgumentParser) -> None:
    kinds = "; ".join(f"{name}: {what}" for name, what in KINDS.items())
    parser.add_argument("--out", required=True, metavar="FOLDER", help="a new folder, for events.npz and truth.csv")
    parser.add_argument(
        "--kind", choices=KINDS, default="daylight", metavar="KIND", help=f"{kinds} (default: daylight)"
    )
    parser.add_argument("--empty", action="store_true", help="leave the intruders out")
    parser.add_argument("--photo", metavar="FILE", help="the background (default: a made-up yard)")
    parser.add_argument("--size", type=parse_size, default=(346, 260), metavar="WxH", help="default: 346x260")
    parser.add_argument("--duration-ms", type=int, default=4000, metavar="N", help="default: 4000")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    parser.set_defaults(run=_intruders)


def _intruders(arguments: argparse.Namespace) -> None:
    from midge.app.scenes import write_events
    from midge.sim.intruders import IntruderScene
    from midge.sources import read

    photo = None if arguments.photo is None else next(read(arguments.photo).frames()).pixels
    scene = IntruderScene(
        arguments.kind, arguments.seed, arguments.size, arguments.duration_ms / 1000, empty=arguments.empty, photo=photo
    )
    events = write_events(arguments.out, arguments.size, progress(scene, "events"), [scene.truth()])
    print(f"{events:,} simulated events and their truth are in {arguments.out}")


def add_zoom(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photo", metavar="PHOTO", help="the wall that the camera nears")
    parser.add_argument("--out", required=True, metavar="FOLDER", help="a new folder, for frames/ and truth.csv")
    parser.add_argument("--size", type=parse_size, default=(160, 120), metavar="WxH", help="default: 160x120")
    parser.add_argument("--first-ttc", type=int, default=100, metavar="FRAMES", help="in frame 1 (default: 100)")
    parser.add_argument("--last-ttc", type=int, default=5, metavar="FRAMES", help="in the last frame (default: 5)")
    parser.add_argument("--rough", action="store_true", help="swing the speed and the exposure, slide and roll")
    parser.add_argument("--noise", type=float, default=2.0, metavar="LEVELS", help="in grey levels (default: 2)")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    parser.set_defaults(run=_zoom)


def _zoom(arguments: argparse.Namespace) -> None:
    import numpy as np

    from midge.app.scenes import write_frames
    from midge.sim.zoom import Approach
    from midge.sources import read

    approach = Approach(
        arguments.size, arguments.first_ttc, arguments.last_ttc, arguments.rough, arguments.noise, arguments.seed
    )
    photo = next(read(arguments.photo).frames()).pixels
    truth = np.array(list(enumerate(approach.ttc_frames().round(3), 1)), [("frame", "<i8"), ("ttc_frames", "<f8")])
    write_frames(arguments.out, progress(approach.frames(photo), "frames"), truth)
    print(f"{len(truth) + 1:,} simulated frames and their truth are in {arguments.out}")


def add_obstacles(parser: argparse.ArgumentParser) -> None:
    kinds = "; ".join(f"{name}: {what}" for name, what in OBSTACLE_KINDS.items())
    parser.add_argument("--out", required=True, metavar="FOLDER", help="a new folder, for frames/ and truth.csv")
    parser.add_argument("--kind", choices=OBSTACLE_KINDS, default="box", metavar="KIND", help=f"{kinds} (default: box)")
    parser.add_argument("--photos", metavar="FOLDER", help="images for the floor and the walls (default: painted ones)")
    parser.add_argument("--size", type=parse_size, default=(160, 120), metavar="WxH", help="default: 160x120")
    parser.add_argument("--noise", type=float, default=2.0, metavar="LEVELS", help="in grey levels (default: 2)")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    parser.set_defaults(run=_obstacles)


def _obstacles(arguments: argparse.Namespace) -> None:
    from midge.app.scenes import write_frames
    from midge.sim.obstacles import FOV_DEG, FPS, Drive
    from midge.sources import read

    if arguments.photos is not None and not Path(arguments.photos).is_dir():
        raise InputError(f"{arguments.photos} is not a folder; give --photos a folder of images")
    photos = [] if arguments.photos is None else [frame.pixels for frame in read(arguments.photos).frames()]
    drive = Drive(arguments.kind, arguments.seed, arguments.size, arguments.noise, photos)
    write_frames(arguments.out, progress(drive.frames(), "frames"), drive.truth())
    print(f"{len(drive.poses):,} simulated frames (--fps {FPS} --fov {FOV_DEG}) and their truth are in {arguments.out}")


SCENES = {
    "markers": (add_markers, "blinking LEDs in front of an event camera"),
    "intruders": (add_intruders, "people, animals and drones in a yard, seen from a drone"),
    "zoom": (add_zoom, "a camera that nears a photo"),
    "obstacles": (add_obstacles, "a camera that drives at an obstacle in a 3-D room"),
}


def add_sim(parser: argparse.ArgumentParser) -> None:
    scenes = parser.add_subparsers(metavar="SCENE", required=True)
    for name, (add, summary) in SCENES.items():
        add(scenes.add_parser(name, help=summary, description=summary))
