"""Which clusters and cells belong to which track."""

from typing import Any

import numpy as np

from midge.intruders.geometry import gap, highest, is_inside, larger, length, lowest, smaller, squared
from midge.intruders.history import Cells, Past, drift_at, slot
from midge.intruders.priority import Clusters
from midge.intruders.tracks import COAST_TICKS, GATE, TRACK_DTYPE, Tracks, seen_centre, smear
from midge.jit import inline, kernel

MIN_BIRTH_WEIGHT = 6.0
SETTLED_TICKS = 25  # by this age a track's size and pace can be trusted
MIN_PART_EVIDENCE = 3.0
NO_TRACK, SHARED = -1, -2
_SCENERY_LAG_TICKS = 4
_BLANK = np.zeros(1, TRACK_DTYPE)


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
