"""The whole intruder monitor beside dv-processing's Arc* corner detector alone."""

from collections.abc import Callable, Iterator
from pathlib import Path

import dv_processing as dv
import numpy as np

import midge
from midge.events import Events
from tools.bench.inputs import dv_store, packets_of, recording, scene
from tools.bench.measure import Table, race

PACKET_US, ARC_RANGE_US = 10_000, 5000


def compare(name: str, path: Path) -> list[object]:
    source = midge.read(path)
    events, size = source.events(), (source.width, source.height)
    packets = packets_of(events, PACKET_US)
    stores, mask = [dv_store(packet) for packet in packets], np.full(size[::-1], 255, np.uint8)

    def ours(make: Callable[[], Callable[[Events], object]]) -> Callable[[], object]:
        return lambda: list(map(make(), packets))

    def theirs() -> None:
        detector = dv.features.ArcCornerDetector(size, ARC_RANGE_US, False)
        for store in stores:
            detector.detect(store, (0, 0, *size), mask)

    seconds = race(
        ours(lambda: midge.IntruderMonitor(*size).process),
        theirs,
        ours(lambda: midge.IntruderMonitor(*size, gamma=0.2).process),
        ours(lambda: midge.IntruderMonitor(*size, preset="paper").process),
        ours(lambda: midge.CornerEventDetector(*size).process),
        rounds=5,
    )
    whole, peer, *others = (f"{len(events) / time_s / 1e6:.1f}" for time_s in seconds)
    return [
        name,
        "{}×{}".format(*size),
        len(events) // len(packets),
        whole,
        peer,
        f"{seconds[1] / seconds[0]:.2f}×",
        *others,
    ]


def tables() -> Iterator[Table]:
    rows = [compare(name, scene(name)) for name in ("intruders_lighting", "intruders_pan", "intruders_daylight")]
    rows += [compare(name, recording(name)) for name in ("eed", "newtons_cradle", "road_cars")]
    header = ["Input", "Sensor", "Events a packet", "midge, whole scheme", "dv-processing's Arc* alone", "Ratio"]
    header += ["midge at γ = 0.2", "--preset paper", "midge's corner events alone"]
    yield Table("Intruder monitoring on one thread, in 10 ms packets, million events a second", header, rows)
