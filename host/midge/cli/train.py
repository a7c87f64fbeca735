import argparse

from midge.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photos", metavar="PHOTOS", help="a folder of photos; folders inside it count too")
    parser.add_argument("--out", metavar="FILE", help="the weights file (default: weights.json, if that is not taken)")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="one seed gives one result (default: 0)")
    for name, default in (("generations", 200), ("islands", 6), ("particles", 64)):
        parser.add_argument(f"--{name}", type=int, default=default, metavar="N", help=f"default: {default}")


def run(arguments: argparse.Namespace) -> None:
    import itertools
    import os

    from midge.corners.training import train

    names = (f"weights-{number}.json" if number > 1 else "weights.json" for number in itertools.count(1))
    out = arguments.out or next(name for name in names if not os.path.lexists(name))
    training = train(
        arguments.photos,
        out,
        seed=arguments.seed,
        generations=arguments.generations,
        islands=arguments.islands,
        particles=arguments.particles,
        progress=options.progress,
    )
    print(f"Corner quality on these {training.photos:,} photos, where 0 is random places and 1 is Harris's best:")
    print(f"  {training.quality:.3f} with the new weights, {training.shipped_quality:.3f} with midge's own")
    print(f"Use them with --weights {out}")
