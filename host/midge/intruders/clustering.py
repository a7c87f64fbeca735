"""Asynchronous event clustering (section III-B, algorithm 2).

The paper compares an event with κ samples of each cluster. Its κ equals m, the length of the buffer that all clusters
share, so here an event is compared with every event in the buffer.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from midge.events import Events
from midge.jit import inline, kernel, signed

BUFFER_LENGTH = 100  # m
RADIUS_PX = 10  # r
WEIGHT = 0.9  # the paper's alpha

_MEMBER = np.dtype([("x", "i4"), ("y", "i4"), ("cluster", "i4")], align=True)
# `x` and `y` are the weighted average of equation 1. A cluster whose size is 0 is a free place.
_CLUSTER = np.dtype([("id", "i8"), ("born_us", "i8"), ("size", "i8"), ("x", "f8"), ("y", "f8")], align=True)
_EVENTS_SEEN, _CLUSTERS_MADE, _PLACES_USED = range(3)


class Clustering:
    def __init__(self) -> None:
        self.clusters = np.zeros(BUFFER_LENGTH, _CLUSTER)
        self._buffer = np.zeros(BUFFER_LENGTH, _MEMBER)  # B2
        self._counts = np.zeros(3, np.int64)

    @property
    def members(self) -> NDArray[Any]:
        """The buffered events, each with its cluster's place in `clusters`."""
        return self._buffer[: self._counts[_EVENTS_SEEN]]

    def add(self, events: Events) -> NDArray[np.int64]:
        """Returns the id of the cluster that each event joined."""
        ids = np.empty(len(events), np.int64)
        _add(events, self._buffer, self.clusters, self._counts, ids)
        return ids


@inline
def _evaluate_proximity(members: Any, gone: int, clusters: Any, x: int, y: int, near: NDArray[np.bool_]) -> int:
    """Mark the list L in `near`, and return its oldest cluster, or -1."""
    for place in range(len(clusters)):
        near[place] = abs(clusters[place]["x"] - x) + abs(clusters[place]["y"] - y) < RADIUS_PX
    for slot in range(len(members)):
        member = members[slot]
        near[member["cluster"]] |= (abs(member["x"] - x) + abs(member["y"] - y) < RADIUS_PX) & (slot != gone)
    oldest = -1
    for place in range(len(clusters)):
        near[place] &= clusters[place]["size"] > 0
        if near[place] and (oldest < 0 or clusters[place]["id"] < clusters[oldest]["id"]):
            oldest = place
    return oldest


@inline
def _merge(members: Any, clusters: Any, near: NDArray[np.bool_], oldest: int) -> None:
    for place in range(len(clusters)):
        if near[place] and place != oldest:
            clusters[oldest]["size"] += clusters[place]["size"]
            clusters[place]["size"] = 0
            for member in members:
                if member["cluster"] == place:
                    member["cluster"] = oldest


@kernel
def _add(events: Events, buffer: Any, clusters: Any, counts: NDArray[np.int64], ids: NDArray[np.int64]) -> None:
    near = np.zeros(BUFFER_LENGTH, np.bool_)
    for index in range(len(events)):
        x, y, slot = signed(events[index]["x"]), signed(events[index]["y"]), counts[_EVENTS_SEEN] % BUFFER_LENGTH
        if counts[_EVENTS_SEEN] >= BUFFER_LENGTH:
            clusters[buffer[slot]["cluster"]]["size"] -= 1
        members, used = buffer[: counts[_EVENTS_SEEN]], clusters[: counts[_PLACES_USED]]
        place = _evaluate_proximity(members, slot, used, x, y, near)
        if place >= 0:
            _merge(members, used, near, place)
            cluster = clusters[place]
            cluster["x"] = WEIGHT * x + (1 - WEIGHT) * cluster["x"]  # equation 1, less its division by 2
            cluster["y"] = WEIGHT * y + (1 - WEIGHT) * cluster["y"]
        else:
            place = 0
            while clusters[place]["size"]:
                place += 1
            cluster = clusters[place]
            cluster["id"], cluster["born_us"], cluster["x"], cluster["y"] = (
                counts[_CLUSTERS_MADE],
                events[index]["t"],
                x,
                y,
            )
            counts[_CLUSTERS_MADE] += 1
            counts[_PLACES_USED] = max(counts[_PLACES_USED], place + 1)
        cluster["size"] += 1
        buffer[slot]["x"], buffer[slot]["y"], buffer[slot]["cluster"] = x, y, place
        counts[_EVENTS_SEEN] += 1
        ids[index] = cluster["id"]
