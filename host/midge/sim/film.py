"""An event sensor that looks at a whole scene, given as frames of log light a few milliseconds apart."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from midge.events import Events, from_columns
from midge.jit import kernel
from midge.sim.sensor import HOT_PIXEL_HZ, Sensor

Image = NDArray[np.float32]
_MAX_BURST = 8  # events of one pixel between two frames
_LEVEL, _REFERENCE, _ON_THRESHOLD, _OFF_THRESHOLD = range(4)


def film(sensor: Sensor, frames: Iterable[Image], step_us: int, random: np.random.Generator) -> Iterator[Events]:
    """A packet for each frame after the first, which is at time 0. The sensor's delays are not modelled."""
    frames, pixel_count = iter(frames), sensor.width * sensor.height
    pixels = np.empty((4, pixel_count), np.float32)
    pixels[_LEVEL] = next(frames).ravel()
    pixels[_ON_THRESHOLD:] = sensor.threshold * random.lognormal(0, sensor.mismatch, (2, pixel_count))
    pixels[_REFERENCE] = pixels[_LEVEL] + sensor.threshold * random.uniform(-0.5, 0.5, pixel_count)
    hot = random.integers(0, pixel_count, sensor.hot_pixels)
    gain, step_s = np.float32(1 - math.exp(-step_us / sensor.time_constant_us)), step_us / 1e6
    fired = np.empty((_MAX_BURST * pixel_count, 3))
    for step, frame in enumerate(frames):
        count = _fire(pixels, frame.ravel(), gain, fired)
        anywhere = random.integers(0, pixel_count, random.poisson(sensor.noise_hz * pixel_count * step_s))
        noisy = np.r_[anywhere, np.repeat(hot, random.poisson(HOT_PIXEL_HZ * step_s, len(hot)))]
        noise = np.column_stack([random.random(len(noisy)), noisy, random.integers(0, 2, len(noisy))])
        rows = np.concatenate([fired[:count], noise])
        when, pixel, polarity = rows[np.argsort(rows[:, 0])].T
        y, x = np.divmod(pixel.astype(np.int64), sensor.width)
        yield from_columns(((step + when) * step_us).astype(np.int64), x, y, polarity)


@kernel
def _fire(pixels: Image, light: Image, gain: np.float32, fired: NDArray[np.float64]) -> int:
    """Fills `fired` with the fraction of the step, the pixel and the polarity, and returns how many."""
    count = 0
    for pixel in range(len(light)):
        before = pixels[_LEVEL, pixel]
        change = (light[pixel] - before) * gain
        pixels[_LEVEL, pixel] = before + change
        for _ in range(_MAX_BURST):
            gap = before + change - pixels[_REFERENCE, pixel]
            if -pixels[_OFF_THRESHOLD, pixel] < gap < pixels[_ON_THRESHOLD, pixel]:
                break
            pixels[_REFERENCE, pixel] += pixels[_ON_THRESHOLD, pixel] if gap > 0 else -pixels[_OFF_THRESHOLD, pixel]
            when = (pixels[_REFERENCE, pixel] - before) / change if change else 0.0
            fired[count, 0], fired[count, 1], fired[count, 2] = min(max(when, 0.0), 1.0), pixel, gap > 0
            count += 1
    return count
