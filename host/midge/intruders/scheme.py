"""The default scheme: the paper's steps, run on what the background does not explain."""

import numpy as np

from midge.events import Events
from midge.imu import Imu
from midge.intruders import association, evidence, tracks
from midge.intruders.background import Background
from midge.intruders.corner_events import CornerEventDetector
from midge.intruders.feature_tracker import Features, FeatureTracker
from midge.intruders.history import History
from midge.intruders.packets import ROW_DTYPE, TICK_US, Rows
from midge.intruders.priority import PriorityMap
from midge.intruders.sampling import Sampler

_NO_ROWS = np.empty(0, ROW_DTYPE)
_STILL_CELLS_PER_TICK = 0.05


class Scheme:
    def __init__(self, width: int, height: int, sampler: Sampler) -> None:
        self.features: list[Features] = []
        self._sampler = sampler
        self._history = History(width, height)
        self._background, self._priority = Background(self._history.extent), PriorityMap(self._history)
        self._detector, self._tracker = CornerEventDetector(width, height), FeatureTracker()
        self._places = np.zeros(tracks.MAX_TRACKS, tracks.TRACK_DTYPE)
        self._tracks, self.last_id = self._places[:0], 0

    @property
    def background_px_per_s(self) -> complex:
        return self._background.velocity * self._history.cell_px * 1e6 / TICK_US

    def feed(self, events: Events) -> None:
        self._history.count(self._sampler.thin(events))

    def report(self, t_us: int, imu: Imu) -> Rows:
        background, cell_px, gamma = self._background, self._history.cell_px, self._sampler.gamma
        past, active, watched = self._history.close_tick()
        background.update(past, active, imu, self._tracks)
        cells, clusters = self._priority.cluster(active, past, gamma)
        count = association.associate(self._places, len(self._tracks), cells, clusters, past, gamma)
        if not count:
            return _NO_ROWS
        features = self._tracker.process(watched.compress(self._detector.detect(watched)))
        self.features.append(features)
        live, rows = self._places[:count], np.empty(count, ROW_DTYPE)
        tracks.follow(live, past.extent)
        evidence.weigh(live, cells, past, background.probes, background.probe_age_ticks, gamma)
        if abs(background.velocity) < _STILL_CELLS_PER_TICK:  # else the edges behind an intruder would be erased too
            evidence.erase_trails(live, cells, past)
        self.last_id = evidence.confirm(live, features, cell_px, gamma, self.last_id)
        count, row_count = tracks.report(live, t_us, cell_px, past.extent, rows)
        self._tracks = live[:count]
        return rows[:row_count]
