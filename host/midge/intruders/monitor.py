"""Events in, a numbered box for each intruder out, every 10 ms."""

import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from midge.copying import Copyable
from midge.errors import InputError
from midge.events import Events, check_sensor, joined, made_up_events
from midge.imu import IMU_DTYPE, Imu
from midge.intruders import evidence, tracks
from midge.intruders.background import Background
from midge.intruders.features import FEATURE_DTYPE, CornerEventDetector, Features, FeatureTracker
from midge.intruders.grid import History
from midge.intruders.packets import ROW_DTYPE, TICK_US, Pacer, Rows, Sampler, first_from, on_sensor
from midge.intruders.paper import PaperScheme
from midge.intruders.priority import PriorityMap

_NO_ROWS = np.empty(0, ROW_DTYPE)
_STILL_CELLS_PER_TICK = 0.05
_PAUSE_US = (tracks.MEMORY_TICKS + 1) * TICK_US  # after this long without an event, nothing is left to forget
_NO_IMU = np.empty(0, IMU_DTYPE)
# A copy of any other kind of iterator may take packets from the original.
_COPYABLE_ITERATORS: tuple[type, ...] = type(iter([])), type(iter(()))


class Scheme:
    """The default scheme: the paper's steps, run on what the background does not explain."""

    def __init__(self, width: int, height: int, sampler: Sampler) -> None:
        self.features: list[Features] = []
        self._sampler = sampler
        self._history = History(width, height)
        self._background, self._priority = Background(self._history.extent), PriorityMap(self._history)
        self._detector, self._tracker = CornerEventDetector(width, height), FeatureTracker()
        self._places = np.zeros(tracks.MAX_TRACKS, tracks.TRACK_DTYPE)
        self._track_count = self.last_id = 0

    @property
    def background_px_per_s(self) -> complex:
        return self._background.velocity * self._history.cell_px * 1e6 / TICK_US

    def feed(self, events: Events) -> None:
        self._history.count(self._sampler.thin(events))

    def report(self, t_us: int, imu: Imu) -> Rows:
        background, cell_px, gamma = self._background, self._history.cell_px, self._sampler.gamma
        past, active, watched = self._history.close_tick()
        background.update(past, active, imu, self._places[: self._track_count])
        cells, clusters = self._priority.cluster(active, past, gamma)
        count = tracks.associate(self._places, self._track_count, cells, clusters, past, gamma)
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
        self._track_count, row_count = tracks.report(live, t_us, cell_px, past.extent, rows)
        return rows[:row_count]


PRESETS: dict[str, Callable[[int, int, Sampler], Scheme | PaperScheme]] = {"default": Scheme, "paper": PaperScheme}


