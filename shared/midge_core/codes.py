"""The code book's blink patterns.

A code is a cycle of gaps between rising edges, counted in steps of half a unit. All codes of a book have the same
number of blinks and the same period, so a reader may start at any blink, and a missed or extra blink spoils the period.
The sum of the blinks' times, divided by their number, leaves the same remainder in every code, wherever the cycle
starts. No blink has room to move by that many steps, so a displaced blink spoils the sum.
"""

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from collections.abc import Iterator

STEPS_PER_UNIT = 2
SHORTEST_GAP_STEPS = 3
PLAIN_STEPS = 4  # gaps that are this close to even, in all, could be a plain square wave that was badly seen
# (blinks, steps of slack beyond the shortest gaps), by period. The slack is a multiple of the blinks.
SHAPES = ((5, 5), (6, 6), (7, 7), (8, 8), (7, 14), (9, 9), (8, 16), (9, 18))


def _cycles(slacks: "list[int]", blinks: int, left: int, repeat: int) -> "Iterator[list[int]]":
    """Share out the slack. A cycle comes once, as its least rotation, and never if it repeats within itself."""
    place = len(slacks)
    if place == blinks:
        if repeat == blinks and slacks[-1] + slacks[0] < blinks:
            yield slacks
        return
    least = slacks[place - repeat] if place else 0
    most = min(left, blinks - 1 - (slacks[-1] if place else 0))
    for slack in range(max(least, left if place == blinks - 1 else 0), most + 1):
        yield from _cycles(slacks + [slack], blinks, left - slack, repeat if slack == least else place + 1)  # noqa: RUF005


def codes(blinks: int, slack: int) -> "Iterator[list[int]]":
    """Every code of one shape, as gaps in steps."""
    for slacks in _cycles([], blinks, slack, 1):
        unevenness = sum(abs(extra - slack // blinks) for extra in slacks)
        if unevenness > PLAIN_STEPS and sum(place * extra for place, extra in enumerate(slacks)) % blinks == 1:
            yield [SHORTEST_GAP_STEPS + extra for extra in slacks]


def pattern_us(gaps: "list[int]", unit_us: int) -> "tuple[int, ...]":
    """On, off, on, off. Every pulse lasts half the shortest gap."""
    step_us = unit_us // STEPS_PER_UNIT
    on_us = SHORTEST_GAP_STEPS * step_us // 2
    return tuple(time_us for gap in gaps for time_us in (on_us, gap * step_us - on_us))
