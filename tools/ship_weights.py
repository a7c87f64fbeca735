"""Train on the photos that are not held out, and write the weights that midge ships: `python -m tools.ship_weights`."""

from pathlib import Path

import midge
from midge.cli.progress import progress
from tools.photos import photo_files

PER_LINE = 25  # one gradient's window


def main() -> None:
    training = midge.train(photo_files(held_out=False), progress=progress)
    weights, lines = list(training.weights), []
    for output in ("dx", "dy"):
        for name, count in (("Ix", PER_LINE), ("Iy", PER_LINE), ("bias", 1)):
            lines += [f"    # {output}: {name}", "    " + " ".join(f"{weights.pop(0)}," for _ in range(count))]
    lines += ["    # drift", "    " + " ".join(f"{weight}," for weight in weights)]
    head = ['"""ACT-CORNER\'s weights, written by tools/ship_weights.py."""', "", "# fmt: off", "TRAINED = ("]
    Path(__file__).parents[1].joinpath("shared/midge_core/weights.py").write_text("\n".join([*head, *lines, ")", ""]))
    print(f"quality {training.quality:.3f} on {training.photos} training photos")


if __name__ == "__main__":
    main()
