"""Bags are written and their messages serialised by rosbags; payloads follow event_camera_codecs."""

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from tests.midge.sources.samples import EVT3_HEADER, as_matrix, evt3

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
    def __init__(self, folder, storage, compression=None):
        self.ros1, self.store, self.connections = storage == "bag", STORES[storage == "bag"], {}
        self.path = folder / ("a.bag" if self.ros1 else "a")
        plugin = rosbag2.StoragePlugin.MCAP if storage == "mcap" else rosbag2.StoragePlugin.SQLITE3
        self.writer = (
            rosbag1.Writer(self.path) if self.ros1 else rosbag2.Writer(self.path, version=9, storage_plugin=plugin)
        )
        if compression and self.ros1:
            self.writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
        elif compression:
            self.writer.set_compression(rosbag2.CompressionMode.STORAGE, rosbag2.CompressionFormat[compression])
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
