"""ROS 1 and ROS 2 bags, through rosbags: one topic of events or images, with what the same camera gave beside it."""

import logging
import posixpath
import weakref
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from midge import extras
from midge.errors import InputError
from midge.events import EVENT_DTYPE, Events
from midge.imu import IMU_DTYPE, Imu, to_camera_axes
from midge.sources.base import MAX_PACKET_EVENTS, Hints, Meter, Picture, Source, damaged_on
from midge.sources.formats.binary import gathered
from midge.sources.ros import cut_bag
from midge.sources.ros import messages as ros_messages
from midge.sources.ros.messages import DECODERS, Message

log = logging.getLogger(__name__)
_PACKET_TYPES = ("event_camera_msgs/msg/EventPacket", "event_array_msgs/msg/EventArray")
_ARRAY_TYPES = tuple(f"{package}/msg/EventArray" for package in ("dvs_msgs", "dv_ros_msgs", "prophesee_event_msgs"))
_IMAGE_READERS = {
    "sensor_msgs/msg/Image": ros_messages.image,
    "sensor_msgs/msg/CompressedImage": ros_messages.compressed_image,
}
_FOLDER_SUFFIXES = (".db3", ".mcap", ".zstd", ".yaml")
_IMU_TYPE = "sensor_msgs/msg/Imu"
_IMU_PACKET_SAMPLES = 1024
_SAME_CLOCK_US = 1_000_000  # an event this near its message's stamp is in ROS time


def _parsing() -> AbstractContextManager[None]:
    """rosbags passes on whatever SQLite, YAML and each decompressor raise."""
    return damaged_on("a ROS bag", Exception, quoted=True)


class _Bag:
    def __init__(self, path: Path, meter: Meter) -> None:
        suffix = "dir" if path.is_dir() else path.suffix.lower()
        self.ros2 = suffix != ".bag"
        package = extras.require("rosbags.rosbag2" if self.ros2 else "rosbags.rosbag1", "bags", "a ROS bag")
        self._reader_class = package.Reader.STORAGE_PLUGINS[suffix] if self.ros2 else package.Reader
        self._path, self._meter = path, meter
        self._idle: list[Any] = []  # opening reads the whole index, so readers are kept for the next pass
        self.files = [file for file in path.glob("*") if file.suffix in _FOLDER_SUFFIXES]
        self.cut_files: list[Path] = []  # to be read without an index
        self._counts: Counter[tuple[str, str]] = Counter()  # by topic and type
        try:
            with self._reader() as reader:
                for each in reader.connections:
                    self._counts[each.topic, each.msgtype] += each.msgcount
        except Exception:
            parts = (file for file in self.files if file.suffix in (".db3", ".mcap"))
            self.cut_files = sorted(parts, key=lambda file: (len(file.name), file.name)) if path.is_dir() else [path]
            self._counts = Counter((topic, kind) for topic, kind, _ in cut_bag.messages(self.cut_files))
            if not self._counts:
                raise
        self.types = dict((+self._counts).keys())

    @contextmanager
    def _reader(self) -> Iterator[Any]:
        if self._idle:
            reader = self._idle.pop()
        else:
            reader = self._reader_class(self._path)
            reader.open()
            weakref.finalize(self, reader.close)
        try:
            yield reader
        finally:
            self._idle.append(reader)

    def topics(self, *types: str) -> list[str]:
        return sorted(topic for topic, kind in self.types.items() if kind in types)

    def messages(self, topic: str, *, metered: bool = True) -> Iterator[Message]:
        for count, data in enumerate(self._stored(topic), 1):
            if metered:
                self._meter.share_read = count / self._counts[topic, self.types[topic]]
            yield Message(data, cdr=self.ros2)

    def _stored(self, topic: str) -> Iterator[bytes]:
        if self.cut_files:
            yield from (data for owner, _, data in cut_bag.messages(self.cut_files) if owner == topic)
            return
        with self._reader() as reader:
            for _, _, data in reader.messages([each for each in reader.connections if each.topic == topic]):
                yield data


