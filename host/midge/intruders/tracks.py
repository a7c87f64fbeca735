"""Boxes that follow the clusters from tick to tick, and which clusters and cells belong to which.

A track is a candidate until evidence.py confirms it.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from midge.intruders.grid import (
    BLOCK,
    ORIGIN,
    WINDOW_TICKS,
    Cells,
    Past,
    drift_at,
    gap,
    highest,
    is_inside,
    larger,
    length,
    lowest,
    slot,
    smaller,
    squared,
)
from midge.intruders.packets import Rows
from midge.intruders.priority import Clusters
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

MIN_BIRTH_WEIGHT = 6.0
SETTLED_TICKS = 25  # by this age a track's size and pace can be trusted
MIN_PART_EVIDENCE = 3.0
NO_TRACK, SHARED = -1, -2
_SCENERY_LAG_TICKS = 4
_BLANK = np.zeros(1, TRACK_DTYPE)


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


@inline
def _box(cluster: Any) -> tuple[complex, complex]:
    return (cluster["low"] + cluster["high"]) * 0.5, cluster["high"] - cluster["low"]


@inline
def _reaches(track: Any, cluster: Any) -> bool:
    if track["merged"] or track["unseen_ticks"] > COAST_TICKS:
        return False
    centre, size = _box(cluster)
    apart = gap(seen_centre(track), track["size"] + smear(track), centre, size)
    margin = min(0.2 * larger(track["size"]), smaller(track["size"]))  # or a line would swallow what passes near it
    return larger(apart) < max(GATE, margin)


@inline
def _outranks(track: Any, other: Any) -> bool:
    if track["confirmed"] != other["confirmed"]:
        return bool(track["confirmed"])
    return bool(track["age_ticks"] > other["age_ticks"])


@inline
def _keeps_pace(track: Any, other: Any, tolerance: float) -> bool:
    return length(track["pace"] - other["pace"]) < tolerance * max(length(track["pace"]), length(other["pace"]))


@inline
def _is_steady(track: Any) -> bool:
    return not (track["evidence"] < MIN_PART_EVIDENCE or track["unseen_ticks"] or track["merged"] or track["crowded"])


@inline
def _join_parts(tracks: Tracks) -> None:
    """A track that keeps pace close beside another is a part of it, such as an animal's hind legs."""
    for place in range(len(tracks)):
        elder = tracks[place]
        for other in range(len(tracks) if _is_steady(elder) else 0):
            part = tracks[other]
            if other == place or not _is_steady(part) or _outranks(part, elder):
                continue
            girth = max(smaller(elder["size"]), smaller(part["size"]))
            upright = elder["size"].imag > 1.8 * elder["size"].real  # people walk side by side
            apart = larger(gap(part["centre"], part["size"], elder["centre"], elder["size"]))
            tolerance = 0.6 if part["age_ticks"] < SETTLED_TICKS else 0.2
            if apart < GATE + girth * (0.8 if upright else 1.6) and _keeps_pace(part, elder, tolerance):
                low = lowest(elder["centre"] - elder["size"] * 0.5, part["centre"] - part["size"] * 0.5)
                high = highest(elder["centre"] + elder["size"] * 0.5, part["centre"] + part["size"] * 0.5)
                elder["centre"], elder["size"], part["merged"] = (low + high) * 0.5, high - low, True


@inline
def _owner(tracks: Tracks, cluster: Any) -> int:
    """The first in rank of the tracks that reach the cluster. The others merge into it, unless they are crossing it."""
    owner = NO_TRACK
    for place in range(len(tracks)):
        if _reaches(tracks[place], cluster) and (owner < 0 or _outranks(tracks[place], tracks[owner])):
            owner = place
    if owner < 0:
        return NO_TRACK
    elder = tracks[owner]
    far_larger = larger(_box(cluster)[1] - 2 * elder["size"] - smear(elder)) > 2 * GATE
    shared = far_larger and elder["confirmed"] and elder["age_ticks"] > SETTLED_TICKS
    for place in range(len(tracks)):
        track = tracks[place]
        if place != owner and _reaches(track, cluster):
            tolerance = 0.9 if track["age_ticks"] < 1.6 * SETTLED_TICKS else 0.25
            credible = track["confirmed"] or (elder["confirmed"] and track["evidence"] >= 2)
            track["merged"] = not credible or _keeps_pace(track, elder, tolerance)
            shared |= not track["merged"]
    return SHARED if shared else owner


