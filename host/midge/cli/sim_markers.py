import argparse

from midge.cli import options
from midge.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", required=True, metavar="FOLDER", help="a new folder, for events.npz and truth.csv")
    parser.add_argument("--count", type=int, metavar="N", help="how many LEDs (default: 8, or all of --codes)")
    book = parser.add_mutually_exclusive_group()
    book.add_argument("--codes", metavar="FILE", help="their patterns (default: the built-in book)")
    book.add_argument("--unknown", action="store_true", help="give them patterns that the tracker has to learn")
    parser.add_argument("--size", type=options.parse_size, default=(640, 480), metavar="WxH", help="default: 640x480")
    parser.add_argument("--duration-ms", type=int, default=500, metavar="N", help="default: 500")
    parser.add_argument("--speed", type=float, default=300.0, metavar="PX_S", help="in px/s (default: 300)")
    parser.add_argument(
        "--radius", type=float, nargs=2, default=(2.0, 5.0), metavar=("LEAST", "MOST"), help="in px (default: 2 5)"
    )
    parser.add_argument("--crossing", action="store_true", help="let their paths cross, and leave the view")
    parser.add_argument("--old-sensor", action="store_true", help="slow pixels, which need a unit of 600 µs or more")
    parser.add_argument("--seed", type=int, default=0, metavar="N")


def run(arguments: argparse.Namespace) -> None:
    from midge.codes import as_markers
    from midge.sim import markers as scenes
    from midge.sim.sensor import Sensor
    from midge.sinks import open_events, open_rows
    from midge.staging import new_folder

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
    folder = new_folder(arguments.out)
    with open_events(folder / "events.npz", width, height) as events:
        for packet in options.progress(scene.packets(), "events"):
            events.write(packet)
    with open_rows(folder / "truth.csv", scenes.TRUTH_DTYPE) as truth:
        for led in scene.leds:
            truth.write(scene.truth(led))
    print(f"{events.count:,} simulated events of {count:,} LEDs and their truth are in {folder}")
