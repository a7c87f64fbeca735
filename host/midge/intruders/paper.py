"""The paper's scheme alone (figure 2a): tracked corners and attended events are clustered, and clusters monitored."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from midge.events import Events
from midge.imu import Imu
from midge.intruders.features import NO_TRACK, CornerEventDetector, Features, FeatureTracker
from midge.intruders.packets import ROW_DTYPE, TICK_US, Rows, Sampler
from midge.jit import inline, kernel, signed

BUFFER_LENGTH = 100  # m

# The attention map.
WINDOW_PX = 11  # l
THRESHOLD = 0.5  # ω
_REACH_PX = WINDOW_PX // 2
_DISTANCES = abs(np.arange(WINDOW_PX) - _REACH_PX)
_WEIGHTS = (WINDOW_PX - np.add.outer(_DISTANCES, _DISTANCES) + 1).astype(np.int16)
_STATE = np.dtype([("count", "i8"), ("best_row", "i8"), ("x", "i8", BUFFER_LENGTH), ("y", "i8", BUFFER_LENGTH)])

Map = NDArray[np.int16]

# The clustering.
RADIUS_PX = 10  # r
WEIGHT = 0.9  # the paper's alpha

_MEMBER = np.dtype([("x", "i4"), ("y", "i4"), ("cluster", "i4")], align=True)
# `x` and `y` are the weighted average of equation 1. A cluster whose size is 0 is a free place.
_CLUSTER = np.dtype([("id", "i8"), ("born_us", "i8"), ("size", "i8"), ("x", "f8"), ("y", "f8")], align=True)
_EVENTS_SEEN, _CLUSTERS_MADE, _PLACES_USED = range(3)

# The monitor.
MIN_AGE_US, MIN_EVENTS, MIN_TRACKS = 10_000, 15, 2  # of a cluster that is an intruder
TRACK_FRESH_US = 5 * TICK_US


class PaperScheme:
    def __init__(self, width: int, height: int, sampler: Sampler) -> None:
        self.features: list[Features] = []
        self.background_px_per_s = 0j
        self.last_id = 0
        self._ids: dict[int, int] = {}  # of the clusters that have been reported
        self._sampler = sampler
        self._detector, self._tracker = CornerEventDetector(width, height), FeatureTracker()
        self._attention, self._clustering = AttentionMap(width, height), Clustering()
        self._fed = False
        self._tracks: dict[int, tuple[int, int]] = {}  # each one's latest time and cluster

    def feed(self, events: Events) -> None:
        places = np.flatnonzero(self._detector.detect(events))
        features = self._tracker.process(events.take(places))
        self.features.append(features)
        is_tracked = features["track"] != NO_TRACK
        tracked, places = features.compress(is_tracked), places[is_tracked]
        clustered = self._attention.attend(events, self._sampler.choose(len(events)))
        clustered[places] = True  # whatever γ is
        ids = self._clustering.add(events.compress(clustered))[np.cumsum(clustered)[places] - 1]
        self._tracks.update(
            zip(tracked["track"].tolist(), zip(tracked["t"].tolist(), ids.tolist(), strict=True), strict=True)
        )
        self._fed |= bool(clustered.any())

    def report(self, t_us: int, imu: Imu) -> Rows:
        """A cluster is noise unless it is being updated, has lasted, and holds enough events and corner tracks."""
        self._tracks = {key: seen for key, seen in self._tracks.items() if seen[0] >= t_us - TRACK_FRESH_US}
        owners = [cluster_id for _, cluster_id in self._tracks.values()]
        clusters, members, rows = self._clustering.clusters, self._clustering.members, []
        lasting = (clusters["size"] >= MIN_EVENTS) & (clusters["born_us"] <= t_us - MIN_AGE_US) & self._fed
        for place in np.flatnonzero(lasting):
            if owners.count(clusters["id"][place]) >= MIN_TRACKS:
                x, y = (members[axis][members["cluster"] == place] for axis in "xy")
                number = self._ids.setdefault(int(clusters["id"][place]), self.last_id + 1)
                self.last_id = max(self.last_id, number)
                rows.append((t_us, number, x.mean(), y.mean(), x.min(), y.min(), x.max(), y.max()))
        alive = clusters["id"][clusters["size"] > 0].tolist()
        self._ids, self._fed = {key: number for key, number in self._ids.items() if key in alive}, False
        return np.array(rows, ROW_DTYPE)


class AttentionMap:
    """The attention priority map Ω (section III-C, equation 2) of the last m events that it was given."""

    def __init__(self, width: int, height: int) -> None:
        self._padded = np.zeros((height + 2 * _REACH_PX, width + 2 * _REACH_PX), np.int16)
        self._row_bounds = np.zeros(len(self._padded), np.int16)  # no value in the row is higher
        self._state = np.zeros(1, _STATE)

    def attend(self, events: Events, chosen: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Add the chosen events, and say which of them attract attention."""
        attended = np.zeros(len(events), np.bool_)
        _attend(events, chosen, self._padded, self._row_bounds, self._state, attended)
        return attended


@inline
def _stamp(padded: Map, row_bounds: Map, x: int, y: int, sign: int) -> None:
    for down in range(WINDOW_PX):
        highest = row_bounds[y + down]
        for across in range(WINDOW_PX):
            padded[y + down, np.uint64(x + across)] += sign * _WEIGHTS[down, across]
            highest = max(highest, padded[y + down, np.uint64(x + across)])
        row_bounds[y + down] = highest


@inline
def _exceeds(padded: Map, row_bounds: Map, state: Any, limit: float) -> bool:
    """Whether the map's maximum is above `limit`. Only rows whose bound leaves that open are searched."""
    for turn in range(_REACH_PX - 1, len(padded) - _REACH_PX):
        row = turn if turn >= _REACH_PX else state["best_row"]
        if row_bounds[row] > limit:
            values, highest = padded[row, _REACH_PX:-_REACH_PX], np.int16(0)
            for column in range(len(values)):
                highest = max(highest, values[column])
            row_bounds[row] = highest
            if highest > limit:
                state["best_row"] = row
                return True
    return False


@kernel
def _attend(
    events: Events, chosen: NDArray[np.bool_], padded: Map, row_bounds: Map, states: Any, attended: NDArray[np.bool_]
) -> None:
    state = states[0]
    for index in range(len(events)):
        if chosen[index]:
            x, y, slot = signed(events[index]["x"]), signed(events[index]["y"]), state["count"] % BUFFER_LENGTH
            if state["count"] >= BUFFER_LENGTH:
                _stamp(padded, row_bounds, state["x"][slot], state["y"][slot], -1)
            state["x"][slot], state["y"][slot], state["count"] = x, y, state["count"] + 1
            _stamp(padded, row_bounds, x, y, 1)
            attended[index] = not _exceeds(padded, row_bounds, state, padded[y + _REACH_PX, x + _REACH_PX] / THRESHOLD)


class Clustering:
    """Asynchronous event clustering (section III-B, algorithm 2).

    The paper compares an event with κ samples of each cluster. Its κ equals m, the length of the buffer that all
    clusters share, so here an event is compared with every event in the buffer.
    """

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
