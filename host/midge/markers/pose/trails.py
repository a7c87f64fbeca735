"""Each LED's recent rows, and from them its place at any instant: LEDs blink at different times, a pose needs one.

A curve through many rows averages their noise away but lags in a sharp turn, so the longest that fits is taken.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from midge.jit import step

LENGTH = 64  # rows; a power of two
TRAIL = np.dtype(
    [
        ("t_us", "i8", LENGTH),
        ("x", "f8", LENGTH),
        ("y", "f8", LENGTH),
        ("count", "i8"),  # since the trail began; the newest row is at (count - 1) % LENGTH
        ("strays", "i8"),  # in a row
        ("fresh_until_us", "i8"),
        ("doubted_until_us", "i8"),
        ("leap_px", "f8", 2),  # while in doubt, how far it is from where it was trusted
        ("noise_px2", "f8"),  # of one coordinate of one row
    ]
)

NO_TIME = -(2**63)
LONGEST_FRESH_US = 30_000
_GRACE_US = 1500
_LEAST_ROWS = 3  # the third is the first that can be checked against the others
_GATE_ROWS = 5
_PARABOLA_ROWS = 8
_LONGEST_FIT_US = 50_000
_STRAYS_TO_RESTART = 3
_DOUBT_US = 200_000
_FIRST_NOISE_PX2 = 0.25**2
_NOISE_ROWS = 32
_GATE_PX, _GATE_SIGMAS = 1.0, 5.0
_TOP_ACCELERATION_PX_PER_US2 = 2e5 / 1e12
_WOBBLE_PX2 = 0.1**2  # a centroid's slow error as it crosses the pixel grid, which is no reason for a shorter curve


def new_trails(count: int) -> NDArray[Any]:
    trails = np.zeros(count, TRAIL)
    trails["doubted_until_us"] = NO_TIME
    return trails


@step
def _fit(trail: Any, rows: int, t_us: int) -> tuple[float, float, float, float]:
    """A line, or a parabola if there are enough rows, through the newest `rows`, in orthogonal polynomials.

    Returns x and y at `t_us`, their variance for rows of variance 1, and the rows' variance about the curve.
    """
    newest = (trail["count"] - 1) % LENGTH
    x0, y0 = trail["x"][newest], trail["y"][newest]
    mean_t = 0.0
    for back in range(rows):
        mean_t += (trail["t_us"][(newest - back) % LENGTH] - t_us) / rows
    t2 = t3 = t4 = sum_x = sum_y = xt = yt = xt2 = yt2 = squares = 0.0
    for back in range(rows):
        at = (newest - back) % LENGTH
        t, x, y = trail["t_us"][at] - t_us - mean_t, trail["x"][at] - x0, trail["y"][at] - y0
        tt = t * t
        t2, t3, t4 = t2 + tt, t3 + tt * t, t4 + tt * tt
        sum_x, xt, xt2 = sum_x + x, xt + x * t, xt2 + x * tt
        sum_y, yt, yt2 = sum_y + y, yt + y * t, yt2 + y * tt
        squares += x * x + y * y
    now = -mean_t
    x, y = x0 + sum_x / rows + xt * now / t2, y0 + sum_y / rows + yt * now / t2
    leverage = 1 / rows + now * now / t2
    squares -= (sum_x * sum_x + sum_y * sum_y) / rows + (xt * xt + yt * yt) / t2
    if rows < _PARABOLA_ROWS:
        return x, y, leverage, squares / (2 * max(rows - 2, 1))
    skew, spread = t3 / t2, t2 / rows  # the third polynomial is t² − skew t − spread
    norm, bend = t4 - skew * t3 - spread * t2, now * now - skew * now - spread
    bend_x, bend_y = xt2 - skew * xt - spread * sum_x, yt2 - skew * yt - spread * sum_y
    squares -= (bend_x * bend_x + bend_y * bend_y) / norm
    return x + bend_x * bend / norm, y + bend_y * bend / norm, leverage + bend * bend / norm, squares / (2 * rows - 6)


@step
def _time_back(trail: Any, rows: int) -> int:
    """The time of the oldest of the newest `rows`."""
    return trail["t_us"][(trail["count"] - rows) % LENGTH]  # type: ignore[no-any-return]


@step
def _leap(trail: Any, t_us: int, right_px: float, down_px: float) -> None:
    """An LED that has leapt may now be a reflection. It is in doubt for a while, or until it leaps back."""
    leap_px = trail["leap_px"]
    if t_us >= trail["doubted_until_us"]:
        leap_px[0] = leap_px[1] = 0.0
    leap_px[0] += right_px
    leap_px[1] += down_px
    is_back = math.hypot(leap_px[0], leap_px[1]) < math.hypot(right_px, down_px) / 2
    trail["doubted_until_us"] = t_us if is_back else t_us + _DOUBT_US


@step
def extend(trail: Any, t_us: int, x: float, y: float, period_us: float) -> None:
    """Add a row, unless the LED cannot have got there. After a few such strays, or a silence, start afresh."""
    rows = min(trail["count"], _GATE_ROWS)
    if rows and t_us <= _time_back(trail, 1):
        return
    if rows and t_us > trail["fresh_until_us"]:
        rows = 0
    if rows >= 2:
        expected_x, expected_y, leverage, _ = _fit(trail, rows, t_us)
        miss_px2 = (x - expected_x) ** 2 + (y - expected_y) ** 2
        turn_px = _TOP_ACCELERATION_PX_PER_US2 * (t_us - _time_back(trail, rows)) * (t_us - _time_back(trail, 1)) / 2
        if math.sqrt(miss_px2) < _GATE_PX + turn_px + _GATE_SIGMAS * math.sqrt(trail["noise_px2"] * (1 + leverage)):
            noise_px2 = miss_px2 / (2 * (1 + leverage))
            trail["noise_px2"] += (noise_px2 - trail["noise_px2"]) / min(trail["count"] + 1, _NOISE_ROWS)
        else:
            trail["strays"] += 1
            if trail["strays"] < _STRAYS_TO_RESTART:
                return
            if trail["count"] > _PARABOLA_ROWS:
                _leap(trail, t_us, x - expected_x, y - expected_y)
            rows = 0
    if not rows:
        trail["count"], trail["noise_px2"] = 0, _FIRST_NOISE_PX2
    at = trail["count"] % LENGTH
    trail["t_us"][at], trail["x"][at], trail["y"][at] = t_us, x, y
    trail["count"] += 1
    trail["strays"] = 0
    # The next row is due within a period, and much sooner if there are many blinks to a period.
    wait_us = 1.25 * period_us if 0 < period_us < LONGEST_FRESH_US else float(LONGEST_FRESH_US)
    if trail["count"] > _PARABOLA_ROWS:
        wait_us = min(wait_us, 4 * (t_us - _time_back(trail, _PARABOLA_ROWS + 1)) / _PARABOLA_ROWS)
    trail["fresh_until_us"] = t_us + min(int(wait_us) + _GRACE_US, LONGEST_FRESH_US)


@step
def is_fresh(trail: Any, t_us: int) -> bool:
    return bool(trail["count"] >= _LEAST_ROWS and t_us <= trail["fresh_until_us"])


@step
def place(trail: Any, t_us: int) -> tuple[float, float, float]:
    """x, y and the variance of each, for a trail that is fresh."""
    rows = min(trail["count"], LENGTH)
    while rows > _PARABOLA_ROWS and t_us - _time_back(trail, rows) > _LONGEST_FIT_US:
        rows -= 1
    while True:
        x, y, leverage, scatter_px2 = _fit(trail, rows, t_us)
        if rows <= _PARABOLA_ROWS or scatter_px2 < trail["noise_px2"] * (1 + 3 / math.sqrt(rows)) + _WOBBLE_PX2:
            return x, y, leverage * max(scatter_px2, trail["noise_px2"])
        rows = max(rows * 2 // 3, _PARABOLA_ROWS)
