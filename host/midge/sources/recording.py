"""A source with everything that all formats share: mended time, the time window, the sensor's size and warnings."""

import copy
import logging
import math
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from midge._packets import extent_of
from midge.errors import InputError
from midge.events import EVENT_DTYPE, Events, check_sensor
from midge.imu import Imu
from midge.sources.base import (
    MAX_FRAME_SIDE_PX,
    MAX_PACKET_EVENTS,
    CutShortError,
    Meter,
    Picture,
    Size,
    Source,
    blaming,
)
from midge.sources.clock import Clock
from midge.sources.pixels import to_grey

log = logging.getLogger(__name__)
Item = TypeVar("Item")
_PICTURE_DTYPE = np.dtype([("t", "<i8"), ("pixels", object)])


class Frame(NamedTuple):
    index: int  # type: ignore[assignment]  # counted from the start of the source, whatever the time window
    t_us: int | None
    pixels: NDArray[np.uint8]


class Frames(Iterator[Frame]):
    """One pass over a recording's frames."""

    def __init__(self, recording: "Recording", frames: Iterator[Frame]) -> None:
        self.recording, self._frames = recording, frames

    def __next__(self) -> Frame:
        return next(self._frames)


def _checked_picture(picture: Picture) -> Picture:
    height, width = picture[1].shape[:2]
    if not (0 < width <= MAX_FRAME_SIDE_PX and 0 < height <= MAX_FRAME_SIDE_PX):
        raise InputError(f"has a frame of {width}x{height}, and each side must be 1 to {MAX_FRAME_SIDE_PX}")
    return picture