class _Camera:
    """The streams of the chosen topic's camera, all on its events' clock."""

    def __init__(self, bag: _Bag, event_topic: str | None) -> None:
        self._bag, self._event_topic = bag, event_topic or ""
        self.size, self.encoding = None, ""
        if event_topic:
            first = next(bag.messages(event_topic))
            self._first_stamp_us, size = first.t_us, first.size()
            self.size = size if all(size) else None
            if bag.types[event_topic] in _PACKET_TYPES:
                self.encoding = ros_messages.event_packet(first).encoding
                if self.encoding not in DECODERS:
                    raise InputError(
                        f"{event_topic} is encoded as {self.encoding!r}; midge reads {', '.join(DECODERS)}"
                    )

    def packets(self) -> Iterator[Events]:
        messages = (message for message in self._bag.messages(self._event_topic) if message.size())
        with _parsing():
            if self.encoding == "evt3":
                yield from DECODERS["evt3"](map(ros_messages.event_packet, messages))
            elif self.encoding:
                yield from _joined(DECODERS[self.encoding](map(ros_messages.event_packet, messages)))
            else:
                yield from _joined(map(ros_messages.event_array, messages))

    def pictures(self, topic: str, *, coloured: bool = False) -> Iterator[Picture]:
        with _parsing():
            for message in self._bag.messages(topic):
                yield message.t_us + self._shift_us, _IMAGE_READERS[self._bag.types[topic]](message, coloured)[1]

    def imu(self, topic: str) -> Iterator[Imu]:
        rows = map(ros_messages.imu, self._bag.messages(topic, metered=False))
        with _parsing():
            while len(samples := np.array(list(islice(rows, _IMU_PACKET_SAMPLES)), IMU_DTYPE)):
                samples["t"] += self._shift_us
                # The libcaer driver publishes the chip's axes, and the other drivers the camera's.
                yield to_camera_axes(samples) if self.encoding.startswith("libcaer") else samples

    @cached_property
    def _shift_us(self) -> int:
        """From ROS time to the sensor's own clock, which some encodings keep."""
        first = next(filter(len, self.packets()), None) if self.encoding else None
        shift_us = 0 if first is None else int(first["t"][0]) - self._first_stamp_us
        return shift_us if abs(shift_us) > _SAME_CLOCK_US else 0


def open_file(path: Path, hints: Hints) -> Source:
    with _parsing():
        bag = _Bag(path, hints.meter)
        event_topics, image_topics = bag.topics(*_PACKET_TYPES, *_ARRAY_TYPES), bag.topics(*_IMAGE_READERS)
        if hints.topic is None:
            event_topics = [topic for topic in event_topics if not topic.endswith("/trigger")]
        topic = _chosen(hints.topic, event_topics, image_topics, bag)
        camera = _Camera(bag, topic if topic in event_topics else None)
        image_topic = (
            topic if topic in image_topics else _usable_images(bag, _beside(topic, image_topics) or image_topics)
        )
    imu_topics = _beside(topic, bag.topics(_IMU_TYPE))
    return Source(
        f"ROS {1 + bag.ros2} bag ({topic}{camera.encoding and ', '}{camera.encoding})",
        camera.size,
        camera.packets if topic in event_topics else None,
        (lambda: camera.pictures(image_topic)) if image_topic else None,
        coloured=(lambda: camera.pictures(image_topic, coloured=True)) if image_topic else None,
        imu=(lambda: camera.imu(imu_topics[0])) if imu_topics else None,
        files=bag.files,
        unread=lambda: [
            f"the topic {other}" for other in sorted(bag.types.keys() - {topic, image_topic, *imu_topics[:1]})
        ],
        cut_short=bool(bag.cut_files),
    )


def _chosen(wanted: str | None, event_topics: list[str], image_topics: list[str], bag: _Bag) -> str:
    usable = event_topics + image_topics
    if not usable:
        held = ", ".join(f"{topic} ({kind})" for topic, kind in sorted(bag.types.items())) or "no messages"
        raise InputError(f"holds neither events nor images, but {held}; record the camera's topic too")
    if wanted is not None:
        if matching := [topic for topic in usable if topic.strip("/") == wanted.strip("/")]:
            return matching[0]
        raise InputError(f"has no events or images on {wanted}; give one of {', '.join(usable)} to --topic")
    if len(candidates := event_topics or image_topics) > 1:
        raise InputError(f"has more than one camera; give one of {', '.join(usable)} to --topic")
    return candidates[0]


def _beside(topic: str, others: Sequence[str]) -> list[str]:
    """Those in the same namespace. Another IMU, such as the autopilot's, has axes of its own."""
    namespace = posixpath.dirname(topic.removesuffix("/compressed"))
    return [other for other in others if posixpath.dirname(other.removesuffix("/compressed")) == namespace]


def _usable_images(bag: _Bag, topics: Sequence[str]) -> str | None:
    """The first that holds pictures, and not, say, depths."""
    for topic in topics:
        with suppress(InputError):
            _IMAGE_READERS[bag.types[topic]](next(bag.messages(topic)), False)
            if len(topics) > 1:
                log.info("the bag's frames are those of %s; --topic chooses others", topic)
            return topic
    return None


def _joined(packets: Iterator[Events]) -> Iterator[Events]:
    blocks = gathered((packet.view(np.uint8).data for packet in packets), MAX_PACKET_EVENTS // 4 * EVENT_DTYPE.itemsize)
    return (np.frombuffer(block, EVENT_DTYPE) for block in blocks)
