"""Every command answers bad input with exit status 2 and one line, and changes no file."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import midge
from tests.midge.cli.jobs import COMMANDS, EVENT_JOBS, FRAME_JOBS, command, rows_in
from tests.midge.sources import samples
from tests.midge.sources.bag_writer import EPOCH_US, Bag

JUNK = {"missing": None, "empty": b"", "words": b"just some words\n", "noise": np.random.default_rng(0).bytes(3000)}


@pytest.fixture
def refuses(midge_cli, workplace):
    def state():
        return {path: path.stat().st_mtime_ns for path in workplace.rglob("*") if path.is_file()}

    def check(words, *expected):
        Path("out.csv").write_text("an earlier result")
        before = state()
        status, out, error = midge_cli(*words)
        lines = [line for line in error.splitlines() if "states no sensor size" not in line]
        assert (status, out, len(lines)) == (2, "", 1), (words, error)
        assert all(part in error for part in expected), error
        assert state() == before

    return check


def junk_files(*suffixes):
    for kind, content in JUNK.items():
        for path in (Path(kind + suffix) for suffix in suffixes):
            if content is not None:
                path.write_bytes(content)
            yield path.name


@pytest.mark.parametrize("job", COMMANDS)
def test_a_missing_empty_or_foreign_source(refuses, job):
    for name in junk_files(".aedat4", ".raw", ".csv", ".npz", ".bag", ".png", ".mp4", ".doc"):
        refuses(command(job, "out.csv", name), name)


def test_frames_for_events_and_the_reverse(refuses):
    for job in EVENT_JOBS:
        refuses(command(job, "out.csv", "frames"), "holds frames, not events")
    for job in FRAME_JOBS:
        refuses(command(job, "out.csv", "leds.npz"), "holds events, not frames")
    refuses(["info", "photo.png", "--plot", "plot.png"], "holds frames, not events")


@pytest.mark.parametrize("job", [*EVENT_JOBS, "info"])
def test_an_event_outside_the_sensor(refuses, job):
    events = midge.read("leds.npz").events()
    events["x"][0] = 640
    np.savez("wide.npz", events=events, width=640, height=480)
    refuses(command(job, "out.csv", "wide.npz"), "wide.npz", "outside the 640x480 sensor")
    Path("negative.csv").write_text("t,x,y,p\n1,5,5,1\n2,-1,5,0\n")
    refuses(command(job, "out.csv", "negative.csv"), "negative.csv", "outside")


@pytest.mark.parametrize(
    "words",
    [
        "markers leds.npz --codes",
        "markers leds.npz --camera",
        "ttc frames --fps 30 --camera",
        "ttc frames --fps 30 --fov 60 --gyro",
        "ttc frames --fps 30 --weights",
        "corners frames --weights",
    ],
)
def test_a_bad_side_file(refuses, words):
    for name in [*junk_files(".txt"), "frames", "photo.png", "leds.npz", "/dev/zero"]:
        refuses([*words.split(), name, "--out", "out.csv"], name)


@pytest.mark.parametrize("job", [*EVENT_JOBS, "info"])
def test_a_recording_cut_short_is_used_with_one_warning(midge_cli, workplace, job):
    events = midge.read(command(job)[1]).events()
    Path("cut.dat").write_bytes(samples.dat(events)[:-3])
    Path("whole.dat").write_bytes(samples.dat(events[:-1]))
    whole, cut = (midge_cli(*command(job, "-", name)) for name in ("whole.dat", "cut.dat"))
    assert cut[:2] == (0, whole[1]) and cut[1].count("\n") > 4
    assert (cut[2].count("cut short"), whole[2].count("cut short")) == (1, 0)


@pytest.mark.parametrize("job", [*EVENT_JOBS, *FRAME_JOBS])
def test_no_output_replaces_the_source(refuses, job):
    source = "frames/3.png" if job in FRAME_JOBS else command(job)[1]
    for name in ("link.csv", "link.html"):
        Path(name).symlink_to(source)
    refuses(command(job, "link.csv"), "also an input")
    if job != "convert":
        refuses([*command(job, "out.csv"), "--report", "link.html"], "also an input")


@pytest.mark.parametrize("job", ["markers", "intruders", "filter", *FRAME_JOBS])
def test_an_earlier_report_is_no_input(midge_cli, workplace, job):
    Path("report.html").write_text("an earlier result")
    assert midge_cli(*command(job), "--end", "200ms", "--report", "report.html")[0] == 0
    assert rows_in(Path("report.html"))


def test_no_output_replaces_another_input(refuses, workplace):
    for name, target in {"codes.csv": "codes.toml", "codes.html": "codes.toml", "plot.png": "leds.npz"}.items():
        Path(name).hardlink_to(target)
    for flag, name in (("--out", "codes.csv"), ("--poses", "codes.csv"), ("--report", "codes.html")):
        refuses([*command("markers"), flag, name], "also an input")
    refuses([*command("info"), "--plot", "plot.png"], "also an input")
    bag = Bag(workplace, "mcap")
    bag.events(samples.random_events(start_us=EPOCH_US), "mono")
    refuses(["intruders", bag.close(), "--out", "a/a.mcap"], "also an input")


def test_one_output_named_twice(refuses):
    Path("link.html").symlink_to("out.csv")
    refuses([*command("markers", "out.csv"), "--poses", "./out.csv"], "its own file")
    refuses([*command("markers", "-"), "--poses", "-"], "its own file")
    refuses([*command("ttc", "out.csv"), "--report", "link.html"], "its own file")


@pytest.mark.parametrize("name", ["frames/out.csv", "frames/out.mcap"])
def test_a_result_among_the_images_is_no_input(midge_cli, workplace, name):
    assert midge_cli(*command("ttc", name))[0] == 0
    first = rows_in(Path(shutil.copy(name, ".")))
    assert midge_cli(*command("ttc", name))[0] == 0
    assert rows_in(Path(name)) == first
