"""The marker tracker's accuracy, and its speed beside dv-processing's mean-shift tracker."""

import datetime
import functools
import runpy
import tempfile
from collections.abc import Iterator
from pathlib import Path

import dv_processing as dv
import numpy as np

import midge
from midge.codes import Marker, code_book, read_codes
from midge.events import Events
from midge.markers.tracker import ROW_DTYPE
from midge.sim.markers import Accuracy, Scene, orbits
from midge.sim.sensor import Sensor
from midge.sinks import open_rows
from tools.bench.inputs import dv_store, packets_of, scene
from tools.bench.markers_thesis import rows_of, thesis_tables
from tools.bench.measure import Table, race
from tools.photos import SHARED

SCENES = ("markers_learn", "markers_clutter", "markers_fast")
WIDE = Sensor(1280, 720)


def codes_of(name: str) -> list[Marker] | None:
    path = scene(name).with_name("codes.toml")
    return read_codes(path) if path.exists() else None


@functools.cache
def crowd(count: int, duration_us: int, noise_hz: float = WIDE.noise_hz) -> tuple[Scene, Events]:
    """Hidden for longer than a track coasts, so that every delay is that of a fresh reading."""
    sensor = Sensor(WIDE.width, WIDE.height, noise_hz=noise_hz)
    made = orbits(code_book()[:: 1024 // count], sensor, duration_us, radius_px=(2, 4))
    return made, made.events()


def practice_accuracy(name: str) -> Accuracy:
    source = midge.read(scene(name))
    with tempfile.TemporaryDirectory() as folder:
        with open_rows(path := Path(folder) / "rows.csv", ROW_DTYPE) as sink:
            sink.write(rows_of(source.events(), source.width, source.height, codes_of(name)))
        return Accuracy(**runpy.run_path(str(SHARED / "score.py"))["markers"](path, scene(name).with_name("truth.csv")))


def accuracy_table() -> Table:
    made, events = crowd(128, 300_000)
    results = {name: practice_accuracy(name) for name in SCENES}
    results["128 LEDs from the book, 1280×720"] = made.score(rows_of(events, WIDE.width, WIDE.height))
    rows = [
        [name, f"{coverage:.3f}", f"{wrong:.2%}", f"{rms_px:.2f}", f"{delay_ms:.1f}"]
        for name, (coverage, wrong, rms_px, delay_ms) in results.items()
    ]
    header = ["Scene", "Coverage", "Wrong rows", "RMS error, px", "Median delay to the right id, ms"]
    return Table("Markers on simulated scenes, with default settings", header, rows)


def track(packets: list[Events], size: tuple[int, int], codes: list[Marker] | None) -> None:
    tracker = midge.MarkerTracker(*size, codes)
    for packet in packets:
        tracker.process(packet)


def speed_row(name: str, packet_us: int) -> list[object]:
    source = midge.read(scene(name))
    events, size = source.events(), (source.width, source.height)
    packets = packets_of(events, packet_us)
    stores = [dv_store(packet) for packet in packets]

    def theirs() -> None:
        tracker = dv.features.MeanShiftTracker(size, 10, datetime.timedelta(milliseconds=50))
        tracker.setMaxTracks(300)
        for store in stores:
            tracker.accept(store)
            tracker.runTracking()

    ours_s, theirs_s = race(functools.partial(track, packets, size, codes_of(name)), theirs, rounds=5)
    rates = (f"{len(events) / seconds / 1e6:.1f}" for seconds in (ours_s, theirs_s))
    return [name, f"{packet_us / 1000:g}", *rates, f"{theirs_s / ours_s:.2f}×"]


def cost_table() -> Table:
    """Scenes of about the same number of events, in packets of the same number."""
    counts = (1, 8, 32, 128)
    scenes = [crowd(count, 128 // count * 80_000, 0)[1] for count in counts]
    size = (WIDE.width, WIDE.height)
    runs = [functools.partial(track, np.array_split(events, len(events) // 20_000), size, None) for events in scenes]
    rows = [
        [count, f"{len(events):,}", f"{seconds / len(events) * 1e9:.0f}"]
        for count, events, seconds in zip(counts, scenes, race(*runs), strict=True)
    ]
    return Table("Cost of the whole marker tracker, simulated at 1280×720", ["Markers", "Events", "ns an event"], rows)


def tables() -> Iterator[Table]:
    yield accuracy_table()
    rows = [speed_row(name, 10_000) for name in SCENES] + [speed_row("markers_clutter", 2000)]
    header = ["Scene", "Packet, ms", "midge, filter included", "dv-processing's mean shift (no ids)", "Ratio"]
    yield Table("Marker tracking on one thread, million events a second", header, rows)
    yield cost_table()
    yield from thesis_tables()
