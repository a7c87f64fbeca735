"""Boxes that follow the clusters from tick to tick. A track is a candidate until evidence.py confirms it."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from midge.intruders.geometry import BLOCK, ORIGIN, highest, is_inside
from midge.intruders.history import WINDOW_TICKS
from midge.intruders.packets import Rows
from midge.jit import inline, kernel

MAX_TRACKS = 96
GATE = 3.0  # cells around a box in which a cluster is still its own
COAST_TICKS, CANDIDATE_COAST_TICKS = 12, 4  # how long a track that is not seen keeps its box
MEMORY_TICKS = 150  # how long a lost intruder's id waits for it
_SPREAD = 2.2  # standard deviations of its cells, at most, from the centre to the side of a box
_FILTER_TICKS, _PACE_TICKS = 14, 20

TRACK_DTYPE = np.dtype(
    [
        *((name, "c16") for name in ("centre", "size", "velocity")),
        ("pace", "c16"),  # the velocity, averaged over a stride
        ("travel", "c16"),  # relative to the background, lately
        *(
            (name, "i8") for name in ("id", "age_ticks", "unseen_ticks", "corners", "lag_ticks")
        ),  # the id is 0 until confirmed
        ("evidence", "f8"),
        ("usual_weight", "f8"),
        ("rigidity", "f8"),  # how well its edges usually match, from 0 to 1
        ("main", "i8"),  # the heaviest cluster that is its alone
        # Of this tick's cells: their number and weight, their first and second moments, and their bounds.
        ("cells", "i8"),
        ("weight", "f8"),
        *((name, "c16") for name in ("moment", "squares", "low", "high")),
        ("confirmed", "?"),
        ("matched", "?"),  # its edges last gave its velocity
        ("crowded", "?"),  # it shares a cluster with another intruder, or with clutter
        ("merged", "?"),  # into another track; it ends with this tick
    ],
    align=True,
)
Tracks = NDArray[Any]


@inline
def seen_centre(track: Any) -> complex:
    """The middle of the smear that the track leaves in the window."""
    centre: complex = track["centre"] - track["velocity"] * (WINDOW_TICKS / 2)
    return centre


@inline
def smear(track: Any) -> complex:
    return highest(track["velocity"], -track["velocity"]) * (WINDOW_TICKS - 1)


@inline
def _along(point: complex, axis: int) -> float:
    return point.imag if axis else point.real


@inline
def _measure(track: Any, axis: int, extent: complex) -> tuple[float, float]:
    """By how much the cells differ from the box, in centre and in size."""
    centre, size = _along(seen_centre(track), axis), _along(track["size"], axis)
    mean = _along(track["moment"], axis) / track["weight"]
    reach = _SPREAD * math.sqrt(max(_along(track["squares"], axis) / track["weight"] - mean * mean, 0.0))
    low, high = max(_along(track["low"], axis), mean - reach), min(_along(track["high"], axis), mean + reach)
    seen_size = max(high - low + 1 - _along(smear(track), axis), (high - low + 1) / 2)
    miss, slack = (low + high) / 2 - centre, max(size - seen_size, 0.0) / 2
    # An intruder that is leaving the image is followed by its trailing side.
    pace = _along(track["pace"], axis)
    if track["confirmed"] and pace > 0 and _along(track["high"], axis) >= BLOCK + _along(extent, axis) - 1:
        return miss + slack, seen_size - size
    if track["confirmed"] and pace < 0 and _along(track["low"], axis) <= BLOCK:
        return miss - slack, seen_size - size
    # Parts of a body often vanish against the background, so cells within the box pull it less than those outside.
    return miss - 0.6 * min(max(miss, -slack), slack), seen_size - size


@kernel
def follow(tracks: Tracks, extent: complex) -> None:
    """An alpha-beta filter, whose gains start as those of a least-squares line. Boxes grow fast and shrink slowly."""
    for track in tracks:
        track["unseen_ticks"] = 0 if track["cells"] else track["unseen_ticks"] + 1
        if not track["cells"]:
            continue
        count = min(track["age_ticks"] + 1, _FILTER_TICKS)
        gain, velocity_gain = 2 * (2 * count - 1) / (count * (count + 1)), 6 / ((count + 1) * (count + 2)) * (count > 1)
        grow, shrink = 1.2 * gain - 0.15, 0.03 if track["confirmed"] else 0.3 if track["evidence"] < 1 else 0.1
        if track["matched"]:
            velocity_gain = min(velocity_gain, 0.025)
        if track["crowded"]:
            gain, velocity_gain, grow, shrink = gain / 3, velocity_gain / 10, grow / 10, shrink / 10
        miss = growth = 0j
        for axis in range(2):
            off, larger_by = _measure(track, axis, extent)
            unit = 1j if axis else 1 + 0j
            miss, growth = miss + unit * off, growth + unit * larger_by * (grow if larger_by > 0 else shrink)
        track["usual_weight"] += (track["weight"] - track["usual_weight"]) / min(track["age_ticks"] + 1, 60)
        track["size"] += growth
        track["centre"] += (gain + velocity_gain * WINDOW_TICKS / 2) * miss
        track["velocity"] += velocity_gain * miss
        track["pace"] += (track["velocity"] - track["pace"]) * (1 / min(1 + track["age_ticks"] / 3, _PACE_TICKS))


@inline
def _tenths(px: float, limit_px: float) -> float:
    return int(min(max(px, 0.0), limit_px) * 10 + 0.5) / 10


@kernel
def report(tracks: Tracks, t_us: int, cell_px: int, extent: complex, rows: Rows) -> tuple[int, int]:
    """Move the tracks that go on to the front, and write a row for each intruder in sight. Returns how many of each."""
    kept, count, last = 0, 0, extent * cell_px - (1 + 1j)
    for track in tracks:
        patience_ticks = MEMORY_TICKS if track["id"] else CANDIDATE_COAST_TICKS
        if track["merged"] or track["unseen_ticks"] > patience_ticks or not is_inside(seen_centre(track), extent):
            continue
        low = (track["centre"] - track["size"] * 0.5 - ORIGIN + (0.5 + 0.5j)) * cell_px - (0.5 + 0.5j)
        high = low + track["size"] * cell_px
        at_border = min(low.real, low.imag, last.real - high.real, last.imag - high.imag) < 0
        if track["confirmed"] and track["unseen_ticks"] <= (0 if at_border else COAST_TICKS):
            row, count = rows[count], count + 1
            left, right = _tenths(low.real, last.real), _tenths(high.real, last.real)
            top, bottom = _tenths(low.imag, last.imag), _tenths(high.imag, last.imag)
            row["t_us"], row["id"], row["x"], row["y"] = t_us, track["id"], (left + right) / 2, (top + bottom) / 2
            row["left"], row["top"], row["right"], row["bottom"] = left, top, right, bottom
        tracks[kept] = track
        kept += 1
    return kept, count