@inline
def _share_out(tracks: Tracks, clusters: Clusters) -> None:
    for index in range(len(clusters)):
        cluster = clusters[index]
        cluster["track"] = _owner(tracks, cluster)
        if cluster["track"] >= 0:
            track = tracks[cluster["track"]]
            if track["main"] < 0 or cluster["weight"] > clusters[track["main"]]["weight"]:
                track["main"] = index
    for track in tracks:
        track["crowded"] = False
        for cluster in clusters:
            track["crowded"] |= cluster["track"] == SHARED and _reaches(track, cluster)


@inline
def _has_strayed(cluster: Any, main: Any) -> bool:
    (centre, size), (main_centre, main_size) = _box(cluster), _box(main)
    return larger(gap(centre, size, main_centre, main_size) - main_size) > 3 * GATE


@inline
def _nearest_crowded(tracks: Tracks, point: complex) -> int:
    """The one in whose box the point lies deepest."""
    nearest, least = NO_TRACK, GATE
    for place in range(len(tracks)):
        if tracks[place]["crowded"]:
            outside = larger(gap(seen_centre(tracks[place]), tracks[place]["size"], point, 0j))
            if outside < least:
                nearest, least = place, outside
    return nearest


@inline
def _is_scenery(track: Any, cell: Any, past: Past) -> bool:
    """A cell outside a brisk intruder's box that was firing just as it does now is an edge that the intruder passes."""
    point = complex(cell["x"], cell["y"])
    before = point - drift_at(past, _SCENERY_LAG_TICKS, point)
    if not track["confirmed"] or larger(gap(seen_centre(track), track["size"] + smear(track), point, 0j)) < 0:
        return False
    if length(before - point + track["pace"] * _SCENERY_LAG_TICKS) < 1 or not is_inside(before, past.extent):
        return False
    earlier = past.signs[slot(past, _SCENERY_LAG_TICKS), int(before.imag + 0.5), int(before.real + 0.5)]
    return bool(earlier * cell["sign"] > 0)


@inline
def _gather(tracks: Tracks, cells: Cells, clusters: Clusters, past: Past) -> None:
    for cell in cells:
        point, place = complex(cell["x"], cell["y"]), clusters[cell["label"]]["track"]
        if place == SHARED:
            place = _nearest_crowded(tracks, point)
        if place >= 0 and _is_scenery(tracks[place], cell, past):
            place = NO_TRACK
        cell["label"] = place
        if place >= 0:
            track = tracks[place]
            if not track["cells"]:
                track["moment"], track["squares"], track["low"], track["high"] = 0, 0, point, point
            track["cells"] += 1
            track["weight"] += cell["weight"]
            track["moment"] += cell["weight"] * point
            track["squares"] += cell["weight"] * squared(point)
            track["low"], track["high"] = lowest(track["low"], point), highest(track["high"], point)


@kernel
def associate(tracks: Tracks, count: int, cells: Cells, clusters: Clusters, past: Past, gamma: float) -> int:
    """Move the first `count` tracks on by a tick, add new ones after them, and return how many there are.

    Each track's cells are summed up in it, and a cell's label changes from its cluster's index to its track's.
    """
    for track in tracks[:count]:
        if track["unseen_ticks"] or track["crowded"]:
            track["velocity"] += (track["pace"] - track["velocity"]) * (1 / 3)
        track["centre"] += track["velocity"]
        track["age_ticks"] += 1
        track["cells"], track["weight"], track["main"] = 0, 0, -1
    _join_parts(tracks[:count])
    _share_out(tracks[:count], clusters)
    for cluster in clusters:
        if cluster["track"] >= 0 and _has_strayed(cluster, clusters[tracks[cluster["track"]]["main"]]):
            cluster["track"] = NO_TRACK
        if cluster["track"] == NO_TRACK and cluster["weight"] >= MIN_BIRTH_WEIGHT * gamma and count < len(tracks):
            tracks[count], cluster["track"] = _BLANK[0], count
            track, count = tracks[count], count + 1
            track["centre"], track["size"] = _box(cluster)
            track["velocity"] = track["pace"] = drift_at(past, 1, track["centre"])
    _gather(tracks[:count], cells, clusters, past)
    return count
