"""Stand-ins for the makers' libraries, written from their source. Each plays `batches`, and is then quiet."""

import dataclasses
import time
import weakref
from types import SimpleNamespace

import dv_processing as dv
import neuromorphic_drivers as nd
import numpy as np

from tests.midge.sources.samples import EVT3_HEADER, evt3

REAL = dv.io.camera


class Bus:
    """What is plugged in, and what has been done to it."""

    def __init__(self):
        self.model, self.serial, self.batches, self.fault = None, "00123", [], None
        self.settings, self.open_cameras = {}, weakref.WeakSet()
        self.unplugged_after = None

    def claim(self, camera):
        if self.fault or self.open_cameras:
            raise RuntimeError(self.fault or "Resource busy")
        self.open_cameras.add(camera)

    def inivation(self):
        """In place of dv_processing.io.camera."""
        descriptors = [SimpleNamespace(serialNumber=self.serial)]
        return SimpleNamespace(
            discover=lambda: descriptors * (self.model in (DAVIS, DVXplorer, DVS128)),
            open=lambda descriptor: self.model(self),
        )

    def open_prophesee(self, configuration, iterator_timeout=None, raw=False, serial=None):
        """In place of neuromorphic_drivers.open."""
        assert raw and configuration.serialize() and configuration.type() != "lucid_triton"
        if configuration.type() != self.model or serial not in (None, self.serial):
            kind = configuration.type()
            raise RuntimeError(f'{kind} with serial "{serial}" not found' if serial else f"no {kind} found")
        self.settings = dataclasses.asdict(configuration.biases)
        return Device(self, iterator_timeout)


class CameraInputBase:
    def __init__(self, bus):
        bus.claim(self)
        self._bus, self._batches, self._polls = bus, list(bus.batches), 0

    def getCameraName(self):
        return f"{type(self).__name__}_{self._bus.serial}"

    def getEventResolution(self):
        return self._size

    def isFrameStreamAvailable(self):
        return isinstance(self, DAVIS)

    def isImuStreamAvailable(self):
        return not isinstance(self, DVS128)

    def isRunning(self):
        self._polls += 1
        return self._polls != self._bus.unplugged_after

    def setTimeInterval(self, interval):
        self._bus.settings["interval_us"] = interval.microseconds

    def getNextEventBatch(self):
        if self._polls % 2 or not self._batches:
            return None
        store = dv.EventStore()
        for t_us, x, y, polarity in self._batches.pop(0).tolist():
            store.push_back(t_us + 1_700_000_000_000_000, x, y, bool(polarity))
        return store

    def getNextFrame(self):
        return None if self._polls % 2 else dv.Frame(self._polls * 500, np.full((260, 346), self._polls, np.uint8))


class DAVIS(CameraInputBase):
    _size, Davis346BiasCF = (346, 260), REAL.DAVIS.Davis346BiasCF

    def setDavis346BiasCoarseFine(self, bias, coarse, fine):
        self._bus.settings[bias.name] = coarse, fine


class DVXplorer(CameraInputBase):
    _size = 640, 480

    def setContrastThresholdOn(self, value):
        self._bus.settings["on"] = value

    def setContrastThresholdOff(self, value):
        self._bus.settings["off"] = value


class DVS128(CameraInputBase):
    _size, Bias = (128, 128), REAL.DVS128.Bias

    def setBias(self, bias, value):
        self._bus.settings[bias.name] = value


class Device:
    def __init__(self, bus, timeout_s):
        bus.claim(self)
        self._bus, self._timeout_s, self._batches, self._polls = bus, timeout_s, list(bus.batches), 0
        self._module = getattr(nd, bus.model)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._bus.open_cameras.discard(self)

    def __iter__(self):
        return self

    def __next__(self):
        self._polls += 1
        if self._polls == self._bus.unplugged_after:
            raise RuntimeError("Usb(TransferNoDevice)")
        if self._polls % 2 or not self._batches:
            time.sleep(self._timeout_s)
            return nd.status.RawStatus(time.time(), None), None
        ring = nd.status.RawRingStatus(time.time(), 0, 1, False, [0] * (len(self._batches) == 1), 0)
        return nd.status.RawStatus(time.time(), ring), evt3(self._batches.pop(0)).removeprefix(EVT3_HEADER)

    def name(self):
        return nd.Name[self._bus.model.upper()]

    def serial(self):
        return self._bus.serial

    def properties(self):
        return self._module.Properties()

    def biases_bounds(self):
        names = [field.name for field in dataclasses.fields(self._module.Biases)]
        return self._module.BiasesBounds(**dict.fromkeys(names, self._module.Bounds(0, 140)))
