"""iniVation's cameras, through dv-processing."""

import datetime
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from midge import extras
from midge.events import NO_EVENTS, Events, from_columns
from midge.sources.base import Hints, Picture, Source
from midge.sources.devices.camera import POLL_S, checked_biases, driving

_PACKET = datetime.timedelta(milliseconds=1)  # the default is 10 ms
_DAVIS_CHIPS = {(240, 180): "Davis240", (346, 260): "Davis346", (640, 480): "CDavis"}
_FINE_STEPS = 256
_DAVIS_RANGE, _DVXPLORER_RANGE, _DVS128_RANGE = range(8 * _FINE_STEPS), range(18), range(1 << 24)

_Setter = tuple[range, Callable[[int], object]]


def find(serial: str, hints: Hints) -> Source | None:
    cameras = extras.require("dv_processing", "cameras", "an event camera").io.camera
    with driving("iniVation camera"):
        found = [each for each in cameras.discover() if serial in ("", each.serialNumber)]
    if not found:
        return None
    opener = partial(_opened, cameras, found[0], hints.biases)
    with opener() as camera:
        pictures = partial(_pictures, opener) if camera.isFrameStreamAvailable() else None
        unread = ["the camera's IMU samples"] * camera.isImuStreamAvailable()
        size = tuple(camera.getEventResolution())
        return Source(camera.getCameraName(), size, partial(_packets, opener), pictures, unread=unread.copy)


@contextmanager
def _opened(cameras: Any, descriptor: Any, biases: Mapping[str, int]) -> Iterator[Any]:
    """The library has no `close`: the camera is free again when the last reference to it goes."""
    with driving(f"iniVation camera {descriptor.serialNumber}"):
        camera = cameras.open(descriptor)
        setters = _bias_setters(camera)
        ranges = {name: allowed for name, (allowed, _) in setters.items()}
        for name, value in checked_biases(biases, ranges, camera.getCameraName()).items():
            setters[name][1](value)
        camera.setTimeInterval(_PACKET)
        yield camera


def _bias_setters(camera: Any) -> dict[str, _Setter]:
    if hasattr(camera, "setContrastThresholdOn"):
        return {
            "on": (_DVXPLORER_RANGE, camera.setContrastThresholdOn),
            "off": (_DVXPLORER_RANGE, camera.setContrastThresholdOff),
        }
    if hasattr(camera, "setBias"):
        members = camera.Bias.__members__
        return {name.lower(): (_DVS128_RANGE, partial(camera.setBias, bias)) for name, bias in members.items()}
    chip = _DAVIS_CHIPS.get(tuple(camera.getEventResolution()))
    if (set_both := getattr(camera, f"set{chip}BiasCoarseFine", None)) is None:
        return {}

    def set_bias(bias: Any, value: int) -> None:
        set_both(bias, *divmod(value, _FINE_STEPS))

    members = getattr(camera, f"{chip}BiasCF").__members__
    return {name: (_DAVIS_RANGE, partial(set_bias, bias)) for name, bias in members.items()}


def _polled(opener: Any, getter: str) -> Iterator[Any]:
    """What the getter gives, which is None while nothing has come."""
    with opener() as camera:
        while camera.isRunning():
            if (item := getattr(camera, getter)()) is None:
                time.sleep(POLL_S)
            yield item
        raise RuntimeError("it has stopped")


def _packets(opener: Any) -> Iterator[Events]:
    for store in _polled(opener, "getNextEventBatch"):
        if store is None or store.isEmpty():
            yield NO_EVENTS
        else:
            stored = store.numpy()
            x, y = (stored[name].astype(np.uint16) for name in "xy")  # a faulty one stays off the sensor, to be counted
            yield from_columns(stored["timestamp"], x, y, stored["polarity"])


def _pictures(opener: Any) -> Iterator[Picture]:
    return ((frame.timestamp, frame.image.copy()) for frame in _polled(opener, "getNextFrame") if frame is not None)
