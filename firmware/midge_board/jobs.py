"""The two ways in which a stage gets its input: from the host, or from the board's sensor. Neither allocates."""

import struct
from array import array

from midge_board.sensors import EventSensor, FrameSensor
from midge_core import protocol, stages
from midge_core.protocol import NUMBER_BYTES, STEP_REPLY_BYTES, TIME_BYTES

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from typing import Any


def run_timed(stage: "Any", data: "Any", number: int, hardware: "Any") -> int:
    """Returns the microseconds taken. The clock is looked up first, so that they are the stage's alone."""
    ticks_us = hardware.ticks_us
    start_us = ticks_us()
    stage.run(data, number)
    end_us = ticks_us()
    kernel_us: int = hardware.ticks_diff(end_us, start_us)
    return kernel_us


class FedJob:
    """Each request is input and then a number. A frame comes in pieces, and only its last is answered."""

    def __init__(self, kind: int, settings: bytearray, hardware: "Any") -> None:
        self._hardware, self._stage = hardware, stages.FED[kind](settings, hardware.kernels)
        self._frame, self._filled = bytearray(self._stage.frame_bytes), 0

    def feed(self, request: bytearray, length: int, reply: bytearray) -> int:
        stage, frame, kernels = self._stage, self._frame, self._hardware.kernels  # a fourth would make a tuple
        end = length - NUMBER_BYTES
        if end <= 0:
            raise ValueError("not an input and a number")
        if frame:
            if self._filled + end > len(frame):
                raise ValueError("more pixels than the frame holds")
            kernels.copy_bytes(frame, self._filled, request, end)
            self._filled = (self._filled + end) % len(frame)
            if self._filled:
                return 0
        number = request[end] | request[end + 1] << 8 | request[end + 2] << 16 | (request[end + 3] & 63) << 24
        struct.pack_into("<I", reply, 0, run_timed(stage, frame or request, number, self._hardware))
        output_bytes: int = stage.pack()
        kernels.copy_bytes(reply, TIME_BYTES, stage.output, output_bytes)
        return TIME_BYTES + output_bytes


class SensorJob:
    """Reads the sensor a step at a time, as the host asks."""

    def __init__(self, _kind: int, settings: bytearray, hardware: "Any") -> None:
        kind, size_index = struct.unpack_from(protocol.SENSOR_SETTINGS, settings)
        stage = stages.ON_EVENT_SENSOR.get(kind) or stages.ON_FRAME_SENSOR.get(kind)
        if stage is None or size_index >= len(protocol.FRAME_SIZES):
            raise ValueError("it does not know that use of its sensor")
        self._hardware, self._length = hardware, 0
        self._stage = stage(memoryview(settings)[struct.calcsize(protocol.SENSOR_SETTINGS) :], hardware.kernels)
        self._sensor: Any = None
        try:  # noqa: SIM105 (MicroPython has no contextlib)
            self._sensor = EventSensor() if kind in stages.ON_EVENT_SENSOR else FrameSensor(size_index, hardware)
        except (ImportError, AttributeError, RuntimeError):  # no OpenMV, no driver for the sensor, or no sensor
            pass

    def feed(self, request: bytearray, length: int, reply: bytearray) -> int:
        what, offset = request[0], request[1] | request[2] << 8 | request[3] << 16
        sensor, stage = self._sensor, self._stage
        if length != NUMBER_BYTES or what >= protocol.MEMORY + len(stage.memory):
            raise ValueError("not a request for the sensor")
        if what == protocol.SIZE:
            width, height = sensor.size if sensor else (0, 0)
            struct.pack_into(protocol.SIZE_REPLY, reply, 0, width, height)
            return struct.calcsize(protocol.SIZE_REPLY)
        if sensor is None:
            raise ValueError("its sensor does not start")
        if what == protocol.STEP:
            return self._step(reply)
        if what == protocol.INPUT:
            return self._piece(reply, sensor.input, offset, sensor.input_bytes)
        if what == protocol.OUTPUT:
            return self._piece(reply, stage.output, offset, self._length)
        buffer = stage.memory[what - protocol.MEMORY]
        return self._piece(reply, buffer, offset, len(buffer) * (4 if isinstance(buffer, array) else 1))

    def _step(self, reply: bytearray) -> int:
        hardware, sensor = self._hardware, self._sensor
        try:
            number = sensor.read()
        except RuntimeError as error:
            raise ValueError(f"its sensor failed ({error})")  # noqa: B904 (MicroPython chains no exceptions)
        kernel_us = run_timed(self._stage, sensor.input, number, hardware)
        self._length = self._stage.pack()
        struct.pack_into(protocol.STEP_REPLY, reply, 0, kernel_us, sensor.t_us, number, sensor.dropped, self._length)
        first_bytes: int = min(self._length, hardware.payload_bytes - STEP_REPLY_BYTES)
        hardware.kernels.copy_bytes(reply, STEP_REPLY_BYTES, self._stage.output, first_bytes)
        return STEP_REPLY_BYTES + first_bytes

    def _piece(self, reply: bytearray, buffer: "Any", offset: int, end: int) -> int:
        length: int = min(end - offset, self._hardware.payload_bytes)
        if length <= 0:
            raise ValueError("that is past the buffer's end")
        self._hardware.kernels.fetch_bytes(reply, buffer, offset, length)
        return length


JOBS: "dict[int, Any]" = dict.fromkeys(stages.FED, FedJob)
JOBS[protocol.SENSOR] = SensorJob
