"""Each format through `midge.info`, beside the bare library; and how late a replay's packets are."""

import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import faery
import h5py
import numpy as np

import midge
from midge.events import Events
from midge.sinks import open_events
from midge.sources.formats.binary import read_header
from midge.sources.live import PACKET_US
from tests.midge.sources import samples
from tests.midge.sources.bag_writer import PACKET, Bag
from tools.bench.inputs import recording, scene
from tools.bench.measure import Table, race

EVENT_COUNT, TEXT_COUNT = 4_000_000, 1_000_000
MESSAGE_EVENTS = 2000
Bare = Callable[[Path], object]


def long_recording() -> Events:
    """A real recording, repeated."""
    events = midge.read(recording("prophesee_sparklers")).events()
    repeated = np.resize(events, EVENT_COUNT)
    repeated["t"] += np.arange(EVENT_COUNT) // len(events) * (np.ptp(events["t"]) + 1) - events["t"][0]
    return repeated


def with_faery(path: Path) -> None:
    deque(faery.events_stream_from_file(path), maxlen=0)


def with_numpy(path: Path) -> object:
    loaded = np.load(path)
    return loaded if isinstance(loaded, np.ndarray) else [loaded[name] for name in "txyp"]


def with_h5py(path: Path) -> object:
    with h5py.File(path) as file:
        return [file["events"][name][:] for name in "txyp"]


def with_rosbags(path: Path) -> None:
    from rosbags.highlevel import AnyReader

    with AnyReader([path]) as reader:
        for connection, _, data in reader.messages():
            reader.deserialize(data, connection.msgtype)


def with_rosbags_and_faery(path: Path) -> None:
    """rosbags does not decode a payload, and faery decodes only a file: here one that holds the same words."""
    with_rosbags(path)
    with_faery(path.with_name("evt3.raw"))


def written(events: Events, path: Path) -> Path:
    with open_events(path, 640, 480) as sink:
        for start in range(0, len(events), 10_000):
            sink.write(events[start : start + 10_000])
    return path


def by_faery(events: Events, path: Path, **options: Any) -> Path:
    parts = (part.view(faery.EVENTS_DTYPE) for part in np.array_split(events, 100))
    faery.file_encoder.events_to_file(parts, path, (640, 480), zero_t0=False, **options)
    return path


def bag(raw: Path, storage: str) -> Path:
    words, writer = body(raw), Bag(raw.parent, storage)
    step = 2 * (len(words) * MESSAGE_EVENTS // EVENT_COUNT // 2)
    for start in range(0, len(words), step):
        writer.add(
            "/events", PACKET, 0, 480, 640, 0, 0, "evt3", False, np.frombuffer(words[start : start + step], "u1")
        )
    return Path(writer.close()).rename(raw.with_name("ros1.bag" if storage == "bag" else storage))


def cases(folder: Path) -> Iterator[tuple[str, Path, str, Bare]]:
    events = long_recording()
    columns: dict[str, Any] = {name: events[name] for name in "txyp"}
    yield "AEDAT 4", written(events, folder / "a.aedat4"), "faery", with_faery
    yield "EVT 2", by_faery(events, folder / "evt2.raw", version="evt2"), "faery", with_faery
    (folder / "unsized.raw").write_bytes(b"% evt 2.0\n" + body(folder / "evt2.raw"))
    yield "EVT 2, size inferred", folder / "unsized.raw", "faery", with_faery
    yield "EVT 3", by_faery(events, folder / "evt3.raw", version="evt3"), "faery", with_faery
    yield "DAT", by_faery(events, folder / "a.dat", version="dat2"), "faery", with_faery
    yield "Event Stream", by_faery(events, folder / "a.es"), "faery", with_faery
    yield ".npz", written(events, folder / "a.npz"), "NumPy", with_numpy
    np.savez_compressed(folder / "b.npz", **columns)
    yield ".npz, compressed", folder / "b.npz", "NumPy", with_numpy
    np.save(folder / "a.npy", samples.as_matrix(events))
    yield ".npy, N×4", folder / "a.npy", "NumPy", with_numpy
    np.save(folder / "b.npy", events)
    yield ".npy, named fields", folder / "b.npy", "NumPy", with_numpy
    yield "HDF5, DSEC", samples.dsec(events, folder / "a.h5"), "h5py", with_h5py
    for name, storage in (("ROS 1 bag", "bag"), ("ROS 2 .db3", "db3"), ("ROS 2 .mcap", "mcap")):
        yield f"{name}, evt3", bag(folder / "evt3.raw", storage), "rosbags and faery", with_rosbags_and_faery
    csv = written(events[:TEXT_COUNT], folder / "a.csv")
    yield "CSV", csv, "np.loadtxt", partial(np.loadtxt, dtype=np.int64, delimiter=",", skiprows=1)
    for name, start_s in (("RPG text", 0), ("RPG text, seconds since 1970", 1_500_000_000)):
        rows = (f"{start_s + t_us / 1e6:.9f} {x} {y} {p}\n" for t_us, x, y, p in events[:TEXT_COUNT].tolist())
        (folder / "a.txt").write_text("".join(rows))
        yield name, folder / "a.txt", "np.loadtxt", np.loadtxt


def body(raw: Path) -> bytes:
    return raw.read_bytes()[read_header(raw, b"%").size_bytes :]


def compare(name: str, path: Path, library: str, bare: Bare) -> list[object]:
    count = midge.info(path)["events"]
    ours_s, theirs_s = race(lambda: midge.info(path), lambda: bare(path), rounds=5)
    rates = (f"{count / seconds / 1e6:.1f}" for seconds in (ours_s, theirs_s))
    return [name, library, *rates, f"{ours_s / theirs_s - 1:+.0%}"]


def replay(name: str, path: Path) -> list[object]:
    """The lag of each packet's first event, once the filter has had the packet."""
    source = midge.read(path, realtime=True)
    labeling, lags_ms = midge.LabelingFilter(source.width, source.height), []
    source.warm_up(lambda: midge.LabelingFilter(source.width, source.height).process)
    start_s, start_cpu_s = time.perf_counter(), time.process_time()
    for packet in source:
        labeling.process(packet)
        if len(packet):
            lags_ms.append(1e3 * source.lag_s(packet["t"].item(0)))
    busy = (time.process_time() - start_cpu_s) / (time.perf_counter() - start_s)
    return [name, *(f"{lag_ms:.2f}" for lag_ms in np.percentile(lags_ms, [50, 99, 100])), f"{busy:.0%}"]


def bare_sleeps() -> list[object]:
    """What the operating system alone does to that pace."""
    lags_ms = []
    for _ in range(4000):
        start_s = time.perf_counter()
        time.sleep(PACKET_US / 1e6)
        lags_ms.append(1e3 * (time.perf_counter() - start_s))
    return ["time.sleep alone", *(f"{lag_ms:.2f}" for lag_ms in np.percentile(lags_ms, [50, 99, 100])), ""]


def tables() -> Iterator[Table]:
    with tempfile.TemporaryDirectory() as folder:
        rows = [compare(*case) for case in cases(Path(folder))]
    header = ["Format", "Bare library", "midge.info", "Library", "Time added"]
    yield Table("Reading 4 million real events (text: 1 million), million events a second", header, rows)
    rows = [replay(name, scene(name)) for name in ("markers_clutter", "markers_fast")]
    rows += [replay(name, recording(name)) for name in ("newtons_cradle", "ros_flicker")] + [bare_sleeps()]
    header = ["Input", "Median", "99th percentile", "Worst", "Share of a core"]
    yield Table("--realtime through the filter: ms from a packet's first event to its result", header, rows)
