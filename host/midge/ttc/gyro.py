"""How far the camera turned, from a gyro file or from the IMU samples in a recording."""

import csv
import logging
import math
import os
import re
from collections import deque
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from midge.errors import InputError
from midge.imu import GYRO_FIELDS
from midge.sources import FORMATS, Recording, read
from midge.sources.base import blaming, damaged
from midge.sources.formats.columns import TIME_UNITS_NS, match_names, roles_by_name
from midge.sources.formats.text_layout import SEPARATORS, as_number, split

log = logging.getLogger(__name__)
Sample = tuple[int, float, float, float]  # µs, and rad/s about x, y and z
GyroSource = str | os.PathLike[str] | Recording

LOOKAHEAD_US = 2000  # rows stay causal to within this
MIN_REACH_US = 50_000  # a sample stands for the time this near it, or else for one interval between frames
MAX_RATE_RAD_PER_S = 70  # 4,000 °/s, which is more than gyros measure
MAX_TIME_US = 10**17
HEAD_LINES, MAX_LINE_CHARACTERS = 1000, 1 << 16
EXAMPLE = "t_us,gyro_x,gyro_y,gyro_z"
_RATE_WORDS = "gyro(?:scope)?|gyr|g|w|omega|ω|rate|ang(?:ular)? ?(?:vel(?:ocity)?|rate)"
_RATE_NAME = f"(?:(?:.* )?(?:{_RATE_WORDS})(?: .*)? ?)?{{0}}(?: ?(?:{_RATE_WORDS}))?(?: (?:in )?(?:rad|deg|dps).*)?"


class Layout(NamedTuple):
    first_line: int
    separator: str | None
    positions: Sequence[int]  # of t, x, y and z
    unit_ns: int
    rate_units_rad: Sequence[float]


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
    with blaming(Path(source)), Path(source).open(encoding="utf-8-sig", errors="replace") as file:
        try:
            yield from _text_samples(iter(lambda: file.readline(MAX_LINE_CHARACTERS), ""))
        except csv.Error as error:
            raise damaged("a text file of gyro samples", error) from None


def _text_samples(lines: Iterator[str]) -> Iterator[Sample]:
    head = [line.rstrip("\n") for line in islice(lines, HEAD_LINES)]
    layout, last_us = _layout(head), -MAX_TIME_US
    for number, line in enumerate(chain(head[layout.first_line :], lines), layout.first_line + 1):
        if not (fields := split(line.rstrip("\n"), layout.separator)):
            continue
        place = f"line {number} ({line.strip()[:60]!r})"
        values = [value for at in layout.positions if at < len(fields) and (value := as_number(fields[at]))]
        if len(values) < 4:
            raise InputError(f"{place} is not a time and three rates; correct it, or put # in front of it")
        if not abs(float(values[0])) * layout.unit_ns < MAX_TIME_US * 1000:
            raise InputError(f"{place} has too large a time; give its unit in the header, such as t_ns")
        t_us = round(Decimal(values[0]) * layout.unit_ns / 1000)
        x, y, z = (float(value) * unit for value, unit in zip(values[1:], layout.rate_units_rad, strict=True))
        if max(abs(x), abs(y), abs(z)) > MAX_RATE_RAD_PER_S:
            raise InputError(f"{place} is too fast for rad/s; if it is in degrees, say so, as in gyro_x_deg_per_s")
        if t_us < last_us:
            raise InputError(f"{place} is earlier than the line before; sort the rows by time")
        last_us = t_us
        yield t_us, x, y, z


def _layout(lines: Sequence[str]) -> Layout:
    if any("\0" in line for line in lines):
        raise InputError("is not UTF-8 text; save it as UTF-8")
    for index, line in enumerate(lines):
        for separator in SEPARATORS:
            fields = split(line, separator)
            if sum(as_number(field) is not None for field in fields) >= max(4, len(fields) / 2):
                return _layout_from(lines, index, separator)
    for number, line in enumerate(lines, 1):
        if re.match(r'[\s"]*\d', line):
            raise InputError(
                f"line {number} ({line[:60]!r}) is not a time and three rates in plain numbers; correct it"
            )
    raise InputError(f"has no rows of a time and three rates; give text with the columns {EXAMPLE}")


def _layout_from(lines: Sequence[str], first: int, separator: str | None) -> Layout:
    rows = [fields for line in lines[first:] if (fields := split(line, separator))]
    above = [split(re.sub(r"(?<! ) +(?=[(\[])", "", line.lstrip("#%/ ")), separator) for line in lines[:first]]
    if headers := [at for at, names in enumerate(above) if "t" in match_names(names) and len(names) >= 4]:
        names, first = above[headers[-1]], headers[-1] + 1
    else:
        # A faulty first row must be reported, not skipped as a title.
        first = next((at for at, fields in enumerate(above) if len(fields) >= 4 and as_number(fields[0])), first)
        if any(rows[0][4:]):
            raise InputError(f"has {len(rows[0])} unnamed columns; name them in a first line, such as {EXAMPLE}")
        names = ["t", "x", "y", "z"]
    words = [" ".join(re.findall(r"[^\W_]+", name.lower().replace("°", " deg "))) for name in names]
    found = [match_names(names)["t"]]
    found += [[at for at, name in enumerate(words) if re.fullmatch(_RATE_NAME.format(axis), name)] for axis in "xyz"]
    if any(len(positions) != 1 for positions in found):
        raise InputError(f"its columns {', '.join(names)} are not one time and one rate an axis; name them {EXAMPLE}")
    positions = [at for (at,) in found]
    times = [as_number(row[positions[0]]) or "0" for row in rows if positions[0] < len(row)]
    whole = all(time.lstrip("+-").isdigit() for time in times)
    unit = roles_by_name([names[positions[0]], "x", "y", "p"]).time_unit or ("us" if whole else "s")
    if unit in ("us", "ns") and any(re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", time) for time in times):
        raise InputError(f"its times in {unit} seem to have thousands separators; save it without them")
    rate_units = [math.pi / 180 if re.search("deg|dps", words[at]) else 1.0 for at in positions[1:]]
    return Layout(first, separator, positions, TIME_UNITS_NS[unit], rate_units)
