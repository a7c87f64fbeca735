"""What a user waits for at the command line: start-up, and how late a live row is."""

import subprocess
import sys
import time
from collections.abc import Iterator

import numpy as np

from tools.bench.inputs import scene
from tools.bench.measure import Table
from tools.photos import SHARED

REPLAYS = 8
MIDGE = (sys.executable, "-m", "midge")
# The same command, which also tells when the replay's clock read 0. perf_counter is one clock for all processes.
TELLING = """
import sys, time
from midge.cli import jobs, main
opened, open_source = [], jobs.open_source
jobs.open_source = lambda *given, **named: opened.append(open_source(*given, **named)) or opened[0]
main()
print(time.perf_counter() - opened[0].lag_s(0))
"""


def first_row_s(*arguments: object) -> float:
    """Until the second line of output, which is the first row under a header."""
    start_s = time.perf_counter()
    command = [*MIDGE, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        process.stdout.readline(), process.stdout.readline()
        elapsed_s = time.perf_counter() - start_s
        process.kill()
    return elapsed_s


def replay_lags_ms(*arguments: object) -> list[float]:
    command = [sys.executable, "-c", TELLING, *map(str, arguments), "--realtime", "--out", "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        _, *rows, (zero_s, _) = [(line, time.perf_counter()) for line in process.stdout]
    return [1e3 * (at_s - float(zero_s)) - int(line.split(b",")[0]) / 1e3 for line, at_s in rows]


def lags_ms(*arguments: object) -> list[str]:
    """Of all rows of several replays: in one of half a second, a single hiccup of the scheduler is 1 %."""
    lags = np.concatenate([replay_lags_ms(*arguments) for _ in range(REPLAYS)])
    return [f"{np.median(lags):.2f}", f"{np.quantile(lags, 0.99):.2f}", f"{np.mean(lags <= 2):.1%}"]


def with_codes(name: str) -> tuple[object, ...]:
    return "markers", scene(name), "--codes", scene(name).with_name("codes.toml")


def tables() -> Iterator[Table]:
    commands = {
        "markers": with_codes("markers_clutter"),
        "intruders": ("intruders", scene("intruders_daylight")),
        "ttc": ("ttc", SHARED / "scenes/ttc_steady/frames", "--fps", 30),
        "corners": ("corners", SHARED / "photos"),
        "filter": ("filter", scene("markers_clutter")),
    }
    rows: list[list[str]] = [["--help", f"{min(first_row_s('--help') for _ in range(3)):.2f}"]]
    rows += [
        [name, f"{min(first_row_s(*words, '--out', '-') for _ in range(3)):.2f}"] for name, words in commands.items()
    ]
    yield Table(
        "Seconds from typing a command to its first row, once it has been compiled", ["Command", "Seconds"], rows
    )

    replays = {
        "markers_clutter": with_codes("markers_clutter"),
        "markers_clutter, with --view": (*with_codes("markers_clutter"), "--view"),
        "markers_fast": with_codes("markers_fast"),
        "markers_learn": ("markers", scene("markers_learn")),
        "intruders_pan": ("intruders", scene("intruders_pan")),
    }
    rows = [[name, *lags_ms(*words)] for name, words in replays.items()]
    header = ["Scene", "Median, ms", "99th percentile, ms", "Within 2 ms"]
    yield Table(f"From a row's time to its CSV line reaching another process, in {REPLAYS} replays", header, rows)
