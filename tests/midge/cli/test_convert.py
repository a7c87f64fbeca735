import itertools
import subprocess
import sys

import cv2
import dv_processing as dv
import numpy as np
import pytest

import midge
from midge.sinks import open_events
from tests.midge.sources import samples
from tests.midge.sources.bag_writer import EPOCH_US, Bag

EVENTS = samples.random_events(30_000)


@pytest.fixture
def source(tmp_path):
    np.save(tmp_path / "a.npy", EVENTS)
    return tmp_path / "a.npy"


def test_a_chain_of_formats_keeps_events_and_size(midge_cli, source, tmp_path):
    assert midge_cli("convert", source, tmp_path / "b.aedat4", "--size", "346x260")[0] == 0
    assert midge.convert(tmp_path / "b.aedat4", tmp_path / "c.npz") == len(EVENTS)
    recording = midge.read(tmp_path / "c.npz")
    assert np.array_equal(recording.events(), EVENTS) and (recording.width, recording.height) == (346, 260)


def test_standard_output_holds_only_the_csv(midge_cli, source):
    status, out, _ = midge_cli("convert", source, "-", "--end", "1us")
    assert (status, out) == (0, "t,x,y,p\n{},{},{},{}\n".format(*EVENTS[0].tolist()))


def test_onto_itself(midge_cli, source, tmp_path):
    midge.convert(source, path := tmp_path / "b.npz")
    status, _, err = midge_cli("convert", path, path, "--end", "1us")
    assert status == 2 and "also an input" in err and len(midge.read(path).events()) == len(EVENTS)


def test_frames_are_refused(midge_cli, shared, tmp_path):
    status, _, err = midge_cli("convert", shared / "photos/moon", tmp_path / "a.npz")
    assert status == 2 and "frames, not events" in err and not list(tmp_path.iterdir())


