"""The job that takes its input from the board's own sensor, a step at a time, as the host asks."""

import struct

from midge_board.sensors import EventSensor, FrameSensor
from midge_core import sensing

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from typing import Any

REQUEST_BYTES = 4


class SensorJob:
    def __init__(self, settings: bytearray, hardware: "Any") -> None:
        kind, size_index = struct.unpack_from(sensing.START, settings)
        stage = sensing.EVENT_STAGES.get(kind) or sensing.FRAME_STAGES.get(kind)
        if stage is None or size_index >= len(sensing.FRAME_SIZES):
            raise ValueError("it does not know that use of its sensor")
        self._hardware, self._length = hardware, 0
        self._stage = stage(memoryview(settings)[struct.calcsize(sensing.START) :], hardware.kernels)
        self._sensor: Any = None
        try:  # noqa: SIM105 (MicroPython has no contextlib)
            self._sensor = EventSensor() if kind in sensing.EVENT_STAGES else FrameSensor(size_index, hardware)
        except (ImportError, AttributeError, RuntimeError):  # no OpenMV, no driver for the sensor, or no sensor
            pass

    def feed(self, request: bytearray, length: int, reply: bytearray) -> int:
        what, offset = request[0], request[1] | request[2] << 8 | request[3] << 16
        sensor, stage = self._sensor, self._stage
        if length != REQUEST_BYTES or what >= sensing.MEMORY + len(stage.memory):
            raise ValueError("not a request for the sensor")
        if what == sensing.SIZE:
            width, height = sensor.size if sensor else (0, 0)
            struct.pack_into(sensing.SIZE_REPLY, reply, 0, width, height)
            return struct.calcsize(sensing.SIZE_REPLY)
        if sensor is None:
            raise ValueError("its sensor does not start")
        if what == sensing.STEP:
            return self._step(reply)
        if what == sensing.INPUT:
            return self._piece(reply, sensor.input, offset, sensor.input_bytes)
        if what == sensing.OUTPUT:
            return self._piece(reply, stage.output, offset, self._length)
        buffer = stage.memory[what - sensing.MEMORY]
        return self._piece(reply, buffer, offset, sensing.size_bytes(buffer))

    def _step(self, reply: bytearray) -> int:
        hardware, sensor = self._hardware, self._sensor
        try:
            number = sensor.read()
        except RuntimeError as error:
            raise ValueError(f"its sensor failed ({error})")  # noqa: B904 (MicroPython chains no exceptions)
        start_us = hardware.ticks_us()
        self._length = self._stage.run(sensor.input, number)
        kernel_us = hardware.ticks_diff(hardware.ticks_us(), start_us)
        struct.pack_into(sensing.STEP_REPLY, reply, 0, kernel_us, sensor.t_us, number, sensor.dropped, self._length)
        first_bytes: int = min(self._length, hardware.payload_bytes - sensing.STEP_REPLY_BYTES)
        hardware.kernels.copy_bytes(reply, sensing.STEP_REPLY_BYTES, self._stage.output, first_bytes)
        return sensing.STEP_REPLY_BYTES + first_bytes

    def _piece(self, reply: bytearray, buffer: "Any", offset: int, end: int) -> int:
        length: int = min(end - offset, self._hardware.payload_bytes)
        if length <= 0:
            raise ValueError("that is past the buffer's end")
        self._hardware.kernels.fetch_bytes(reply, buffer, offset, length)
        return length
