import sys

import cv2
import numpy as np
import pytest

import midge
from tests.midge.sources.bag_writer import EPOCH_US, PAYLOADS, Bag
from tests.midge.sources.samples import random_events


@pytest.mark.parametrize("storage", ["bag", "db3", "mcap"])
@pytest.mark.parametrize("encoding", ["array", *PAYLOADS])
def test_events_images_and_imu_come_back_on_one_clock(tmp_path, storage, encoding):
    events = random_events(start_us=3000 if encoding in ("evt3", "mono") else EPOCH_US)
    events["t"] -= events["t"][0] % 1000 - EPOCH_US % 1000
    pixels = np.random.default_rng(0).integers(0, 256, (6, 5), np.uint8)
    bag = Bag(tmp_path, storage)
    bag.events(events, encoding)
    bag.image("/cam/image_raw", EPOCH_US + 100, "mono8", pixels)
    bag.imu("/autopilot/imu", EPOCH_US, (9, 9, 9), (9, 9, 9))
    bag.imu("/cam/imu", EPOCH_US + 200, (1, 2, 3), (4, 5, 6))
    folder = bag.close()
    for path in {folder, next(folder.glob(f"*.{storage}"), folder)}:
        recording, start_us = midge.read(path), events["t"][0]
        assert recording.events().tobytes() == events.tobytes()
        assert (recording.width, recording.height, recording.size_inferred) == (240, 180, False)
        assert [(f.t_us, f.pixels.tolist()) for f in recording.frames()] == [(start_us + 100, pixels.tolist())]
        sign = -1 if encoding.startswith("libcaer") else 1
        assert next(recording.imu()).tolist() == [(start_us + 200, sign, 2, 3 * sign, 4 * sign, 5, 6 * sign)]


def test_evt3_events_before_the_first_time_are_left_out(tmp_path):
    events, bag = random_events(start_us=9_000_000), Bag(tmp_path, "bag")
    bag.packet("/cam/events", "evt3", np.array([0x0005, 0x2001, 0x4FFF] * 20, "<u2").tobytes())
    bag.events(events, "evt3")
    assert midge.read(bag.close()).events().tobytes() == events.tobytes()


def test_image_encodings(tmp_path):
    bgr = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
    grey, bag = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY), Bag(tmp_path, "db3")
    stored = {
        "bgr8": bgr,
        "rgb8": bgr[..., ::-1].copy(),
        "mono16": (grey * np.uint16(256)).astype(">u2"),
        "yuv422_yuy2": np.dstack([grey, bgr[..., 0]]),
    }
    for encoding, pixels in stored.items():
        bag.image(f"/{encoding}", 5, encoding, pixels)
    bag.add("/png", "sensor_msgs/msg/CompressedImage", 5, "png", cv2.imencode(".png", grey)[1].ravel())
    bag.image("/depth", 5, "32FC1", grey.astype("f4"))
    path = bag.close()
    for topic in [*stored, "png"]:
        assert np.array_equal(next(midge.read(path, topic=topic).frames()).pixels, grey), topic
    with pytest.raises(midge.InputError, match="its images are 32FC1"):
        next(midge.read(path, topic="depth").frames())


def test_two_cameras_need_a_topic(tmp_path, midge_cli):
    bag = Bag(tmp_path, "bag")
    bag.events(random_events(150), "mono", "/left/events")
    bag.events(random_events(170), "array", "/right/events")
    bag.image("/right/depth", 5, "32FC1", np.zeros((2, 2), "f4"))
    path = bag.close()
    for arguments in ([], ["--topic", "/middle"]):
        status, _, error = midge_cli("info", path, *arguments)
        assert status == 2 and "/left/events, /right/events" in error and "--topic" in error
    assert '"events": 170' in midge_cli("info", path, "--topic", "right/events", "--json")[1]


@pytest.mark.parametrize("storage", ["bag", "db3", "mcap"])
def test_a_damaged_bag_is_refused_in_one_line(tmp_path, midge_cli, storage):
    bag = Bag(tmp_path, storage)
    bag.events(random_events(), "array")
    path = next(bag.close().glob(f"*.{storage}"), bag.path)
    for data in (path.read_bytes()[:60], b"not a bag" * 50):
        path.write_bytes(data)
        status, _, error = midge_cli("info", path)
        assert status == 2 and "not a ROS bag" in error and error.count("\n") == 1


def test_an_unknown_encoding_and_a_missing_extra_are_named(tmp_path, monkeypatch):
    bag = Bag(tmp_path, "bag")
    bag.packet("/cam/events", "evt21", bytes(8))
    with pytest.raises(midge.InputError, match="encoded as 'evt21'"):
        midge.read(bag.close())
    monkeypatch.setitem(sys.modules, "rosbags.rosbag1", None)
    with pytest.raises(midge.InputError, match=r"midge\[bags\]"):
        midge.read(bag.path)


@pytest.mark.parametrize(
    ("storage", "compression"),
    [("bag", None), ("bag", "LZ4"), ("bag", "BZ2"), ("db3", None), ("mcap", None), ("mcap", "ZSTD")],
)
def test_a_bag_cut_short_gives_its_whole_messages_and_one_warning(tmp_path, storage, compression, caplog):
    events, bag = random_events(400_000, start_us=EPOCH_US), Bag(tmp_path, storage, compression)
    for part in np.split(events, 400):
        bag.packet("/cam/events", "mono", *PAYLOADS["mono"](part)[::-1])
    source = bag.close()
    file = next(source.glob(f"*.{storage}"), source)
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 3 // 4])
    for path in (source, file):
        caplog.clear()
        kept = midge.read(path).events()
        assert len(kept) > (100_000 if compression else 280_000) and kept.tobytes() == events[: len(kept)].tobytes()
        assert caplog.text.count("cut short") == 1