def test_a_closed_pipe_ends_quietly(source):
    command = [sys.executable, "-m", "midge", "convert", source, "-", "--size", "240x180"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"t,x,y,p\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def davis_recording(path, channels=3):
    """Written by iniVation's own library: events, frames, IMU samples and a trigger."""
    random, config = np.random.default_rng(0), dv.io.MonoCameraWriter.DAVISConfig("test", (240, 180))
    writer, store = dv.io.MonoCameraWriter(str(path), config), dv.EventStore()
    for t_us, x, y, polarity in EVENTS.tolist():
        store.push_back(t_us + 1000, x, y, bool(polarity))
    writer.writeEvents(store)
    times_us = np.linspace(0, EVENTS["t"][-1] + 5000, 40).astype(int).tolist()  # from before the events to after them
    for t_us in times_us:
        writer.writeImu(dv.IMU(t_us, 20, *random.normal(0, 2, 3), *random.normal(0, 100, 3), 0, 0, 0))
    for t_us in times_us[::13]:
        writer.writeFrame(dv.Frame(t_us, random.integers(0, 256, (180, 240, channels), np.uint8)))
    writer.writeTrigger(dv.Trigger(5, dv.TriggerType.EXTERNAL_SIGNAL_PULSE))
    return path


def read_by_dv(path, start_us=0, end_us=2**62):
    """By time, which goes through the file's index."""
    file = dv.io.MonoCameraRecording(str(path))
    imu = [
        (s.timestamp, *s.getAccelerations(), *s.getAngularVelocities()) for s in file.getImuTimeRange(start_us, end_us)
    ]
    frames = [
        (frame.timestamp, frame.image.shape, frame.image.tobytes())
        for frame in file.getFramesTimeRange(start_us, end_us)
    ]
    return file.getEventsTimeRange(start_us, end_us).numpy().tolist(), frames, np.array(imu)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("window", [(), (30_000, 400_000)])
def test_aedat4_gets_the_frames_and_imu_samples_too(midge_cli, tmp_path, channels, window):
    source, flags = davis_recording(tmp_path / "a.aedat4", channels), ("--start", "--end")
    status, _, error = midge_cli(
        "convert", source, tmp_path / "b.aedat4", *itertools.chain(*zip(flags, window, strict=False))
    )
    assert status == 0 and error.count("left out") == 1 and "the stream triggers" in error
    (*exact, imu), (*expected, expected_imu) = read_by_dv(tmp_path / "b.aedat4"), read_by_dv(source, *window)
    assert exact == expected and all(map(len, expected)) and len(imu) > 3
    np.testing.assert_allclose(imu, expected_imu, rtol=1e-6)
    ours, theirs = midge.read(tmp_path / "b.aedat4"), midge.read(source).between(*window or (None, None))
    assert [frame.t_us for frame in ours.frames()] == [frame.t_us for frame in theirs.frames()]
    assert np.concatenate(list(ours.imu()))["gyro_y"] == pytest.approx(np.concatenate(list(theirs.imu()))["gyro_y"])


@pytest.mark.parametrize("out", ["b.npz", "b.csv", "-"])
def test_other_formats_say_what_they_leave_out(midge_cli, tmp_path, monkeypatch, out):
    monkeypatch.chdir(tmp_path)
    status, _, error = midge_cli("convert", davis_recording(tmp_path / "a.aedat4"), out)
    assert status == 0 and "its IMU samples and frames are left out: only .aedat4 holds them" in error


@pytest.mark.parametrize("name", ["newtons_cradle_static_davis346.aedat4", "IMU_translBoxes_davis240c.aedat"])
def test_real_recordings_keep_their_gyro(shared, tmp_path, name):
    source = midge.read(shared / "recordings" / name)
    midge.convert(source, tmp_path / "b.aedat4")
    ours, theirs = (np.concatenate(list(each.imu())) for each in (midge.read(tmp_path / "b.aedat4"), source))
    np.testing.assert_allclose(ours.tolist(), theirs.tolist(), rtol=1e-6)
    assert (
        np.array_equal(ours["t"], theirs["t"])
        and midge.info(tmp_path / "b.aedat4")["frames"] == midge.info(source)["frames"]
    )


@pytest.mark.parametrize("encoding", ["bgr8", "rgb8", "rgba8", "mono16", "bayer_rggb8", "yuyv", "png", "tiff"])
def test_a_bags_frames_keep_their_colours_and_depth(tmp_path, encoding):
    bgr = np.full((6, 8, 3), (10, 100, 200), np.uint8)
    deep = np.arange(1000, 1048, dtype=">u2").reshape(6, 8)
    stored, expected = {
        "rgb8": (bgr[..., ::-1].copy(), bgr),
        "rgba8": (cv2.cvtColor(bgr, cv2.COLOR_BGR2RGBA), bgr),
        "mono16": (deep, deep),
        "bayer_rggb8": (np.tile(np.uint8([[200, 100], [100, 10]]), (3, 4)), bgr),
        "yuyv": (cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_YUY2), bgr),
        "tiff": (np.ones((6, 8), np.float32), np.full((6, 8), 255)),
    }.get(encoding, (bgr, bgr))
    bag = Bag(tmp_path, "bag")
    bag.events(samples.random_events(start_us=EPOCH_US), "array")
    if encoding in ("png", "tiff"):
        data = cv2.imencode(f".{encoding}", stored)[1].ravel()
        bag.add("/cam/image/compressed", "sensor_msgs/msg/CompressedImage", EPOCH_US, encoding, data)
    else:
        bag.image("/cam/image", EPOCH_US, encoding, stored)
    midge.convert(bag.close(), out := tmp_path / "b.aedat4")
    ((t_us, ours),), theirs = midge.read(out).pictures(), dv.io.MonoCameraRecording(str(out)).getNextFrame().image
    assert t_us == EPOCH_US and np.array_equal(ours, theirs)
    np.testing.assert_allclose(ours.astype(int), expected, atol=2 * (encoding == "yuyv"))


def test_the_events_before_a_damaged_packet_are_kept(midge_cli, tmp_path):
    with open_events(source := tmp_path / "a.aedat4", 240, 180) as sink:
        for part in (EVENTS[:100], EVENTS[100:200]):
            sink.write(part)
            sink._writer.sync()
    before, frame, after = source.read_bytes().split(lz4_magic := b"\x04\x22\x4d\x18", 2)
    source.write_bytes(before + lz4_magic + frame + b"junk" + after)
    status, _, error = midge_cli("convert", source, tmp_path / "b.npz")
    assert status == 2 and "damaged" in error
    assert np.array_equal(midge.read(tmp_path / "b.npz").events(), EVENTS[:100])