class Recording:
    """Made by `midge.read`. Iterate it for packets of events; each iteration reads the file again."""

    live = False  # whether it runs by the wall clock; then it also gives empty packets while the scene is quiet
    is_device = False  # a camera or a board, which will not wait; a paced file is live, but no device
    now_us = 0  # the source's clock as of the last packet, even an empty one, or of the last live frame

    def __init__(
        self,
        path: Path,
        source: Source,
        size: Size | None = None,
        resize: Size | None = None,
        start_us: int | None = None,
        end_us: int | None = None,
        meter: Meter | None = None,
    ) -> None:
        self.path = path
        self.files = source.files or [path]
        self.format = source.format
        self.has_events = source.packets is not None
        self.has_frames = source.pictures is not None
        self.has_imu = source.imu is not None
        self.board = source.board  # of `board:`; a job that is given it runs its kernels there
        self._source = source
        self._meter = meter or Meter()
        self._share_of_window = 0.0
        self.options_read: Collection[str] = ()  # the keywords of `midge.read` that this kind of source uses
        self._stopped = False
        self._size = (size or source.size) if self.has_events else resize
        self.resize = resize
        self.size_inferred = self.has_events and self._size is None
        self._steps_back: dict[str, int] = {}
        self._warned: set[str] = set()
        self._set_window(start_us, end_us)

    @property
    def width(self) -> int:
        """Of the event sensor, or else of the first frame. A size that must be inferred costs one pass."""
        return self._known_size()[0]

    @property
    def height(self) -> int:
        return self._known_size()[1]

    @property
    def steps_back(self) -> int:
        """How often time stepped back in what has been read so far."""
        return sum(self._steps_back.values())

    @property
    def dropped(self) -> int:
        """How many events or frames a device has lost so far."""
        return self._meter.dropped

    @property
    def counts_drops(self) -> bool:
        """Whether the device can tell what it loses. If not, `dropped` stays 0."""
        return self._meter.counts_drops

    @property
    def off_sensor(self) -> int:
        """How many of a device's events have been left out for lying outside its sensor."""
        return self._meter.off_sensor

    @property
    def share_read(self) -> float:
        """How far the pass under way has come, from 0 to 1."""
        return min(max(self._meter.share_read, self._share_of_window), 1.0)

    def losses(self) -> str:
        """In words, for a status line."""
        dropped = f"{self.dropped:,} dropped" if self.counts_drops or not self.is_device else "drops unknown"
        return dropped + f", {self.off_sensor:,} off the sensor" * bool(self.off_sensor)

    def lag_s(self, t_us: int) -> float:
        """How long ago, by the wall clock, an event or frame of that time happened. For a plain file, for ever."""
        return math.inf

    def stop(self) -> None:
        """End a live source for good, as if it had run out. Any thread or a signal handler may call this."""
        self._stopped = True

    def warm_up(self, make_process: Callable[[], Callable[[Any], object]], *, frames: bool = False) -> None:
        """On a live source, give made-up packets or pixels to a spare job, so that compiled code is loaded in time."""

    def __repr__(self) -> str:
        return f"<Recording {self.path} ({self.format})>"

    def __iter__(self) -> Iterator[Events]:
        self.require_events()
        return self._windowed(self._mended(self._checked_packets(), "event", self._source.wrap_us))

    def events(self) -> Events:
        """All events in one array."""
        data = bytearray()
        for packet in self:
            data += packet.view(np.uint8).data  # far faster than concatenating structured arrays
        return np.frombuffer(data, EVENT_DTYPE)

    def frames(self) -> Frames:
        self.require_frames()
        return Frames(self, self._windowed_frames())

    def pictures(self) -> Iterator[Picture]:
        """A file's frames in their stored colours and depth, unless they are resized. They are never paced."""
        return ((t_us, pixels) for _, t_us, pixels in self._frames_in_window(as_stored=not self.resize))

    def stored_frame_size(self) -> Size:
        """Of the first frame, before any resizing."""
        self.require_frames()
        if self._source.frame_size:
            return self._source.frame_size
        height, width = next(self._stored_pictures())[1].shape[:2]
        return width, height

    def imu(self) -> Iterator[Imu]:
        """Packets of gyro and accelerometer samples in the camera's frame. Gives nothing if the source has none."""
        if self._source.imu:
            for packet in self._mended(self._guarded(self._source.imu()), "IMU", self._source.wrap_us):
                if len(inside := packet[slice(*self._window_in(packet))]):
                    yield inside

    def require(self, unit: str) -> None:
        """Its "events", or its "frames"."""
        self.require_events() if unit == "events" else self.require_frames()

    def require_events(self) -> None:
        if not self.has_events:
            raise InputError(f"{self.path}: holds frames, not events; give a recording from an event camera")

    def require_frames(self) -> None:
        if not self.has_frames:
            raise InputError(f"{self.path}: holds events, not frames; give a video, an image or a folder of images")

    def warn_of_left_out(self, *, carried: bool) -> None:
        """For a copy of its events, with which its IMU samples and frames are `carried` or not."""
        parts = ["IMU samples"] * self.has_imu + ["frames"] * self.has_frames
        if parts and not carried:
            why = "from a device, only events are recorded" if self.is_device else "only .aedat4 holds them"
            log.warning("%s: its %s are left out: %s", self.path, " and ".join(parts), why)
        if unread := self._source.unread():
            log.warning("%s: left out, as midge does not read them: %s", self.path, ", ".join(unread))

    def between(self, start_us: int | None, end_us: int | None) -> "Recording":
        """The same source through another time window."""
        other = copy.copy(self)
        other._steps_back = {}
        other._set_window(start_us, end_us)
        return other

    def origin_us(self) -> int:
        """The time of the source's first event, or else of its first frame, whatever the time window."""
        if self.has_events:
            first = next(self._blamed(Clock(self._source.wrap_us).mend(self._checked_packets())), None)
            return 0 if first is None else int(first["t"][0])
        return self._needs_time(next(self._stored_pictures(), (0,))[0])

    def _set_window(self, start_us: int | None, end_us: int | None) -> None:
        if start_us is not None and end_us is not None and end_us <= start_us:
            raise InputError(f"{self.path}: the end ({end_us} µs) must come after the start ({start_us} µs)")
        self._start_us, self._end_us = start_us, end_us

    def _known_size(self) -> Size:
        if self._size is None and self.has_events:
            for _ in self._checked_packets():
                pass
        if self._size is None:
            self._size = self.stored_frame_size()
        return self._size

    def _warn_once(self, topic: str, message: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            log.warning("%s: %s", self.path, message)

    def _blamed(self, items: Iterator[Item]) -> Iterator[Item]:
        with blaming(self.path):
            yield from items

    def _guarded(self, items: Iterator[Item]) -> Iterator[Item]:
        try:
            yield from self._blamed(items)
            if self._source.cut_short:
                raise CutShortError
        except CutShortError:
            self._warn_once("cut", "the file is cut short; everything whole before the cut is used")

    def _checked_packets(self) -> Iterator[Events]:
        assert self._source.packets
        packets = self._source.packets()
        if self._source.checks_bounds and self._size is not None and self._size == self._source.size:
            yield from self._guarded(packets)
            return
        extent = [1, 1]
        yield from self._guarded(self._measured(packets, extent))
        if self._size is None:
            self._size = extent[0], extent[1]
            log.info("%s: states no sensor size; its events span %dx%d (--size WxH sets it)", self.path, *extent)

    def _measured(self, packets: Iterator[Events], extent: list[int]) -> Iterator[Events]:
        """Grow `extent` to the width and height that the events need, and see to those past the sensor's.

        In a file they mean a wrong size, and end the reading. From a device they are a fault on the cable.
        """
        for packet in packets:
            width, height = extent_of(packet)
            if width > extent[0] or height > extent[1]:
                extent[:] = max(width, extent[0]), max(height, extent[1])
                if self._size is None:
                    check_sensor(*extent)
            if self._size and (width > self._size[0] or height > self._size[1]):
                inside = (packet["x"] < self._size[0]) & (packet["y"] < self._size[1])
                if not self.is_device:
                    yield packet[: inside.argmin()]
                    raise InputError(
                        f"has events as far as x={extent[0] - 1}, y={extent[1] - 1}, outside the "
                        f"{self._size[0]}x{self._size[1]} sensor; give the true size with --size WxH"
                    )
                self._meter.off_sensor += int(np.count_nonzero(~inside))
                if not len(packet := packet[inside]):
                    continue  # an empty packet would say that the scene is quiet
            yield packet

    def _mended(self, packets: Iterable[NDArray[Any]], kind: str, wrap_us: int | None = None) -> Iterator[NDArray[Any]]:
        clock = Clock(wrap_us)
        for packet in self._blamed(clock.mend(packets)):
            self._steps_back[kind] = clock.steps_back
            yield packet
            if self._end_us is not None and packet["t"][-1] >= self._end_us:
                break
        if clock.steps_back:
            times = "once" if clock.steps_back == 1 else f"{clock.steps_back} times"
            self._warn_once(kind, f"{kind} time stepped back {times} and was mended")

    def _window_in(self, packet: NDArray[Any]) -> tuple[int, int]:
        first = 0 if self._start_us is None else int(np.searchsorted(packet["t"], self._start_us))
        return first, len(packet) if self._end_us is None else int(np.searchsorted(packet["t"], self._end_us))

    def _windowed(self, packets: Iterator[Events]) -> Iterator[Events]:
        empty, origin_us = True, None
        for packet in packets:
            if self._end_us is not None:
                origin_us = packet["t"].item(0) if origin_us is None else origin_us
                self._share_of_window = (packet["t"].item(-1) - origin_us) / max(self._end_us - origin_us, 1)
            first, last = self._window_in(packet)
            for start in range(first, last, MAX_PACKET_EVENTS):
                empty, piece = False, packet[start : min(start + MAX_PACKET_EVENTS, last)]
                if not self.live:
                    self.now_us = piece["t"].item(-1)
                yield piece
        if empty:
            self._explain_empty_window()

    def _explain_empty_window(self) -> None:
        if self._start_us is not None or self._end_us is not None:
            self._warn_once(
                "window",
                f"nothing lies between --start and --end; its clock starts at {self.origin_us()} µs, "
                "and a time with a unit, such as 1.5s, counts from there",
            )

    def _stored_pictures(self, coloured: bool = False) -> Iterator[Picture]:
        pictures = (coloured and self._source.coloured) or self._source.pictures
        assert pictures
        return self._guarded(map(_checked_picture, pictures()))

    def _mended_pictures(self, as_stored: bool) -> Iterator[Picture]:
        pictures = self._stored_pictures(coloured=as_stored)
        if not as_stored:  # grey first, because the Clock may hold some back
            pictures = ((t_us, to_grey(pixels, self.resize)) for t_us, pixels in pictures)
        for first in pictures:
            if first[0] is None:
                yield from chain([first], pictures)
            else:
                rows = (np.array([picture], _PICTURE_DTYPE) for picture in chain([first], pictures))
                for packet in self._mended(rows, "frame"):
                    yield from packet.tolist()
            return

    def _frames_in_window(self, *, as_stored: bool) -> Iterator[Frame]:
        for index, (t_us, pixels) in enumerate(self._mended_pictures(as_stored)):
            early = self._start_us is not None and self._needs_time(t_us) < self._start_us
            late = self._end_us is not None and self._needs_time(t_us) >= self._end_us
            if not early and not late:
                yield Frame(index, t_us, pixels)

    def _windowed_frames(self) -> Iterator[Frame]:
        empty = True
        for frame in self._frames_in_window(as_stored=False):
            empty = False
            yield frame
        if empty:
            self._explain_empty_window()

    def _needs_time(self, t_us: int | None) -> int:
        if t_us is None:
            raise InputError(f"{self.path}: images have no times, so --start and --end do not apply; give --fps N")
        return t_us
