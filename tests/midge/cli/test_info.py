import json
import subprocess
import sys

import pytest

import midge


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("t,x,y,p\n5000000,9,1,1\n5000100,2,7,0\n5000090,2,2,1\n6500000,0,0,0\n")
    return path


def test_json_and_python_agree(midge_cli, source):
    status, out, err = midge_cli("info", source, "--json")
    assert status == 0 and err.count("10x8") == 1 and err.count("stepped back once") == 1
    assert json.loads(out) == midge.info(source) == midge.info(midge.read(source))
    assert json.loads(out) == {
        "format": "text",
        "width": 10,
        "height": 8,
        "size_inferred": True,
        "events": 4,
        "on_events": 2,
        "frames": 0,
        "start_us": 5_000_000,
        "duration_us": 1_500_000,
        "steps_back": 1,
    }


def test_for_people(midge_cli, source, shared):
    assert "10x8 (inferred" in midge_cli("info", source)[1]
    out = midge_cli("info", shared / "scenes/ttc_steady/frames", "--resize", "40x30")[1]
    assert "40x30" in out and "frames" in out and "events" not in out


@pytest.mark.parametrize(
    ("flags", "events"),
    [("--start 5000100", 3), ("--start 1.5s", 1), ("--end 1500ms", 3), ("--start 100us --end 6500000", 2)],
)
def test_times_are_on_the_clock_or_from_the_start(midge_cli, source, flags, events):
    assert json.loads(midge_cli("info", source, "--json", *flags.split())[1])["events"] == events


def test_an_empty_window_is_explained(midge_cli, source):
    assert "starts at 5000000" in midge_cli("info", source, "--end", "2")[2]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--start 1.5", "such as 1.5s"),
        ("--start 2s --end 1s", "must come after"),
        ("--size 640", "such as 640x480"),
        ("--size 4000x10", "not supported"),
        ("--size 4x4", "outside the 4x4"),
        ("--columns t,x,y", "names 3"),
    ],
)
def test_bad_flags(midge_cli, source, flags, message):
    status, out, err = midge_cli("info", source, *flags.split())
    assert (status, out) == (2, "") and message in err


def loaded_by(*arguments):
    script = "import sys, midge.cli\ntry: midge.cli.main(sys.argv[1:])\nfinally: print(*sys.modules)"
    result = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True)
    return set(result.stdout.splitlines()[-1].split()) & {"numpy", "cv2", "faery", "numba"}


def test_only_what_is_needed_is_imported(source):
    assert loaded_by("info", "--help") == loaded_by("convert", "--help") == set()
    assert loaded_by("info", source) == {"numpy"}
