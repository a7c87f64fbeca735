"""The limits of docs/files.md, under a cap on memory; and long recordings."""

import contextlib
import struct
import tracemalloc
import zlib
from pathlib import Path

import cramjam
import cv2
import numpy as np
import pytest

import midge
from midge.events import from_columns
from midge.sinks import open_events
from tests.midge.cli.jobs import command, finish, rows_in, start
from tests.midge.sources import samples

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.usefixtures("workplace")
STAGES = [midge.LabelingFilter, midge.MarkerTracker, midge.IntruderMonitor]


@contextlib.contextmanager
def memory_cap(more_mb):
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (used + (more_mb << 20), limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


def peak_bytes(run):
    tracemalloc.start()
    try:
        run()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("job", ["markers", "intruders", "filter", "convert", "info"])
def test_a_sensor_past_the_limit(midge_cli, job):
    np.savez("huge.npz", events=samples.random_events(), width=60_000, height=60_000)
    Path("far.csv").write_text("t,x,y,p\n1,2048,5,1\n")
    midge_cli(*command(job, "out.csv", "missing.npz"))  # loads the job's libraries
    for words in (["huge.npz"], ["far.csv"], ["leds.npz", "--size", "2049x10"]):
        with memory_cap(50):
            status, _, error = midge_cli(*command(job, "out.csv", words[0]), *words[1:])
        assert status == 2 and "2048" in error


def test_codes_past_the_limits(midge_cli):
    Path("many.toml").write_text("".join(f"[[marker]]\nid = {n}\npattern_us = [99, {n + 99}]\n" for n in range(4097)))
    Path("long.toml").write_text(f"[[marker]]\nid = 1\npattern_us = {[100] * 66}")
    for name, limit in {"many.toml": "4096", "long.toml": "32 pairs", "/dev/zero": "4 MB"}.items():
        midge_cli("markers", "missing.npz")
        with memory_cap(50):
            status, _, error = midge_cli("markers", "leds.npz", "--codes", name)
        assert status == 2 and limit in error.replace(",", "")


def test_a_stored_packet_past_the_limit(midge_cli):
    start_bytes = samples.aedat4(samples.random_events()[:0], Path("a.aedat4"))
    packet = bytes(cramjam.lz4.compress(bytes(400 << 20), level=0))
    Path("a.aedat4").write_bytes(start_bytes + struct.pack("<iI", 0, len(packet)) + packet)
    with memory_cap(400):
        status, _, error = midge_cli("info", "a.aedat4")
    assert status == 2 and "256 MB" in error


def black_png(width, height):
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0)
    pixels = b"IDAT" + zlib.compress(bytes((width // 8 + 1) * height), 1)
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, (header, pixels, b"IEND")))


@pytest.mark.parametrize("job", ["ttc", "corners", "info"])
def test_a_frame_past_the_limit(midge_cli, job):
    Path("huge.png").write_bytes(black_png(32_000, 32_000))
    capped = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, (900 << 20, 900 << 20))}
    status, error = finish(start(command(job, source="huge.png"), **capped))
    assert status == 2 and "16384" in error
    Path("wide.png").write_bytes(black_png(16_392, 32))
    for words, limit in ((command(job, source="wide.png"), "16384"), ([*command(job), "--resize", "8193x99"], "8192")):
        status, _, error = midge_cli(*words)
        assert status == 2 and limit in error


def storm(count, width, height, start_us):
    """50 million events a second."""
    places = np.random.default_rng(start_us).integers(0, (width, height, 2), (count, 3)).T
    return from_columns(start_us + np.arange(count) // 50, *places)


@pytest.mark.parametrize("stage", STAGES)
def test_a_flash_on_every_pixel_and_a_storm_take_no_more_memory(stage):
    stage(640, 480).process(midge.read("leds.npz").events())  # loads its code
    polarity, y, x = np.indices((2, 2048, 2048), np.uint16).reshape(3, -1)
    flash = from_columns(np.int64(500) * polarity, x, y, 1 - polarity)
    with memory_cap(300):
        job = stage(2048, 2048)
        for packet in np.split(flash, 128):
            job.process(packet)
        with memory_cap(30):
            for start_us in range(1000, 61_000, 1000):
                job.process(storm(50_000, 2048, 2048, start_us))
    assert job.events_in == len(flash) + 3_000_000


@pytest.mark.parametrize("job", ["markers", "intruders", "filter", "convert", "info", "ttc", "corners"])
def test_ten_times_as_long_takes_no_more_memory(midge_cli, job):
    if job in ("ttc", "corners"):
        for name, repeats in (("short", 1), ("long", 10)):
            video = cv2.VideoWriter(f"{name}.avi", cv2.VideoWriter.fourcc(*"MJPG"), 30, (160, 120), False)
            for frame in list(midge.read("frames").frames())[:30] * repeats:
                video.write(cv2.resize(frame.pixels, (160, 120)))
            video.release()
    else:
        events = midge.read(command(job)[1]).events()[:200_000]
        for name, repeats in (("short", 1), ("long", 10)):
            with open_events(f"{name}.aedat4", 640, 480) as sink:
                for _ in range(repeats):
                    sink.write(events)
                    events["t"] += np.ptp(events["t"])
    runs = [command(job, "out.csv", next(Path().glob(f"{name}.*"))) for name in ("short", "short", "long")]
    statuses = []
    _, short, long = (peak_bytes(lambda words=words: statuses.append(midge_cli(*words)[0])) for words in runs)
    assert statuses == [0, 0, 0] and long < 1.2 * short + 200_000


@pytest.mark.parametrize("job", ["markers", "intruders", "filter"])
def test_nothing_changes_as_the_clock_passes_32_bits(midge_cli, job):
    """The same rows from a recording at 0, one that passes 2^32 µs, and one whose stamps wrap there."""
    source = midge.read(command(job)[1])
    events, shift_us = source.events()[:400_000], 0
    results = []
    for name in ("early.npy", "late.npy", "wrapping.dat"):
        np.save(name, events) if name.endswith("npy") else Path(name).write_bytes(samples.dat(events))
        assert midge_cli(*command(job, "out.csv", name), "--size", f"{source.width}x{source.height}")[0] == 0
        results.append(
            [(int(t_us) - shift_us, rest) for t_us, rest in (row.split(",", 1) for row in rows_in(Path("out.csv")))]
        )
        if not shift_us:
            shift_us = (2**32 - int(np.median(events["t"]))) // 10_000 * 10_000
            events["t"] += shift_us
    assert results[0][0][0] + shift_us < 2**32 < results[0][-1][0] + shift_us
    assert results[0] == results[1] == results[2]
