"""The paper's scheme alone (figure 2a): tracked corners and attended events are clustered, and clusters monitored."""

import numpy as np

from midge.events import Events
from midge.imu import Imu
from midge.intruders.attention_map import AttentionMap
from midge.intruders.clustering import Clustering
from midge.intruders.corner_events import CornerEventDetector
from midge.intruders.feature_tracker import NO_TRACK, Features, FeatureTracker
from midge.intruders.packets import ROW_DTYPE, TICK_US, Rows
from midge.intruders.sampling import Sampler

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
