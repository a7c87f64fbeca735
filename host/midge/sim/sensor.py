"""An event sensor, pixel by pixel. `record` shows it LEDs, and `film` a whole scene.

Each pixel follows the logarithm of its light through a low-pass filter, which is faster in brighter light. It fires
when the result has moved by its own threshold, and is then blind for the refractory time.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from midge.errors import InputError
from midge.events import EVENT_DTYPE, Events, check_sensor, from_columns
from midge.jit import kernel, step

Floats = NDArray[np.float64]
ImagePath = Callable[[Floats], tuple[ArrayLike, ArrayLike]]

STEP_US, PACKET_US = 20, 10_000
HOT_PIXEL_HZ = 1000
_DARK = 0.02  # light, relative to the background, that is not worth simulating
_PIXEL = np.dtype(
    [(name, "f4") for name in ("light", "level", "reference", "on_threshold", "off_threshold", "awake")]
    + [("blind_until_us", "f8")]
)

Image = NDArray[np.float32]
_MAX_BURST = 8  # events of one pixel between two frames
_LEVEL, _REFERENCE, _ON_THRESHOLD, _OFF_THRESHOLD = range(4)


@dataclass(frozen=True)
class Sensor:
    """The defaults resemble a recent sensor. Thresholds are steps in the natural logarithm of the light."""

    width: int = 640
    height: int = 480
    time_constant_us: float = 120.0  # in the background's light
    threshold: float = 0.45
    mismatch: float = 0.12  # of the thresholds, relative
    refractory_us: float = 25.0
    jitter_us: float = 8.0
    off_delay_us: float = 0.0  # how much later OFF events come than ON events
    noise_hz: float = 0.5  # for each pixel
    hot_pixels: int = 4
    tick_us: int = 1


@dataclass(frozen=True)
class Led:
    """`edges_us` rise and fall in turn, starting with a rise. `path` maps an array of times in µs to x and y."""

    edges_us: ArrayLike
    path: ImagePath
    radius_px: float = 3.0  # where its light has fallen to that of the background
    contrast: float = 20.0  # its light at the centre, relative to the background
    hidden_us: Sequence[tuple[float, float]] = ()
    id: int = -1

    def position(self, t_us: Floats) -> Floats:
        """Rows of x and y."""
        return np.stack([np.broadcast_to(np.asarray(axis, float), t_us.shape) for axis in self.path(t_us)], axis=-1)

    def is_hidden(self, t_us: Floats) -> NDArray[np.bool_]:
        hidden = np.zeros(t_us.shape, bool)
        for start_us, end_us in self.hidden_us:
            hidden |= (start_us <= t_us) & (t_us < end_us)
        return hidden


def edges_of(pattern_us: Sequence[float], duration_us: float, phase: float = 0.0, clock_error: float = 0.0) -> Floats:
    """A repeating pattern's edges. At time 0 it is `phase`, from 0 to 1, into its period."""
    times_us = np.asarray(pattern_us, float) * (1 + clock_error)
    repeats = math.ceil(duration_us / times_us.sum()) + 1
    edges_us: Floats = np.cumsum(np.r_[0, np.tile(times_us, repeats)][:-1]) - phase * times_us.sum()
    return edges_us


def record(sensor: Sensor, leds: Sequence[Led], duration_us: int, seed: int = 0) -> Events:
    """The events from time 0 to `duration_us`."""
    return np.concatenate([np.empty(0, EVENT_DTYPE), *packets(sensor, leds, duration_us, seed)])


