"""Blink on a board without PIO, by watching its microsecond timer.

machine.Timer would free the processor, but on most ports it ticks once a millisecond, which is five units of a code.
"""

import time

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from typing import Any

    from midge_marker.settings import Led

REHEARSAL_US = 300_000
LEAD_US = 2000  # from setting up to the first edge
STAGGER_US = 100  # the LEDs' starts are spread over this, so that edges on one grid do not queue


def blink(blinking: "list[tuple[Any, Led]]", duration_us: int = 0) -> int:
    """For ever, or for `duration_us`; then returns the most that an edge was late, in µs.

    Each edge is due a span after the last was due, so lateness never adds up. The loop allocates nothing, so the
    garbage collector never stops it.
    """
    ticks_us, ticks_add, ticks_diff = time.ticks_us, time.ticks_add, time.ticks_diff
    edges = [_ring_of_edges(pin, led) for pin, led in blinking]
    count = len(edges)
    start = ticks_add(ticks_us(), LEAD_US)
    due = [ticks_add(start, index * STAGGER_US // count) for index in range(count)]
    worst_us = turn = 0
    while edges:
        now_due = due[turn]
        if duration_us and ticks_diff(now_due, start) + worst_us > duration_us:
            break
        write, level, span_us, edges[turn] = edges[turn]
        while ticks_diff(now_due, ticks_us()) > 0:
            pass
        write(level)
        late_us = ticks_diff(ticks_us(), now_due)
        if late_us > worst_us:
            worst_us = late_us
        due[turn] = soonest = ticks_add(now_due, span_us)
        for index in range(count):
            if ticks_diff(due[index], soonest) < 0:
                turn, soonest = index, due[index]
    return worst_us


def _ring_of_edges(pin: "Any", led: "Led") -> "list[Any]":
    """Each edge is [how to write the pin, level, span in µs, the next edge]."""
    spans = enumerate(led["pattern_us"])
    edges = [[pin.value, (index + 1 + led["active_low"]) % 2, span_us, None] for index, span_us in spans]
    for index, edge in enumerate(edges):
        edges[index - 1][-1] = edge
    return edges[0]
