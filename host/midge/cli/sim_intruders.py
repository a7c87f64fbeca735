import argparse

from midge.cli import options
from midge.sim.intruder_kinds import KINDS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = "; ".join(f"{name}: {what}" for name, what in KINDS.items())
    parser.add_argument("--out", required=True, metavar="FOLDER", help="a new folder, for events.npz and truth.csv")
    parser.add_argument(
        "--kind", choices=KINDS, default="daylight", metavar="KIND", help=f"{kinds} (default: daylight)"
    )
    parser.add_argument("--empty", action="store_true", help="leave the intruders out")
    parser.add_argument("--photo", metavar="FILE", help="the background (default: a made-up yard)")
    parser.add_argument("--size", type=options.parse_size, default=(346, 260), metavar="WxH", help="default: 346x260")
    parser.add_argument("--duration-ms", type=int, default=4000, metavar="N", help="default: 4000")
    parser.add_argument("--seed", type=int, default=0, metavar="N")


def run(arguments: argparse.Namespace) -> None:
    from midge.sim.intruders import TRUTH_DTYPE, IntruderScene
    from midge.sinks import open_events, open_rows
    from midge.sources import read
    from midge.staging import new_folder

    photo = None if arguments.photo is None else next(read(arguments.photo).frames()).pixels
    scene = IntruderScene(
        arguments.kind, arguments.seed, arguments.size, arguments.duration_ms / 1000, empty=arguments.empty, photo=photo
    )
    folder = new_folder(arguments.out)
    with open_events(folder / "events.npz", *arguments.size) as events:
        for packet in options.progress(scene, "events"):
            events.write(packet)
    with open_rows(folder / "truth.csv", TRUTH_DTYPE) as truth:
        truth.write(scene.truth())
    print(f"{events.count:,} simulated events and their truth are in {folder}")
