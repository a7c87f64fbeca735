"""The labeling filter beside dv-processing's background-activity filter, and beside the thesis."""

import datetime
from collections.abc import Iterator
from pathlib import Path

import dv_processing as dv
import numpy as np

import midge
from tests.oracles.labeling import kept_by_filter, kept_by_thesis
from tools.bench.inputs import dv_store, packets_of, recording, scene
from tools.bench.measure import Table, race


def compare(name: str, path: Path, packet_us: int) -> list[object]:
    source = midge.read(path)
    events, size = source.events(), (source.width, source.height)
    packets = packets_of(events, packet_us)
    stores = [dv_store(packet) for packet in packets]

    def ours() -> None:
        labeling = midge.LabelingFilter(*size)
        for packet in packets:
            labeling.process(packet)

    def theirs() -> None:
        background = dv.noise.BackgroundActivityNoiseFilter(size, datetime.timedelta(milliseconds=2))
        for store in stores:
            background.accept(store)
            background.generateEvents()

    ours_s, theirs_s = race(ours, theirs)
    agreement = np.mean(kept_by_filter(events, *size) == kept_by_thesis(events))
    rates = (f"{len(events) / seconds / 1e6:.0f}" for seconds in (ours_s, theirs_s))
    return [
        name,
        "{}×{}".format(*size),
        len(events) // len(packets),
        *rates,
        f"{theirs_s / ours_s:.2f}×",
        f"{agreement:.3%}",
    ]


def tables() -> Iterator[Table]:
    rows = [compare(name, scene(name), 10_000) for name in ("markers_clutter", "markers_fast")]
    rows += [
        compare(name, recording(name), 10_000) for name in ("rpg_slider", "prophesee_sparklers", "driving", "jaer")
    ]
    header = ["Input", "Sensor", "Events a packet", "midge", "dv-processing", "Ratio", "Agreement with the thesis"]
    yield Table("Labeling filter in 10 ms packets, million events a second", header, rows)
