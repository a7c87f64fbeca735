"""Corner events (section III) and their asynchronous feature tracker (III-A, algorithm 1). Both schemes use them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from midge.copying import Copyable
from midge.events import EVENT_DTYPE, Events, as_events, check_sensor
from midge.intruders.packets import on_sensor
from midge.jit import inline, kernel, signed

# The detector.
QUIET_US = 50_000  # an event that repeats its pixel's polarity sooner is redundant
BORDER_PX = 4
INNER_ARC, OUTER_ARC = (3, 6), (4, 8)  # the shortest and the longest
_NEVER = -(1 << 62)
_INNER_QUARTER = (3j, 1 + 3j, 2 + 2j, 3 + 1j)
_OUTER_QUARTER = (4j, 1 + 4j, 2 + 3j, 3 + 2j, 4 + 1j)
_INNER_COUNT, _OUTER_COUNT = 4 * len(_INNER_QUARTER), 4 * len(_OUTER_QUARTER)

Times = NDArray[np.int64]

# The tracker.
BUFFER_LENGTH = 100  # m
MIN_NEIGHBOURS = 2  # the paper's nu
REACH_PX = 5  # of the square neighbourhood A
MAX_TRACKS = 2 * BUFFER_LENGTH  # more than m can live only when many corners share one time
NO_TRACK = -1
CONSISTENT_LENGTH = 3  # a track of this many corners is evidence of an intruder

# `length` is how many corners the track has had, with this one.
FEATURE_DTYPE = np.dtype([*EVENT_DTYPE.descr, ("track", "<i8"), ("length", "<i4")])
_TRACK = np.dtype([("t", "i8"), ("id", "i8"), ("x", "i4"), ("y", "i4"), ("length", "i8")], align=True)
_SIDE = np.dtype(
    [
        *((name, "i8") for name in ("corner_count", "track_count", "started_count")),
        ("t", "i8", BUFFER_LENGTH),  # B1
        ("x", "i2", BUFFER_LENGTH),
        ("y", "i2", BUFFER_LENGTH),
    ],
    align=True,
)
_FAR_PX = -1000

Features = NDArray[Any]


class CornerEventDetector(Copyable):
    """Keeps the events whose pixel is the tip of a moving corner, by *eFast: eFAST's arc test behind Arc*'s filter."""

    def __init__(self, width: int, height: int) -> None:
        check_sensor(width, height)
        self.width, self.height = int(width), int(height)
        self._surface = np.full(2 * self.height * self.width, _NEVER)  # by polarity, row and column
        self._latest = np.full(self.height * self.width, _NEVER)  # twice the time, plus the polarity
        self._circles = np.r_[_circle(_INNER_QUARTER, self.width), _circle(_OUTER_QUARTER, self.width)]

    def process(self, packet: Events) -> Events:
        events = on_sensor(packet, self.width, self.height)
        return events.compress(self.detect(events))

    def detect(self, events: Events) -> NDArray[np.bool_]:
        """Which are corners, of events that are known to be on the sensor."""
        found = np.zeros(len(events), np.bool_)
        _detect(events, self.width, self.height, self._surface, self._latest, self._circles, found)
        return found


def _circle(quarter: tuple[complex, ...], width: int) -> Times:
    """Offsets in the surface, in order around the circle."""
    points = np.outer([1, -1j, -1, 1j], quarter).ravel()
    return np.asarray(points.real + width * points.imag, np.int64)


@inline
def _has_arc(surface: Times, centre: int, circle: Times, count: int, lengths: tuple[int, int], times: Times) -> bool:
    """Whether some arc of one of the lengths is newer than all the rest. `times` is scratch space.

    Such an arc holds the newest pixel, and is found by growing from there towards the newer side.
    """
    newest, newest_us = 0, _NEVER
    for place in range(count):
        t_us = surface[np.uint64(centre + circle[place])]
        times[place] = times[place + count] = t_us
        newest, newest_us = place if t_us > newest_us else newest, max(newest_us, t_us)
    # Going round from the newest pixel, the rest of the circle lies from `first` to `last`.
    first, last, oldest_us = newest + 1, newest + count - 1, newest_us
    for length in range(2, lengths[1] + 1):
        first_us, last_us = times[np.uint64(first)], times[np.uint64(last)]
        oldest_us = min(oldest_us, max(first_us, last_us))
        first, last = first + (first_us >= last_us), last - (first_us < last_us)
        if length >= lengths[0]:
            rest_us = _NEVER
            for place in range(count - length):
                rest_us = max(rest_us, times[np.uint64(first + place)])
            if oldest_us > rest_us:
                return True
    return False


@kernel
def _detect(events: Events, width: int, height: int, surface: Times, latest: Times, circles: Times, found: Any) -> None:
    times = np.empty(2 * _OUTER_COUNT, np.int64)
    inner, outer = circles[:_INNER_COUNT], circles[_INNER_COUNT:]
    for index in range(len(events)):
        event = events[index]
        t_us, x, y, polarity = event["t"], signed(event["x"]), signed(event["y"]), signed(event["p"] != 0)
        pixel = y * width + x
        before, latest[pixel] = latest[pixel], 2 * t_us + polarity
        if before & 1 == polarity and t_us - (before >> 1) <= QUIET_US:
            continue
        centre = polarity * width * height + pixel
        surface[centre] = t_us
        if min(x, y, width - 1 - x, height - 1 - y) < BORDER_PX:
            continue
        if _has_arc(surface, centre, inner, _INNER_COUNT, INNER_ARC, times):
            found[index] = _has_arc(surface, centre, outer, _OUTER_COUNT, OUTER_ARC, times)


class FeatureTracker(Copyable):
    """Chains corner events into tracks, each polarity by itself: OFF tracks have even numbers, and ON tracks odd."""

    def __init__(self) -> None:
        self._sides = np.zeros(2, _SIDE)
        self._sides["x"] = _FAR_PX
        self._tracks = np.zeros((2, MAX_TRACKS), _TRACK)

    def process(self, corners: Events) -> Features:
        """Each corner, with its `track` (-1 if it was taken for noise) and that track's `length` so far."""
        features = np.empty(len(corners), FEATURE_DTYPE)
        _track(as_events(corners), self._sides, self._tracks, features)
        return features


