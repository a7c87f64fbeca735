"""Corner events by *eFast (section III): the arc test of eFAST, behind the filter of Arc*."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from midge.events import Events, check_sensor
from midge.intruders.packets import on_sensor
from midge.jit import inline, kernel, signed

QUIET_US = 50_000  # an event that repeats its pixel's polarity sooner is redundant
BORDER_PX = 4
INNER_ARC, OUTER_ARC = (3, 6), (4, 8)  # the shortest and the longest
_NEVER = -(1 << 62)
_INNER_QUARTER = (3j, 1 + 3j, 2 + 2j, 3 + 1j)
_OUTER_QUARTER = (4j, 1 + 4j, 2 + 3j, 3 + 2j, 4 + 1j)
_INNER_COUNT, _OUTER_COUNT = 4 * len(_INNER_QUARTER), 4 * len(_OUTER_QUARTER)

Times = NDArray[np.int64]


class CornerEventDetector:
    """Keeps the events whose pixel is the tip of a moving corner."""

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
