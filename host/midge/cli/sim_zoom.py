import argparse

from midge.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photo", metavar="PHOTO", help="the wall that the camera nears")
    parser.add_argument("--out", required=True, metavar="FOLDER", help="a new folder, for frames/ and truth.csv")
    parser.add_argument("--size", type=options.parse_size, default=(160, 120), metavar="WxH", help="default: 160x120")
    parser.add_argument("--first-ttc", type=int, default=100, metavar="FRAMES", help="in frame 1 (default: 100)")
    parser.add_argument("--last-ttc", type=int, default=5, metavar="FRAMES", help="in the last frame (default: 5)")
    parser.add_argument("--rough", action="store_true", help="swing the speed and the exposure, slide and roll")
    parser.add_argument("--noise", type=float, default=2.0, metavar="LEVELS", help="in grey levels (default: 2)")
    parser.add_argument("--seed", type=int, default=0, metavar="N")


def run(arguments: argparse.Namespace) -> None:
    import cv2
    import numpy as np

    from midge.sim.zoom import Approach
    from midge.sinks import open_rows
    from midge.sources import read
    from midge.staging import new_folder, writing

    approach = Approach(
        arguments.size, arguments.first_ttc, arguments.last_ttc, arguments.rough, arguments.noise, arguments.seed
    )
    photo = next(read(arguments.photo).frames()).pixels
    truth = np.array(list(enumerate(approach.ttc_frames().round(3), 1)), [("frame", "<i8"), ("ttc_frames", "<f8")])
    folder = new_folder(arguments.out)
    with writing(folder):
        (folder / "frames").mkdir(parents=True)
        digits = max(len(str(len(truth))), 3)
        for index, frame in enumerate(options.progress(approach.frames(photo), "frames")):
            (folder / "frames" / f"{index:0{digits}}.png").write_bytes(cv2.imencode(".png", frame)[1].tobytes())
    with open_rows(folder / "truth.csv", truth.dtype) as sink:
        sink.write(truth)
    print(f"{len(truth) + 1:,} simulated frames and their truth are in {folder}")
