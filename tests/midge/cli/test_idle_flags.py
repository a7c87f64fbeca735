"""A flag that would do nothing is refused, by name."""

import json

import numpy as np
import pytest

from tests.midge.cli.jobs import plug_in

LINK = "--realtime --fov 60 --mavlink udpout:127.0.0.1:9 --autopilot px4"


@pytest.mark.parametrize(
    ("words", "flag"),
    [
        *((f"{job} leds.npz", "--view-port 8000") for job in ("markers", "intruders", "filter")),
        *((f"{job} frames --fps 30", "--view-port 0") for job in ("ttc", "corners")),
        *(("markers leds.npz", flag) for flag in ("--camera-at 0,0,-3", "--rate 30", "--mount down", "--target 0")),
        *(("ttc frames --fps 30", flag) for flag in ("--mavlink udpout:127.0.0.1:9", "--autopilot px4", "--mount up")),
        (f"markers leds.npz {LINK} --send landing --target 1", "--camera-at 0,0,-3"),
        ("markers leds.npz", "--fov 60"),
        ("markers leds.npz --codes codes.toml --camera none.yaml", "--fov 60"),
        ("markers leds.npz --no-learn", "--mains none"),
        ("intruders yard.npz", "--seed 0"),
        ("intruders yard.npz --preset paper", "--no-gyro"),
        *(("filter camera:", flag) for flag in ("--realtime", "--columns t,x,y,p", "--time-unit us")),
        *(("info a.aedat4", flag) for flag in ("--columns t,x,y,p", "--time-unit s", "--fps 30", "--resize 9x9")),
        *(("info frames", flag) for flag in ("--columns t,x,y,p", "--roi 0,0,5,5")),
        *(("verify --board virtual", flag) for flag in ("--start 1s", "--resize 160x120", "--window-us 20")),
        ("verify leds.npz --board virtual", "--weights w.json"),
        ("verify frames --board virtual", "--window-us 20"),
        ("doctor camera:", "--board virtual"),
    ],
)
def test_it_is_refused(midge_cli, workplace, monkeypatch, words, flag):
    plug_in(monkeypatch, [])
    midge_cli("convert", "leds.npz", "a.aedat4", "--end", "1ms")
    status, out, error = midge_cli(*words.split(), *flag.split())
    assert (status, out) == (2, "") and f"midge: {flag.split()[0]} does nothing" in error


@pytest.mark.parametrize(
    "words",
    [
        "markers leds.npz --end 5ms --codes codes.toml --fov 60 --mains none",
        f"markers leds.npz --end 5ms {LINK} --send landing --target 1 --rate 10 --mount forward",
        "intruders yard.npz --end 50ms --gamma 0.5 --seed 1 --no-gyro",
        "intruders camera: --seed 1",
        "filter leds.npz --end 5ms --view --view-port 0 --time-unit us",
    ],
)
def test_where_it_counts_it_is_taken(midge_cli, workplace, monkeypatch, words):
    plug_in(monkeypatch, [])
    assert midge_cli(*words.split())[0] == 0


@pytest.mark.parametrize("words", ["filter leds.npz --report=", "info leds.npz --plot="])
def test_an_empty_name_is_not_taken_for_no_flag(midge_cli, workplace, words):
    status, _, error = midge_cli(*words.split())
    assert status == 2 and "end its name in" in error


def test_a_rate_times_a_webcams_frames(midge_cli, monkeypatch):
    frames = [(None, np.zeros((48, 64), np.uint8))] * 3
    monkeypatch.setattr("midge.sources.devices.webcam._pictures", lambda number: iter(frames))
    status, out, _ = midge_cli("info", "webcam:0", "--fps", "20", "--json")
    assert (status, json.loads(out)["duration_us"]) == (0, 100_000)