@inline
def _update_buffer(side: Any, t_us: int, x: int, y: int) -> int:
    """Returns τ, the time of the oldest corner in the buffer."""
    slot = side["corner_count"] % BUFFER_LENGTH
    side["t"][slot], side["x"][slot], side["y"][slot] = t_us, x, y
    side["corner_count"] += 1
    horizon_us: int = side["t"][side["corner_count"] % BUFFER_LENGTH if side["corner_count"] > BUFFER_LENGTH else 0]
    return horizon_us


@inline
def _active_features(side: Any, x: int, y: int) -> int:
    count, xs, ys = np.int32(0), side["x"], side["y"]
    for slot in range(BUFFER_LENGTH):
        near = (np.uint16(xs[slot] - x + REACH_PX) <= 2 * REACH_PX) & (
            np.uint16(ys[slot] - y + REACH_PX) <= 2 * REACH_PX
        )
        count = np.int32(count + near)
    return signed(count)


@kernel
def _track(corners: Events, sides: NDArray[Any], tracks: NDArray[Any], features: Features) -> None:
    for index in range(len(corners)):
        corner, feature = corners[index], features[index]
        t_us, x, y, polarity = corner["t"], signed(corner["x"]), signed(corner["y"]), signed(corner["p"] != 0)
        side = sides[polarity]
        horizon_us = _update_buffer(side, t_us, x, y)
        active = _active_features(side, x, y) > MIN_NEIGHBOURS
        kept, match = 0, NO_TRACK
        for place in range(side["track_count"]):
            track = tracks[polarity, place]
            if active and max(abs(track["x"] - x), abs(track["y"] - y)) <= REACH_PX:
                if match != NO_TRACK:
                    continue  # only the oldest match lives on
                match = kept
            elif track["t"] < horizon_us:
                continue
            tracks[polarity, kept] = track
            kept += 1
        if active and match == NO_TRACK and kept < MAX_TRACKS:
            match, track = kept, tracks[polarity, kept]
            track["id"], track["length"] = 2 * side["started_count"] + polarity, 0
            side["started_count"] += 1
            kept += 1
        side["track_count"] = kept
        feature["t"], feature["x"], feature["y"], feature["p"] = t_us, x, y, polarity
        feature["track"], feature["length"] = NO_TRACK, 0
        if match != NO_TRACK:
            track = tracks[polarity, match]
            track["t"], track["x"], track["y"], track["length"] = t_us, x, y, track["length"] + 1
            feature["track"], feature["length"] = track["id"], min(track["length"], 1 << 30)