class IntruderMonitor(Copyable):
    """Reports what moves unlike the background.

    `gamma` is the share of the events that is used, drawn by `seed`. `preset="paper"` runs the paper's scheme alone.
    `imu` gives packets of gyro samples, as `recording.imu()` does; they are drawn as their time comes.
    With `keep_up`, which may be a Pacer with its own clock, γ drops below `gamma` while the monitor is too slow.
    """

    def __init__(
        self,
        width: int,
        height: int,
        gamma: float = 1.0,
        *,
        preset: str = "default",
        seed: int = 0,
        imu: Iterable[Imu] = (),
        keep_up: bool | Pacer = False,
    ) -> None:
        check_sensor(width, height)
        if preset not in PRESETS:
            raise InputError(f"{preset!r} is not a preset; give one of {', '.join(PRESETS)}")
        if not 0 <= gamma <= 1:
            raise InputError(f"gamma is the share of the events to use, from 0 to 1, not {gamma}")
        if gamma == 0 and preset != "paper":
            raise InputError("gamma must be above 0: only the paper preset can run on corner tracks alone")
        if seed < 0:
            raise InputError(f"a seed is a whole number from 0, not {seed}")
        self.width, self.height = operator.index(width), operator.index(height)
        self._max_gamma, self._sampler = float(gamma), Sampler(float(gamma), seed)
        self._preset, self._scheme = preset, PRESETS[preset](self.width, self.height, self._sampler)
        self._pacer = Pacer() if keep_up is True else keep_up or None
        if self._pacer:
            _warm_up(preset)
        self._imu, self._imu_packets = _NO_IMU, iter(imu)
        self._due_us: int | None = None  # the time of the next rows
        self._fed_us = 0  # the same, when the latest event came

    def __getstate__(self) -> dict[str, Any]:
        if not isinstance(self._imu_packets, _COPYABLE_ITERATORS):
            raise TypeError(
                "an IntruderMonitor that draws its gyro samples from a stream cannot be pickled or copied; "
                "give imu=list(recording.imu()), or use add_imu"
            )
        return vars(self)

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update(saved)
        if self._pacer:  # this may be another process
            _warm_up(self._preset)

    @property
    def gamma(self) -> float:
        """The share of the events that is being used now."""
        return self._sampler.gamma

    @property
    def events_in(self) -> int:
        return self._sampler.offered

    @property
    def intruders_seen(self) -> int:
        """Ids count up from 1 to this."""
        return self._scheme.last_id

    @property
    def shed_share(self) -> float:
        """The share of all events so far that sampling left out."""
        return 1 - self._sampler.taken / self._sampler.offered if self._sampler.offered else 0.0

    @property
    def background_px_per_s(self) -> tuple[float, float]:
        """How fast the background moves at the image's centre, along x and y."""
        velocity = self._scheme.background_px_per_s
        return velocity.real, velocity.imag

    @property
    def corners(self) -> Features:
        """The corner events that the last `process` found: t, x, y, p, their feature `track` and its `length`."""
        return joined(self._scheme.features, FEATURE_DTYPE)

    def add_imu(self, samples: Imu) -> None:
        """For a gyro that cannot be given as `imu`. Add samples before the events of their time."""
        if not isinstance(samples, np.ndarray) or samples.dtype != IMU_DTYPE or samples.ndim != 1:
            raise InputError(f"IMU samples are a 1-D structured array of {IMU_DTYPE}")
        self._imu = joined([self._imu, np.ascontiguousarray(samples)], IMU_DTYPE)

    def process(self, packet: Events, *, until_us: int | None = None, behind_us: int = 0) -> Rows:
        """The rows that are now complete. Those for the time T come once an event at T or later does.

        A live source may also say that no more events will come before `until_us`, and how far the packet's end is
        behind the sensor.
        """
        started_s = self._pacer.clock() if self._pacer else 0.0
        events, start = on_sensor(packet, self.width, self.height), 0
        rows: list[Rows] = []
        self._scheme.features.clear()
        while start < len(events):
            self._fed_us = self._advance(events["t"].item(start), rows)
            end = first_from(events, start, self._fed_us)
            self._scheme.feed(events[start:end])
            start = end
        if until_us is not None and self._due_us is not None:
            self._advance(int(until_us), rows)
        if self._pacer and self._due_us is not None:
            busy_s = self._pacer.clock() - started_s
            self._sampler.gamma = self._pacer.adapt(self.gamma, self._max_gamma, busy_s, self._due_us, behind_us)
        return joined(rows, ROW_DTYPE)

    def _advance(self, t_us: int, rows: list[Rows]) -> int:
        """Close every tick that ends by `t_us`, and return the end of the next."""
        while self._due_us is not None and self._due_us <= min(t_us, self._fed_us + _PAUSE_US):
            rows.append(self._scheme.report(self._due_us, self._take_imu(self._due_us)))
            self._due_us += TICK_US
        if self._due_us is None or not self._due_us - _PAUSE_US < t_us < self._due_us:  # a start, a pause or a reset
            self._due_us = (t_us // TICK_US + 1) * TICK_US
        return self._due_us

    def _take_imu(self, end_us: int) -> Imu:
        """The samples of the tick that ends at `end_us`."""
        while not (len(self._imu) and self._imu["t"].item(-1) >= end_us):
            if (samples := next(self._imu_packets, None)) is None:
                break
            self._imu = self._imu[first_from(self._imu, 0, end_us - TICK_US) :]
            self.add_imu(samples)
        if not len(self._imu):
            return _NO_IMU
        first, end = first_from(self._imu, 0, end_us - TICK_US), first_from(self._imu, 0, end_us)
        taken, self._imu = self._imu[first:end], self._imu[end:]
        return taken


@functools.cache
def _warm_up(preset: str) -> None:
    """Load every kernel now, since a live source will not wait."""
    spare = IntruderMonitor(64, 64, 0.9, preset=preset)
    spare.add_imu(np.zeros(1, IMU_DTYPE))
    for packet in made_up_events(64, 64):
        spare.process(packet)
