import json

import faery
import numpy as np
import pytest
from faery.extension import aedat

import midge
from midge.sources import FORMATS
from midge.sources.base import MAX_PACKET_EVENTS
from tests.midge.sources import samples

STAMPED = ["dvs128.aedat", "davis.aedat", "dat.dat", "evt2.raw", "evt3.raw", "aedat4.aedat4"]
ALL = [*STAMPED, "event_stream.es"]


@pytest.fixture
def encode(tmp_path):
    def write(name, events):
        path = tmp_path / name
        extra = [path] if path.stem == "aedat4" else []
        path.write_bytes(getattr(samples, path.stem)(events, *extra))
        return path

    return write


def test_real_recordings_give_their_facts(shared):
    facts = json.loads((shared / "recordings/facts.json").read_text())
    assert facts
    for fact in facts:
        recording = midge.read(shared / "recordings" / fact["name"])
        events = recording.events()
        found = {
            "sensor": [recording.width, recording.height],
            "events": len(events),
            "on_events": events["p"].sum(),
            "sum_x": events["x"].sum(),
            "sum_y": events["y"].sum(),
            "duration_us": events["t"][-1] - events["t"][0],
        }
        assert found == {key: fact[key] for key in found}, fact["name"]
        assert all(0 < len(packet) <= MAX_PACKET_EVENTS and packet.dtype == midge.EVENT_DTYPE for packet in recording)


def test_aedat4_agrees_with_faery(shared):
    path = shared / "recordings/road_cars_static_davis346.aedat4"
    recording = midge.read(path)
    assert recording.events().tobytes() == faery.events_stream_from_file(path).to_array().tobytes()
    with aedat.Decoder(path) as decoder:
        expected = [packet for track, packet in decoder if track.data_type == "frame"]
    assert expected
    for frame, theirs in zip(recording.frames(), expected, strict=True):
        assert frame.t_us == theirs.t and np.array_equal(frame.pixels, theirs.pixels)


@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        (".dat", {"version": "dat1"}),
        (".dat", {"version": "dat2"}),
        (".raw", {"version": "evt2"}),
        (".raw", {"version": "evt3"}),
        (".aedat4", {"compression": ("zstd", 1)}),
        (".aedat4", {"compression": None}),
    ],
)
def test_reads_what_faery_writes(tmp_path, suffix, options):
    events = samples.random_events(70_000, start_us=2**24 - 500_000)
    path = tmp_path / f"a{suffix}"
    faery.events_stream_from_array(events.view(faery.EVENTS_DTYPE).copy(), (240, 180)).to_file(path, **options)
    recording = midge.read(path)
    assert np.array_equal(recording.events(), events) and (recording.width, recording.height) == (240, 180)


@pytest.mark.parametrize("name", ALL)
def test_suffix_in_capitals(encode, name):
    events = samples.random_events(width=128, height=128)
    path = encode(name, events)
    assert np.array_equal(midge.read(path.rename(path.with_suffix(path.suffix.upper()))).events(), events)


@pytest.mark.parametrize("name", STAMPED)
def test_jitter_and_a_reset_are_mended_and_counted(encode, name, caplog):
    ramp = np.arange(50) * 100
    stamps, expected = np.r_[5_000_000 + ramp, ramp], np.r_[5_000_000 + ramp, 5_004_900 + ramp]
    stamps[20], expected[20] = stamps[19] - 300, stamps[19]
    recording = midge.read(encode(name, samples.with_times(stamps)))
    for _ in range(2):
        assert np.array_equal(recording.events()["t"], expected) and recording.steps_back == 2
    assert caplog.text.count("stepped back 2 times") == 1


@pytest.mark.parametrize(
    ("name", "bits"),
    [
        ("dvs128.aedat", 31),
        ("dvs128.aedat", 32),
        ("davis.aedat", 32),
        ("dat.dat", 32),
        ("evt2.raw", 34),
        ("evt3.raw", 24),
    ],
)
@pytest.mark.parametrize("step_us", [10, 30_000])
def test_stamps_are_unwrapped(encode, name, bits, step_us):
    events = samples.with_times(2**bits + np.arange(-50, 50) * step_us)
    recording = midge.read(encode(name, events))
    assert np.array_equal(recording.events(), events) and recording.steps_back == 0


