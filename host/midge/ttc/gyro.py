"""How far the camera turned, from a gyro file or from the IMU samples in a recording."""

import io
import logging
import math
import os
import re
from collections import deque
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from midge import tables
from midge.errors import InputError
from midge.imu import GYRO_FIELDS
from midge.sources import FORMATS, Recording, read
from midge.sources.base import blaming

log = logging.getLogger(__name__)
Sample = tuple[int, float, float, float]  # µs, and rad/s about x, y and z
GyroSource = str | os.PathLike[str] | Recording

LOOKAHEAD_US = 2000  # rows stay causal to within this
MIN_REACH_US = 50_000  # a sample stands for the time this near it, or else for one interval between frames
MAX_RATE_RAD_PER_S = 70  # 4,000 °/s, which is more than gyros measure
MAX_TIME_US = 10**17
EXAMPLE = "t_us,gyro_x,gyro_y,gyro_z"
_RATE_WORDS = "gyro(?:scope)?|gyr|g|w|omega|ω|rate|ang(?:ular)? ?(?:vel(?:ocity)?|rate)"
_RATE_NAME = f"(?:(?:.* )?(?:{_RATE_WORDS})(?: .*)? ?)?{{0}}(?: ?(?:{_RATE_WORDS}))?(?: (?:in )?(?:rad|deg|dps).*)?"
_NAMES = (tables.TIME_NAME, *map(_RATE_NAME.format, "xyz"))


class Gyro:
    """Reads its source once, in step with the frames."""

    def __init__(self, source: GyroSource) -> None:
        self.path = source.path if isinstance(source, Recording) else Path(source)
        self._samples = _samples(source)
        self._held = deque(islice(self._samples, 1))
        if not self._held:
            raise InputError(f"{self.path}: holds no gyro samples; give text with the columns {EXAMPLE}")
        self.covered = False  # any interval so far
        self.gaps = 0

    def __reduce__(self) -> str:
        raise TypeError(f"a job that reads {self.path} as it goes cannot be pickled or copied; pass gyro_rad_per_s")

    def turn_rad(self, start_us: int, end_us: int) -> NDArray[np.float64] | None:
        """The rotation vector between two times, or None if the samples leave a gap. Times must not go back."""
        held = self._held
        while True:
            while len(held) > 1 and held[1][0] <= start_us:
                held.popleft()
            if held[-1][0] > end_us or (sample := next(self._samples, None)) is None:
                break
            held.append(sample)
        known = [(t_us - start_us, *rates) for t_us, *rates in held if t_us <= end_us + LOOKAHEAD_US]
        samples, span_us = np.array(known, np.float64).reshape(-1, 4), end_us - start_us
        knots = np.unique([0, span_us, *samples[:, 0].clip(0, span_us)])
        reach_us = max(MIN_REACH_US, span_us)
        if not known or max(samples[0, 0], span_us - samples[-1, 0], *np.diff(samples[:, 0]) / 2) > reach_us:
            self._warn_of_gap(end_us)
            return None
        self.covered = True
        return np.array([np.trapezoid(np.interp(knots, samples[:, 0], rates), knots / 1e6) for rates in samples.T[1:]])

    def _warn_of_gap(self, t_us: int) -> None:
        self.gaps += 1
        if self.gaps == 1:
            message = "%s: has no samples around the frame at %d µs (the nearest is at %d µs); such frames are unknown"
            log.warning(
                message, self.path, t_us, min((sample[0] for sample in self._held), key=lambda t: abs(t - t_us))
            )


def _samples(source: GyroSource) -> Iterator[Sample]:
    if (
        not isinstance(source, Recording)
        and Path(source).suffix.lower() in FORMATS["formats.aedat2"] + FORMATS["formats.aedat4"]
    ):
        source = read(source)
    if isinstance(source, Recording):
        for packet in source.between(None, None).imu():
            yield from packet[["t", *GYRO_FIELDS]].tolist()
        return
    with blaming(Path(source)), tables.open_text(Path(source)) as file:
        blocks = iter(lambda: tables.read_block(file), "")
        table = tables.Table(head := next(blocks, ""), tables.Kind("a time and three rates", EXAMPLE, _count_known))
        lines = chain.from_iterable(map(io.StringIO, chain([head], blocks)))
        yield from _text_samples(table, islice(lines, len(table.titles), None))


def _text_samples(table: tables.Table, lines: Iterator[str]) -> Iterator[Sample]:
    positions, rate_units_rad = _columns(table)
    unit = table.stated_time_unit(positions[0]) or tables.usual_time_unit(table.sample(positions[:1]))
    if unit in ("us", "ns"):
        table.refuse_thousands(positions[0])
    unit_ns, last_us = tables.TIME_UNITS_NS[unit], -MAX_TIME_US
    for row in table.rows(lines, len(table.titles) + 1, positions, allow_longer=True):
        time, *rates = row.numbers
        if not abs(float(time)) * unit_ns < MAX_TIME_US * 1000:
            raise InputError(row.error("has too large a time; give its unit in the header, such as t_ns"))
        t_us = round(Decimal(time) * unit_ns / 1000)
        x, y, z = (float(rate) * unit_rad for rate, unit_rad in zip(rates, rate_units_rad, strict=True))
        if max(abs(x), abs(y), abs(z)) > MAX_RATE_RAD_PER_S:
            raise InputError(row.error("is too fast for rad/s; if it is in degrees, say so, as in gyro_x_deg_per_s"))
        if t_us < last_us:
            raise InputError(row.error("is earlier than the line before; sort the rows by time"))
        last_us = t_us
        yield t_us, x, y, z


def _matches(names: Sequence[str]) -> list[list[int]]:
    """For each of t, x, y and z, the positions of the names that mean it."""
    return [[at for at, name in enumerate(names) if re.fullmatch(pattern, tables.words(name))] for pattern in _NAMES]


def _count_known(names: Sequence[str]) -> int:
    """A time among four names is enough for a header: t,roll,pitch,yaw must not pass for a title above rates."""
    time, *rates = map(bool, _matches(names))
    is_header = len(names) >= 4 if time else len(names) == 4 and all(rates)
    return 2 * time + sum(rates) if is_header else 0


def _columns(table: tables.Table) -> tuple[list[int], list[float]]:
    """The positions of t, x, y and z, and each rate's unit in rad/s."""
    names = table.names or ["t", "x", "y", "z"]
    first_row = table.first_rows[0] if table.first_rows else names
    if (filled := tables.filled_width(first_row)) > len(names):
        if not table.names:
            raise InputError(f"has {filled} unnamed columns; name them in a first line, such as {EXAMPLE}")
        if table.separator == "," and all(field.lstrip("+-").isdigit() for field in first_row[:filled]):
            raise InputError("has more columns than its header; name them all, or write decimals with a point")
    labels = [f"{name} {table.unit_below(at)}".strip() for at, name in enumerate(names)]
    found = _matches(names)[:1] + _matches(labels)[1:]
    if any(len(positions) != 1 for positions in found):
        raise InputError(f"its columns {', '.join(labels)} are not one time and one rate an axis; name them {EXAMPLE}")
    positions = [at for (at,) in found]
    if max(positions) >= table.width:
        raise InputError(f"its header names {len(names)} columns, but its first row has {table.width}; correct it")
    return positions, [math.pi / 180 if re.search("deg|dps", tables.words(labels[at])) else 1.0 for at in positions[1:]]
