"""The asynchronous feature tracker (section III-A, algorithm 1). Each polarity is tracked by itself."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from midge.events import EVENT_DTYPE, Events, as_events
from midge.jit import inline, kernel, signed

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


class FeatureTracker:
    """Chains corner events into tracks. Tracks of OFF corners have even numbers, and those of ON corners odd."""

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
