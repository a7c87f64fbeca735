"""Bags are written and their messages serialised by rosbags; payloads follow event_camera_codecs."""

import sys

import cv2
import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

import midge
from tests.midge.sources.samples import EVT3_HEADER, as_matrix, evt3, random_events

EPOCH_US = 1_700_000_000_123_456
PACKET, ARRAY = "event_camera_msgs/msg/EventPacket", "dvs_msgs/msg/EventArray"
GEOMETRY = "std_msgs/Header header\nuint32 height\nuint32 width\n"
DEFINITIONS = {
    PACKET: GEOMETRY + "uint64 seq\nuint64 time_base\nstring encoding\nbool is_bigendian\nuint8[] events",
    "dvs_msgs/msg/Event": "uint16 x\nuint16 y\nbuiltin_interfaces/Time ts\nbool polarity",
    ARRAY: GEOMETRY + "Event[] events",
}
STORES = {ros1: get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE) for ros1 in (True, False)}
for store in STORES.values():
    for name, text in DEFINITIONS.items():
        store.register(get_types_from_msg(text, name))


class Bag:
    def __init__(self, folder, storage):
        self.ros1, self.store, self.connections = storage == "bag", STORES[storage == "bag"], {}
        self.path = folder / ("a.bag" if self.ros1 else "a")
        plugin = rosbag2.StoragePlugin.MCAP if storage == "mcap" else rosbag2.StoragePlugin.SQLITE3
        self.writer = (
            rosbag1.Writer(self.path) if self.ros1 else rosbag2.Writer(self.path, version=9, storage_plugin=plugin)
        )
        self.writer.open()
        self.count = 0

    def make(self, kind, *fields):
        return self.store.types[kind](*fields)

    def time(self, t_us):
        return self.make("builtin_interfaces/msg/Time", t_us // 10**6, t_us % 10**6 * 1000)

    def add(self, topic, kind, t_us, *fields):
        self.count += 1
        header = self.make("std_msgs/msg/Header", *[7] * self.ros1, self.time(int(t_us)), "c" * (self.count % 9))
        if topic not in self.connections:
            self.connections[topic] = self.writer.add_connection(topic, kind, typestore=self.store)
        serialise = self.store.serialize_ros1 if self.ros1 else self.store.serialize_cdr
        self.writer.write(self.connections[topic], self.count, serialise(self.make(kind, header, *fields), kind))

    def events(self, events, encoding, topic="/cam/events"):
        for part in np.split(events, [1, 3, 3, 50, 120]):
            if encoding == "array":
                rows = [self.make("dvs_msgs/msg/Event", x, y, self.time(t), bool(p)) for t, x, y, p in part.tolist()]
                self.add(topic, ARRAY, EPOCH_US, 180, 240, rows)
            else:
                base_us, payload = PAYLOADS[encoding](part) if len(part) else (0, b"")
                self.packet(topic, encoding, payload, base_us)

    def packet(self, topic, encoding, payload, base_us=0):
        self.add(topic, PACKET, EPOCH_US, 180, 240, 0, base_us * 1000, encoding, False, np.frombuffer(payload, "u1"))

    def image(self, topic, t_us, encoding, pixels):
        rows = np.pad(pixels.reshape(len(pixels), -1).view("u1"), ((0, 0), (0, 3)))
        fields = *pixels.shape[:2], encoding, pixels.dtype.byteorder == ">", rows.shape[1], rows.ravel()
        self.add(topic, "sensor_msgs/msg/Image", t_us, *fields)

    def imu(self, topic, t_us, gyro, accel):
        gyro, accel = (self.make("geometry_msgs/msg/Vector3", *values) for values in (gyro, accel))
        orientation, covariance = self.make("geometry_msgs/msg/Quaternion", 0, 0, 0, 1), np.full(9, -1.0)
        self.add(topic, "sensor_msgs/msg/Imu", t_us, orientation, covariance, gyro, covariance, accel, covariance)

    def close(self):
        self.writer.close()
        return self.path


def mono(events):
    t, x, y, p = as_matrix(events).astype(np.uint64).T
    return int(t[0]), (p << 63 | y << 48 | x << 32 | (t - t[0]) * 1000).tobytes()


def libcaer(events):
    t, x, y, p = as_matrix(events).T
    base_us = int(t[0]) - (2**31 - 500)  # the stamps roll over inside the longer messages
    return base_us, np.column_stack([x << 17 | y << 2 | p << 1 | 1, (t - base_us) % 2**31]).astype("<u4").tobytes()


def libcaer_cmp(events):
    words, base_us = [], int(events["t"][0]) - 4000
    for index, (t, x, y, p) in enumerate(events.tolist()):
        words += [(t - base_us) >> 12, 0x1000 | (t - base_us) & 0xFFF, 0x2000 | x]
        vector = [0x4000 | p << 11 | y - 11, 0x5000, 0x5000 | 1 << 3]
        words += vector if index % 2 and y > 11 else [0x3000 | p << 11 | y]
    return base_us, np.array(words, "<u2").tobytes()


PAYLOADS = {
    "evt3": lambda events: (12345, evt3(events).removeprefix(EVT3_HEADER)),
    "mono": mono,
    "libcaer": libcaer,
    "libcaer_cmp": libcaer_cmp,
}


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
    for data in (path.read_bytes()[: path.stat().st_size // 2], b"not a bag" * 50):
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
