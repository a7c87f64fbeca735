"""How time and memory grow with a recording's length, and what the worst floods of events cost."""

import functools
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

import midge
from midge.events import Events, from_columns
from midge.sim.zoom import Approach, painted_wall
from midge.sinks import open_events
from midge.sources.base import MAX_PACKET_EVENTS
from tools.bench.inputs import scene
from tools.bench.measure import Table, race

# A short run first loads the code, so that start-up cannot hide the growth. VmHWM, unlike ru_maxrss, is not inherited.
MEASURING = """
import re, sys, time
from midge.cli import main
assert main([*sys.argv[1:], "--end", "150ms"]) == 0
start_s = time.process_time()
assert main(sys.argv[1:]) == 0
print(time.process_time() - start_s, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
SIZE = (1280, 720)


def repeated_events(folder: Path, name: str, repeats: int) -> Path:
    source, path = midge.read(scene(name)), folder / f"{name}{repeats}.aedat4"
    if not path.exists():
        events = source.events()
        with open_events(path, source.width, source.height) as sink:
            for _ in range(repeats):
                sink.write(events)
                events["t"] += np.ptp(events["t"])
    return path


def repeated_frames(folder: Path, repeats: int) -> Path:
    path, frames = folder / f"{repeats}.avi", list(Approach().frames(painted_wall()))
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 30, frames[0].shape[::-1], False)
    for frame in (frames + frames[::-1]) * 2 * repeats:
        video.write(frame)
    video.release()
    return path


def seconds_and_mb(*words: object) -> tuple[float, float]:
    run = subprocess.run([sys.executable, "-c", MEASURING, *map(str, words)], capture_output=True, check=True)
    seconds, kb = run.stdout.split()[-2:]
    return float(seconds), int(kb) / 1024


def growth(folder: Path) -> Iterator[list[str]]:
    leds = functools.partial(repeated_events, folder, "markers_clutter")
    frames = functools.cache(functools.partial(repeated_frames, folder))
    rows, events = ("--out", folder / "out.csv"), folder / "out.aedat4"
    jobs: dict[str, tuple[Callable[[int], Path], tuple[object, ...]]] = {
        "markers": (leds, ("--codes", scene("markers_clutter").with_name("codes.toml"), *rows)),
        "intruders": (functools.partial(repeated_events, folder, "intruders_pan"), rows),
        "filter": (leds, ("--out", events)),
        "convert": (leds, (events,)),
        "info": (leds, ()),
        "ttc": (frames, rows),
        "corners": (frames, rows),
    }
    for job, (source, words) in jobs.items():
        (short_s, short_mb), (long_s, long_mb) = (seconds_and_mb(job, source(n), *words) for n in (1, 10))
        times = [f"{short_s:.2f}", f"{long_s:.2f}", f"{long_s / short_s:.1f}×"]
        yield [job, *times, f"{short_mb:.0f}", f"{long_mb:.0f}", f"{long_mb / short_mb:.2f}×"]


def flashes(count: int) -> Events:
    edge, y, x = np.indices((2 * count, *SIZE[::-1]), np.uint16).reshape(3, -1)
    return from_columns(edge * np.int64(1000), x, y, ~edge & 1)


def noise(count: int) -> Events:
    return from_columns(np.arange(count) // 50, *np.random.default_rng(0).integers(0, (*SIZE, 2), (count, 3)).T)


def feed(stage: Any, events: Events) -> None:
    job = stage(*SIZE)
    for start in range(0, len(events), MAX_PACKET_EVENTS):
        job.process(events[start : start + MAX_PACKET_EVENTS])


def floods() -> Iterator[list[str]]:
    stages = midge.LabelingFilter, midge.MarkerTracker, midge.IntruderMonitor
    loads = {"1 flash on every pixel": flashes(1), "5 flashes": flashes(5)}
    loads |= {"50 million noise events a second, for 40 ms": noise(2_000_000), "for 200 ms": noise(10_000_000)}
    for name, events in loads.items():
        times_s = race(*(functools.partial(feed, stage, events) for stage in stages), rounds=2)
        yield [name, *(f"{1e9 * time_s / len(events):.0f}" for time_s in times_s)]


def tables() -> Iterator[Table]:
    with tempfile.TemporaryDirectory() as folder:
        header = ["Command", "CPU s", "10× as long", "Ratio", "Peak MB", "10× as long", "Ratio"]
        yield Table("A simulated recording and one ten times as long, after start-up", header, [*growth(Path(folder))])
    header = ["Load", "Filter", "Marker tracker", "Intruder monitor"]
    yield Table("Nanoseconds an event in a simulated flood, at 1280×720", header, [*floods()])
