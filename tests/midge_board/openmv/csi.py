"""A stand-in for OpenMV 5's `csi`, after modules/py_csi_ng.c and the GENX320's driver. It runs on MicroPython too.

The test provides the module `scene`. Like the real module, this one allocates nothing while it delivers.
"""

import time

import scene

from midge_core._kernels import copy_bytes

GENX320, GRAYSCALE, QQQVGA, QQVGA, QVGA, VGA = 0xB0602003, 2, 8, 9, 10, 11
IOCTL_GENX320_SET_AFK, IOCTL_GENX320_SET_MODE, IOCTL_GENX320_READ_EVENTS, GENX320_MODE_EVENT = 34, 35, 36, 1
ticks_us = getattr(time, "ticks_us", lambda: time.perf_counter_ns() // 1000)


class CSI:
    def __init__(self, *, cid=-1):
        if cid == GENX320 and not scene.BATCHES:
            raise RuntimeError("Failed to detect the image sensor or image sensor is detached.")
        self._rows = self._next = self._taken = 0
        self._grey, self._anti_flicker = False, True

    def reset(self):
        self._next = 0

    def pixformat(self, pixformat):
        self._grey = pixformat == GRAYSCALE

    def framesize(self, framesize):
        if not scene.FRAMES or framesize != QQQVGA:
            raise RuntimeError("Frame size is not supported or is not set.")

    def width(self):
        return 80

    def height(self):
        return 60

    def framebuffers(self, count):
        assert count > 3  # or it keeps only the newest

    def readable(self):
        if self._rows:
            return scene.BACKLOG[0] <= self._next < scene.BACKLOG[1]
        return self._taken > 0 and ticks_us() // scene.PERIOD_US > self._taken

    def snapshot(self, *, image):
        """The newest whole frame that has not been given yet; there is a new one each period."""
        assert self._grey
        wanted = self._taken or ticks_us() // scene.PERIOD_US
        while ticks_us() // scene.PERIOD_US <= wanted:
            scene.wait()
        self._taken = ticks_us() // scene.PERIOD_US
        self._next = self._next or self._taken
        frame = scene.FRAMES[(self._taken - self._next) % len(scene.FRAMES)]
        copy_bytes(image.bytearray(), 0, frame, len(frame))

    def ioctl(self, request, first, second=None):
        if request == IOCTL_GENX320_SET_MODE:
            assert first == GENX320_MODE_EVENT and 1024 <= second <= 65536 and not second & second - 1
            self._rows, self._anti_flicker = second, True
        elif request == IOCTL_GENX320_SET_AFK:
            self._anti_flicker = bool(first)
        else:
            assert request == IOCTL_GENX320_READ_EVENTS and len(first) == 6 * self._rows and not self._anti_flicker
            self._next += 1
            if self._next > len(scene.BATCHES):
                scene.wait()
                return None
            batch = scene.BATCHES[self._next - 1]
            if batch is None:
                raise RuntimeError("Frame capture has timed out.")
            copy_bytes(first, 0, batch, len(batch))
            return len(batch) // 12 or None
        return None
