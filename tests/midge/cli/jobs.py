"""Small inputs on which every command has rows to write, and a way to read each kind of output back."""

import json
import subprocess
import sys

import cv2
import numpy as np
from mcap.reader import NonSeekingReader

import midge
from midge.codes import codes_toml
from midge.sinks import open_events
from midge.sources.base import Source
from tests.approaches import approach, save
from tests.flights import SHAPES, Flight, markers_of
from tests.midge.intruders.scenes import SIZE, simulated

COMMANDS = {
    "markers": "markers leds.npz --codes codes.toml --fov 56",
    "intruders": "intruders yard.npz",
    "filter": "filter leds.npz",
    "convert": "convert leds.npz",
    "info": "info leds.npz",
    "ttc": "ttc frames --fps 30",
    "corners": "corners frames --fps 30",
}
EVENT_JOBS, FRAME_JOBS = ("markers", "intruders", "filter", "convert"), ("ttc", "corners")


def make_inputs(folder):
    markers = markers_of(SHAPES["6 LEDs, not planar"])
    (folder / "codes.toml").write_text(codes_toml(markers))
    with open_events(folder / "leds.npz", 640, 480) as sink:
        sink.write(Flight(0).events(markers, 1_000_000))
    with open_events(folder / "yard.npz", *SIZE) as sink:
        sink.write(simulated("multi")[1])
    save(approach()[0], folder / "frames")
    cv2.imwrite(str(folder / "photo.png"), approach()[0][0])


def command(job, out=None, source=None):
    """With the job's main output, if it has one."""
    words = COMMANDS[job].split()
    words[1] = source or words[1]
    return [*words, *{"convert": [out], "info": []}.get(job, ["--out", out])] if out else words


def plug_in(monkeypatch, packets, size=(640, 480), then=lambda: ()):
    """Make `camera:` a device that gives the packets, and then those of `then()`, which may raise or signal."""

    def given():
        yield from (packet.copy() for packet in packets)
        yield from then()

    monkeypatch.setattr("midge.sources.devices.camera.open_device", lambda *_: Source("stand-in", size, given))


def start(words, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.Popen([sys.executable, "-m", "midge", *map(str, words)], **options)


def finish(process):
    """The exit status and standard error, which must hold only midge's own messages."""
    try:
        error = process.communicate(timeout=300)[1]
    finally:
        process.kill()
    assert all(line.startswith("midge: ") for line in error.splitlines()), error
    return process.returncode, error


def rows_in(path):
    """Fails unless the file is valid to its end."""
    if path.suffix == ".npz":
        with np.load(path) as arrays:
            return list(zip(*(arrays[name].tolist() for name in "txyp"), strict=True))
    if path.suffix == ".aedat4":
        return midge.read(path).events().tolist()
    if path.suffix == ".mcap":
        with path.open("rb") as file:
            return [each.data for *_, each in NonSeekingReader(file, True).iter_messages(log_time_order=False)]
    text = path.read_text()
    if path.suffix == ".html":
        assert text.rstrip().endswith("</html>")
        return [text]
    assert text.endswith("\n")
    return list(map(json.loads, text.splitlines())) if path.suffix == ".jsonl" else text.splitlines()[1:]
