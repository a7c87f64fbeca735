"""Around the labeling filter, for a board's own event sensor: its rows to words, and keep-flags to events."""

from midge_core.kernels.labeling import ROW, TICK_BITS
from midge_core.viper import const, ptr8, ptr16, ptr32, viper

__all__ = [
    "BATCH_ROWS",
    "GENX320_SIDE",
    "MAX_WAITING",
    "QUEUED",
    "QUEUE_SHIFT",
    "QUEUE_WINDOW",
    "QUEUE_WORDS",
    "SENSOR_COLUMNS",
    "queue_rows",
    "release_events",
]

GENX320_SIDE = const(320)
BATCH_ROWS = const(1024)  # the fewest that OpenMV allows, for the least delay
MAX_WAITING = const(1024)  # events that may still find a neighbour

# A row as OpenMV gives it. Its kind is 0 for OFF, 1 for ON, and more for a trigger.
SENSOR_KIND = const(0)
SENSOR_S = const(1)
SENSOR_MS = const(2)
SENSOR_US = const(3)
SENSOR_X = const(4)
SENSOR_Y = const(5)
SENSOR_COLUMNS = const(6)

# Offsets into the queue, in words. An event is two: its time in µs, which wraps, and y << 16 | polarity << 15 | x.
QUEUED = const(0)
QUEUE_LATEST = const(1)  # the last event's time
QUEUE_WINDOW = const(2)  # in ticks; set by the caller
QUEUE_SHIFT = const(3)  # from µs to ticks; set by the caller
QUEUE_EVENTS = const(4)
QUEUE_WORDS = const(QUEUE_EVENTS + 2 * (MAX_WAITING + BATCH_ROWS))


def ticks_between(earlier_us: int, later_us: int, shift: int) -> int:
    return (later_us - (earlier_us & -1 << (shift & 31))) >> (shift & 31)


@viper
def queue_rows(rows: ptr16, count: int, queue: ptr32, words: ptr32) -> int:
    """Append the pixel events, and write each as midge_core.event_word does. Returns how many there were."""
    queued, latest_us, window, added = queue[QUEUED], queue[QUEUE_LATEST], queue[QUEUE_WINDOW], 0
    for index in range(count):
        row = index * SENSOR_COLUMNS
        polarity, x, y = rows[row + SENSOR_KIND], rows[row + SENSOR_X], rows[row + SENSOR_Y]
        if polarity > 1 or max(x, y) >= GENX320_SIDE:
            continue
        t_us = (rows[row + SENSOR_S] * 1000 + rows[row + SENSOR_MS]) * 1000 + rows[row + SENSOR_US]
        ticks = ticks_between(latest_us, t_us, queue[QUEUE_SHIFT])
        ticks = window + 1 if ticks < -window else min(max(ticks, 0), window + 1)
        words[added] = ((2 * (y + 2) + polarity) * ROW + x) << TICK_BITS | ticks
        queue[QUEUE_EVENTS + 2 * (queued + added)] = t_us
        queue[QUEUE_EVENTS + 2 * (queued + added) + 1] = y << 16 | polarity << 15 | x
        added, latest_us = added + 1, t_us
    queue[QUEUED], queue[QUEUE_LATEST] = queued + added, latest_us
    return added


def first_undecided(queue: ptr32, keep: ptr8, max_waiting: int) -> int:
    """Every event before it has passed, or no longer can."""
    queued = queue[QUEUED]
    first = queued
    while first > max(queued - max_waiting, 0):
        age = ticks_between(queue[QUEUE_EVENTS + 2 * (first - 1)], queue[QUEUE_LATEST], queue[QUEUE_SHIFT])
        if age > queue[QUEUE_WINDOW]:
            break
        first -= 1
    while first < queued and keep[first]:
        first += 1
    return first


@viper
def release_events(queue: ptr32, keep: ptr8, max_waiting: int, kept: ptr32) -> int:
    """Move the decided events that pass to `kept`, and the undecided to the front. Returns how many were kept."""
    queued, decided, count = queue[QUEUED], first_undecided(queue, keep, max_waiting), 0
    for index in range(decided):
        if keep[index]:
            kept[2 * count] = queue[QUEUE_EVENTS + 2 * index]
            kept[2 * count + 1] = queue[QUEUE_EVENTS + 2 * index + 1]
            count += 1
    for index in range(queued - decided):
        keep[index] = keep[decided + index]
        queue[QUEUE_EVENTS + 2 * index] = queue[QUEUE_EVENTS + 2 * (decided + index)]
        queue[QUEUE_EVENTS + 2 * index + 1] = queue[QUEUE_EVENTS + 2 * (decided + index) + 1]
    queue[QUEUED] = queued - decided
    return count