def packets(sensor: Sensor, leds: Sequence[Led], duration_us: int, seed: int = 0) -> Iterator[Events]:
    check_sensor(sensor.width, sensor.height)
    if not sensor.time_constant_us > 0:
        raise InputError(f"a sensor's time constant is above 0 µs, not {sensor.time_constant_us}")
    random, pixel_count = np.random.default_rng(seed), sensor.width * sensor.height
    pixels = np.zeros(pixel_count, _PIXEL)
    for name in ("on_threshold", "off_threshold"):
        pixels[name] = sensor.threshold * random.lognormal(0, sensor.mismatch, pixel_count)
    hot = random.integers(0, pixel_count, sensor.hot_pixels)
    awake, awake_count = np.empty(pixel_count, np.int64), 0
    spots = np.array([(led.contrast, _sigma_px(led)) for led in leds]).reshape(-1, 2)
    lit_so_far = [_lit_so_far(led, duration_us) for led in leds]
    late = np.empty((0, 3))
    for start_us in range(0, duration_us, PACKET_US):
        bounds_us = start_us + np.arange(0.0, PACKET_US + 1, STEP_US)
        middles_us = bounds_us[1:] - STEP_US / 2
        lights = np.empty((len(middles_us), len(leds), 3))
        for index, led in enumerate(leds):
            lights[:, index, :2] = led.position(middles_us)
            lights[:, index, 2] = np.diff(np.interp(bounds_us, *lit_so_far[index])) * ~led.is_hidden(middles_us)
        circuit = (float(sensor.time_constant_us), float(sensor.refractory_us))
        flat, awake_count = _expose(pixels, awake, awake_count, sensor.width, lights, spots, start_us, *circuit)
        fired = flat.reshape(-1, 3)
        fired[:, 0] += random.gamma(2, sensor.jitter_us / 2**0.5, len(fired)) + sensor.off_delay_us * (1 - fired[:, 2])
        rows = np.concatenate([late, fired, _noise(sensor, hot, start_us, random)])
        rows = rows[np.argsort(rows[:, 0])]
        rows, late = np.split(rows, [np.searchsorted(rows[:, 0], min(start_us + PACKET_US, duration_us))])
        t_us, pixel, polarity = rows.astype(np.int64).T
        yield from_columns(t_us - t_us % sensor.tick_us, pixel % sensor.width, pixel // sensor.width, polarity)


def _sigma_px(led: Led) -> float:
    return led.radius_px / math.sqrt(2 * math.log(max(led.contrast, 2)))


def _lit_so_far(led: Led, duration_us: int) -> tuple[Floats, Floats]:
    """At each edge, the time that the LED has been on."""
    edges_us = np.asarray(led.edges_us, float)
    edges_us = np.r_[edges_us, edges_us.max(initial=duration_us) + PACKET_US]
    return edges_us, np.r_[0, np.cumsum(np.diff(edges_us) * (np.arange(1, len(edges_us)) % 2))]


def _noise(sensor: Sensor, hot: NDArray[np.int64], start_us: int, random: np.random.Generator) -> Floats:
    pixel_count, packet_s = sensor.width * sensor.height, PACKET_US / 1e6
    anywhere = random.integers(0, pixel_count, random.poisson(sensor.noise_hz * pixel_count * packet_s))
    pixel = np.r_[anywhere, np.repeat(hot, random.poisson(HOT_PIXEL_HZ * packet_s, len(hot)))]
    t_us = start_us + random.uniform(0, PACKET_US, len(pixel))
    return np.column_stack([t_us, pixel, random.integers(0, 2, len(pixel))])


@step
def _shine(pixels: NDArray[Any], awake: NDArray[np.int64], count: int, width: int, light: Floats, spot: Floats) -> int:
    """Add one LED's Gaussian spot to the pixels' light, and list those that it wakes."""
    x, y, peak, sigma_px = light[0], light[1], spot[0] * light[2] / STEP_US, spot[1]
    if not (peak > _DARK and abs(x) + abs(y) < 1e6):
        return count
    reach_px = sigma_px * math.sqrt(2 * math.log(peak / _DARK))
    for row in range(max(math.ceil(y - reach_px), 0), min(math.floor(y + reach_px) + 1, len(pixels) // width)):
        for column in range(max(math.ceil(x - reach_px), 0), min(math.floor(x + reach_px) + 1, width)):
            distance2 = (column - x) ** 2 + (row - y) ** 2
            if distance2 < reach_px**2:
                pixel = pixels[row * width + column]
                pixel["light"] += peak * math.exp(-distance2 / (2 * sigma_px**2))
                if not pixel["awake"]:
                    pixel["awake"], awake[count] = 1, row * width + column
                    count += 1
    return count


@kernel
def _respond(pixel: Any, index: int, t_us: float, tau_us: float, refractory_us: float, fired: list[float]) -> None:
    """Advance a pixel by one step. Its events go to `fired` as time, pixel and polarity."""
    before, target = pixel["level"], math.log(1 + pixel["light"]) if pixel["light"] else 0.0
    steps = STEP_US / tau_us * (1 + before / 2)
    after = before + (target - before) * min(steps / (1 + steps / 2), 1.0)
    pixel["level"], pixel["light"], slope = after, 0, (after - before) / STEP_US
    while pixel["blind_until_us"] < t_us + STEP_US:
        if pixel["blind_until_us"] >= t_us:
            pixel["reference"] = before + slope * (pixel["blind_until_us"] - t_us)
        goal = pixel["reference"] + (pixel["on_threshold"] if slope > 0 else -pixel["off_threshold"])
        if (after - goal) * slope <= 0:
            break
        pixel["blind_until_us"] = t_us + max((goal - before) / slope, 0.0) + refractory_us
        fired.append(pixel["blind_until_us"] - refractory_us)
        fired.append(float(index))
        fired.append(1.0 if slope > 0 else 0.0)


@kernel
def _expose(
    pixels: NDArray[Any],
    awake: NDArray[np.int64],
    count: int,
    width: int,
    lights: Floats,
    spots: Floats,
    start_us: int,
    tau_us: float,
    refractory_us: float,
) -> tuple[Floats, int]:
    """`lights` holds x, y and the time lit, for each step and LED. Only the `count` pixels in `awake` can change."""
    fired = [0.0][:0]
    for index in range(len(lights)):
        for led in range(len(spots)):
            count = _shine(pixels, awake, count, width, lights[index, led], spots[led])
        still_awake, t_us = 0, float(start_us + index * STEP_US)
        for place in range(count):
            pixel = pixels[awake[place]]
            _respond(pixel, awake[place], t_us, tau_us, refractory_us, fired)
            pixel["awake"] = pixel["level"] > _DARK / 2 or pixel["blind_until_us"] > t_us
            awake[still_awake] = awake[place]
            still_awake += int(pixel["awake"])
        count = still_awake
    return np.array(fired), count


def film(sensor: Sensor, frames: Iterable[Image], step_us: int, random: np.random.Generator) -> Iterator[Events]:
    """`frames` are log light, a few milliseconds apart. The sensor's delays are not modelled.

    Gives a packet for each frame after the first, which is at time 0.
    """
    frames, pixel_count = iter(frames), sensor.width * sensor.height
    pixels = np.empty((4, pixel_count), np.float32)
    pixels[_LEVEL] = next(frames).ravel()
    pixels[_ON_THRESHOLD:] = sensor.threshold * random.lognormal(0, sensor.mismatch, (2, pixel_count))
    pixels[_REFERENCE] = pixels[_LEVEL] + sensor.threshold * random.uniform(-0.5, 0.5, pixel_count)
    hot = random.integers(0, pixel_count, sensor.hot_pixels)
    gain, step_s = np.float32(1 - math.exp(-step_us / sensor.time_constant_us)), step_us / 1e6
    fired = np.empty((_MAX_BURST * pixel_count, 3))
    for index, frame in enumerate(frames):
        count = _fire(pixels, frame.ravel(), gain, fired)
        anywhere = random.integers(0, pixel_count, random.poisson(sensor.noise_hz * pixel_count * step_s))
        noisy = np.r_[anywhere, np.repeat(hot, random.poisson(HOT_PIXEL_HZ * step_s, len(hot)))]
        noise = np.column_stack([random.random(len(noisy)), noisy, random.integers(0, 2, len(noisy))])
        rows = np.concatenate([fired[:count], noise])
        when, pixel, polarity = rows[np.argsort(rows[:, 0])].T
        y, x = np.divmod(pixel.astype(np.int64), sensor.width)
        yield from_columns(((index + when) * step_us).astype(np.int64), x, y, polarity)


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
