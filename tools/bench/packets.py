"""How the Python API's speed depends on the size of the packets that it is given."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import midge
from midge.events import Events
from tools.bench.inputs import recording, scene
from tools.bench.measure import Table, race

PACKET_EVENTS = (100, 1000, 10_000, 100_000, 1_000_000)


def feed(make_job: Callable[[], Any], packets: list[Events]) -> None:
    job = make_job()
    for packet in packets:
        job.process(packet)


def tables() -> Iterator[Table]:
    jobs = {"filter": midge.LabelingFilter, "markers": midge.MarkerTracker, "intruders": midge.IntruderMonitor}
    inputs = {"jaer": recording("jaer"), "sparklers": recording("prophesee_sparklers"), "evk4": recording("evk4")}
    rows = []
    for name, path in (inputs | {"markers_clutter": scene("markers_clutter")}).items():
        source = midge.read(path)
        events, size = source.events(), (source.width, source.height)
        cuts = [np.split(events, range(count, len(events), count)) for count in PACKET_EVENTS]
        for job, make_job in jobs.items():
            times_s = race(*(partial(feed, partial(make_job, *size), packets) for packets in cuts), rounds=2)
            rates = (f"{len(events) / seconds / 1e6:.3g}" for seconds in times_s)
            rows.append([job, name, "{}×{}".format(*size), *rates])
    header = ["Job", "Input", "Sensor", *(f"{count:,}" for count in PACKET_EVENTS)]
    yield Table("Million events a second by events in a packet, with the job's set-up", header, sorted(rows))