def test_evt3_vectors_across_packets(tmp_path):
    words = [0x8001, 0x6002, 7, *[0x3800 | 100, 0x4FFF, 0x5F81] * 6000]
    path = tmp_path / "a.raw"
    path.write_bytes(samples.EVT3_HEADER + np.array(words, "<u2").tobytes())
    assert midge.read(path).events().tolist() == [(4098, x, 7, 1) for x in [*range(100, 113), 119]] * 6000


def test_a_davis_record_that_starts_like_a_header_line(tmp_path):
    events = samples.random_events()
    events["y"][0], events["t"][0] = 259 - (ord("#") << 2), ord("\n")
    (tmp_path / "a.aedat").write_bytes(samples.davis(events))
    assert np.array_equal(midge.read(tmp_path / "a.aedat").events(), events)


def test_an_unnamed_davis_needs_its_size(tmp_path):
    events, path = samples.random_events(), tmp_path / "a.dat"
    path.write_bytes(samples.davis(events, chip=b""))
    with pytest.raises(midge.InputError, match="--size"):
        midge.read(path)
    assert np.array_equal(midge.read(path, size=(346, 260)).events(), events)


@pytest.mark.parametrize("name", ALL)
def test_a_file_cut_short_gives_its_whole_events_and_one_warning(encode, name, caplog):
    events = samples.random_events(width=128, height=128)
    path = encode(name, events)
    midge.read(path).events()
    assert "cut short" not in caplog.text
    path.write_bytes(path.read_bytes()[:-1])
    recording = midge.read(path)
    assert recording.width and np.array_equal(recording.events(), events[:-1])
    assert caplog.text.count("cut short") == 1


@pytest.mark.parametrize("name", ALL)
def test_events_outside_the_sensor_are_refused(encode, name):
    path = encode(name, samples.random_events(width=128, height=128))
    with pytest.raises(midge.InputError, match=f"{name}: .*outside the 127x128 sensor"):
        midge.read(path, size=(127, 128)).events()


@pytest.mark.parametrize("suffix", [*(suffix for suffixes in FORMATS.values() for suffix in suffixes), ".xyz"])
@pytest.mark.parametrize("content", [None, b"", b"just some words\n", np.random.default_rng(1).bytes(5000)], ids=type)
def test_missing_empty_and_foreign_files_give_one_quiet_error(tmp_path, suffix, content, capfd):
    path = tmp_path / f"a{suffix}"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(midge.InputError, match=f"a{suffix}: "):
        midge.info(path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [("a.raw", b"% evt 2.1\n12345678", "EVT 2.1"), ("a.aedat", b"#!AER-DAT3.1\r\n12345678", "AEDAT 3.1")],
)
def test_other_versions_are_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(midge.InputError, match=message):
        midge.read(tmp_path / name)


@pytest.mark.parametrize("name", [*ALL, "a.npz", "a.csv"])
def test_damaged_files_are_read_or_refused_but_never_crash(encode, tmp_path, name, capfd):
    path = encode(name if name in ALL else "dat.dat", samples.random_events(40, 128, 128))
    if name not in ALL:
        midge.convert(path, path := tmp_path / name)
    whole, rng, refused = path.read_bytes(), np.random.default_rng(2), 0
    for trial in range(150):
        data = np.frombuffer(whole, np.uint8).copy()
        data[rng.integers(0, len(data), 3)] = rng.integers(0, 256, 3)
        path.write_bytes(data[: rng.integers(len(data)) if trial % 3 == 0 else None])
        try:
            midge.info(path)
        except midge.InputError:
            refused += 1
    assert refused and capfd.readouterr() == ("", "")


def test_zeros_that_a_loss_of_power_leaves_in_aedat4_are_a_cut(tmp_path, caplog):
    events, path = samples.random_events(width=128, height=128), tmp_path / "a.aedat4"
    path.write_bytes(samples.aedat4(events, path) + bytes(4096))
    assert np.array_equal(midge.read(path).events(), events) and "cut short" in caplog.text
