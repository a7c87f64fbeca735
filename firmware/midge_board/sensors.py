"""An OpenMV's own sensors, through its `csi` module. Once open, they allocate nothing."""

from midge_core._kernels import BATCH_ROWS, GENX320_SIDE, SENSOR_COLUMNS, STRIDE_ONE
from midge_core.pace import stride_between
from midge_core.protocol import FRAME_CLOCK_MASK, FRAME_SIZES

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from typing import Any

QUEUED_BATCHES = 32  # in OpenMV's own buffers, which drop without a word when they are full
MAX_BATCHES_BEHIND = QUEUED_BATCHES // 2
MAX_INTERVAL_US = 1 << 23  # keeps a stride's arithmetic in small ints


class EventSensor:
    """A GENX320. `read` returns the number of rows in `input`."""

    size = GENX320_SIDE, GENX320_SIDE
    input_bytes = 2 * SENSOR_COLUMNS * BATCH_ROWS
    t_us = 0  # each row has its own

    def __init__(self) -> None:
        import csi
        from ulab import numpy

        self._camera, self._read_events = csi.CSI(cid=csi.GENX320), csi.IOCTL_GENX320_READ_EVENTS
        self._camera.reset()
        self._camera.ioctl(csi.IOCTL_GENX320_SET_MODE, csi.GENX320_MODE_EVENT, BATCH_ROWS)
        self._camera.ioctl(csi.IOCTL_GENX320_SET_AFK, 0)  # the anti-flicker filter would take out blinking LEDs
        self._camera.framebuffers(QUEUED_BATCHES)
        self.input = numpy.zeros((BATCH_ROWS, SENSOR_COLUMNS), dtype=numpy.uint16)
        self.dropped = self._behind = 0

    def read(self) -> int:
        """Having failed to catch up for a while, throw the backlog away, and count it in `dropped`."""
        self.dropped = 0
        self._behind = self._behind + 1 if self._camera.readable() else 0
        if self._behind > MAX_BATCHES_BEHIND:
            self._behind = 0
            for _ in range(2 * QUEUED_BATCHES):
                if not self._camera.readable():
                    break
                self.dropped += self._batch()
        return self._batch()

    def _batch(self) -> int:
        return self._camera.ioctl(self._read_events, self.input) or 0


class FrameSensor:
    """`read` leaves grey pixels in `input` and their time in `t_us`, and returns the optic flow's stride."""

    def __init__(self, size_index: int, hardware: "Any") -> None:
        import csi
        import image

        self._camera, self._hardware = csi.CSI(), hardware
        self._camera.reset()
        self._camera.pixformat(csi.GRAYSCALE)
        self._camera.framesize(getattr(csi, FRAME_SIZES[size_index][0]))
        self.size = self._camera.width(), self._camera.height()
        self._image = image.Image(self.size[0], self.size[1], image.GRAYSCALE)  # or each snapshot would make one
        self.input = self._image.bytearray()
        self.input_bytes = len(self.input)
        self.dropped = self._interval_us = 0
        self._period_us = self._ticks_us = self.t_us = 0
        self._started = False

    def read(self) -> int:
        """A frame that is already waiting has no known time, so it is dropped for the next."""
        if not self._started:
            self._take()
            self._period_us, self._started = self._take(), True
        late = self._camera.readable()
        if late:
            self._camera.snapshot(image=self._image)
        last_us, self._interval_us = self._interval_us, self._take()
        if not late:
            self._period_us = self._interval_us
        self.dropped = (self._interval_us + self._period_us // 2) // self._period_us - 1 if last_us else 0
        return stride_between(self._interval_us, last_us) if last_us else STRIDE_ONE

    def _take(self) -> int:
        """Wait for the next frame, and return the time since the last."""
        self._camera.snapshot(image=self._image)
        last_us, self._ticks_us = self._ticks_us, self._hardware.ticks_us()
        self.t_us = self._ticks_us & FRAME_CLOCK_MASK
        interval_us: int = self._hardware.ticks_diff(self._ticks_us, last_us)
        return min(max(interval_us, 1), MAX_INTERVAL_US)
