"""From events to flashes: the transitions of pixels (3.2.3), clustered (3.4), with their features (3.5).

A pixel rises with its first ON event after an OFF event or a silence. A flash is the rises that touch each other
within a short window. So an LED's edge is one flash, however many events each pixel sends and however long they trail.
"""

import math

import numpy as np

from midge.events import Events
from midge.jit import step
from midge.markers.state import CELL_SHIFT, FLASHES, RISES, Flash, State

SILENCE_US = 600  # after this long an ON event is a rise, even if the filter dropped the OFF events before it
STILL_LIT_US = 5000  # but until then, it may also be a lamp that is still getting brighter
AGAIN_US = 25_000  # a pixel that was also on this recently blinks; an edge passes a pixel once
DEADLINE_STEP_US = 16  # flashes close in batches
STEP_BACK_US = 10_000  # time that steps back by less stands still; by more, the stream starts anew
EARLINESS_US = 60.0  # the time constant of the kernel that finds a flash's onset
LEAST_PIXELS, FEW_PIXELS, DISC_PIXELS = 2, 5, 12
MAX_ELONGATION = 0.6  # of the second moments: 0 is a disc, 1 is a line


@step
def age_us(now_us: int, stamp_us: int) -> int:
    """Pixels keep only the low 32 bits of a time."""
    return int(np.uint32(now_us - stamp_us))


@step
def find_rises(state: State, events: Events, index: int, end_us: int) -> tuple[int, int]:
    """Take events up to `end_us` into the pixels. Returns the next event's index and the number of rises."""
    count, now_us, origin_us, width = 0, state.now_us, state.origin_us, state.width
    end = min(len(events), index + RISES)
    while index < end:  # the body has no branch that depends on polarity, which cannot be predicted
        event = events[np.uint64(index)]
        t_us = event["t"] - origin_us
        if t_us >= end_us or t_us < now_us - STEP_BACK_US:
            break
        now_us, x, y, on = max(now_us, t_us), event["x"], event["y"], event["p"] != 0
        pixel = state.pixels[np.uint64(y * width + x)]
        on_age_us, fall_age_us = age_us(now_us, pixel.on_us), age_us(now_us, pixel.fall_us)
        dark = fall_age_us < on_age_us
        rise = state.rises[np.uint64(count)]
        rise.t_us, rise.x, rise.y, rise.on_age_us, rise.fall_age_us = now_us, x, y, on_age_us, fall_age_us
        count += on & (dark | (on_age_us > SILENCE_US))
        pixel.on_us += on_age_us * on
        falls = not (on | (dark & (fall_age_us < AGAIN_US)))
        pixel.earlier_fall_us += (pixel.fall_us - pixel.earlier_fall_us) * falls
        pixel.fall_us += fall_age_us * falls
        index += 1
    state.now_us = now_us
    return index, count


@step
def numbered(state: State, number: int) -> Flash:
    return state.flashes[np.uint32(number) % np.uint32(FLASHES)]


@step
def place_in_line(state: State, number: int) -> int:
    """How many open flashes are older. It is at least their count for a flash that is closed."""
    return int(np.uint32(number - state.oldest))


@step
def _flash_in(state: State, cell: int) -> int:
    number: int = state.cells[np.uint64(cell)] + 0  # the sum is signed, so that -1 can mean none
    return number


@step
def _root(state: State, number: int, fall_us: int) -> int:
    """The open flash that this one has been merged into, or -1.

    A few rises from before the pixel at hand fell are the tail of the pulse before, and are dropped.
    """
    open_count = place_in_line(state, state.newest)
    while place_in_line(state, number) < open_count:
        flash = numbered(state, number)
        if flash.parent == number:
            if flash.first_us >= fall_us or flash.m00 > FEW_PIXELS:
                return number
            flash.parent = state.oldest - 1
        number = flash.parent
    return -1


@step
def _merge(state: State, one: int, other: int) -> int:
    if place_in_line(state, other) < place_in_line(state, one):
        one, other = other, one
    older, newer = numbered(state, one), numbered(state, other)
    newer.parent = one
    older.m00 += newer.m00
    older.m10 += newer.m10
    older.m01 += newer.m01
    older.m20 += newer.m20
    older.m02 += newer.m02
    older.m11 += newer.m11
    older.again += newer.again
    older.still_lit += newer.still_lit
    weight = state.earliness[int(newer.first_us - older.first_us)]
    older.early += weight * newer.early
    older.early_x += weight * newer.early_x
    older.early_y += weight * newer.early_y
    return one


@step
def _open(state: State, t_us: int, pixel: int) -> int:
    number: int = state.newest
    state.newest += 1
    flash = numbered(state, number)
    flash.parent, flash.first_us, flash.first_pixel = number, t_us, pixel
    flash.deadline_us = (t_us + state.window_us) | (DEADLINE_STEP_US - 1)
    flash.m00 = flash.m10 = flash.m01 = flash.m20 = flash.m02 = flash.m11 = 0.0
    flash.early = flash.early_x = flash.early_y = flash.again = flash.still_lit = 0.0
    return number


@step
def _join_neighbours(state: State, cell: int, stride: int, fall_us: int) -> int:
    """Merge the open flashes in the cells around this one. Returns the result, or -1."""
    joined, open_count = -1, place_in_line(state, state.newest)
    for row in (cell - stride, cell, cell + stride):
        for neighbour in (row - 1, row, row + 1):
            number = _flash_in(state, neighbour)
            if (place_in_line(state, number) < open_count) & (number != joined):
                root = _root(state, number, fall_us)
                if root >= 0 and root != joined:
                    joined = root if joined < 0 else _merge(state, joined, root)
    return joined


@step
def cluster_rises(state: State, count: int) -> None:
    stride = (state.width >> CELL_SHIFT) + 3
    for index in range(count):
        rise = state.rises[index]
        cell = ((rise.y >> CELL_SHIFT) + 1) * stride + (rise.x >> CELL_SHIFT) + 1
        fall_us = rise.t_us - rise.fall_age_us
        number = _root(state, _flash_in(state, cell), fall_us)
        if number < 0:
            number = _join_neighbours(state, cell, stride, fall_us)
        if number < 0:
            if place_in_line(state, state.newest) == FLASHES:
                continue
            number = _open(state, rise.t_us, rise.y * state.width + rise.x)
        state.cells[np.uint64(cell)] = number
        flash, x, y = numbered(state, number), float(rise.x), float(rise.y)
        flash.m00 += 1
        flash.m10 += x
        flash.m01 += y
        flash.m20 += x * x
        flash.m02 += y * y
        flash.m11 += x * y
        flash.again += rise.on_age_us < AGAIN_US
        flash.still_lit += rise.on_age_us < min(rise.fall_age_us, STILL_LIT_US)
        weight = state.earliness[np.uint64(rise.t_us - flash.first_us)]
        flash.early += weight
        flash.early_x += weight * x
        flash.early_y += weight * y


@step
def is_transition(flash: Flash) -> bool:
    """A few pixels may all have lost their OFF events to the filter, but not many."""
    return bool(flash.m00 >= LEAST_PIXELS and (flash.m00 <= FEW_PIXELS or flash.still_lit < 0.6 * flash.m00))


@step
def measure(flash: Flash) -> None:
    """Position (eq. 3.38), contour (3.39 and 3.40) and the time of the transition (3.50).

    The kernel decays from the first rise, so that dim and late pixels at the rim count little.
    """
    x, y = flash.m10 / flash.m00, flash.m01 / flash.m00
    xx, yy, xy = flash.m20 / flash.m00 - x * x, flash.m02 / flash.m00 - y * y, flash.m11 / flash.m00 - x * y
    spread = xx + yy + 1 / 6  # a pixel is a square, not a point
    flash.radius_px = math.sqrt(2 * spread)
    flash.x, flash.y = (x + flash.early_x / flash.early) / 2, (y + flash.early_y / flash.early) / 2
    flash.onset_us = flash.first_us + EARLINESS_US * math.log(flash.m00 / flash.early)
    is_round = (xx - yy) ** 2 + 4 * xy**2 <= (MAX_ELONGATION * spread) ** 2
    flash.disc = is_round and flash.m00 >= DISC_PIXELS
    flash.relit = 2 * flash.again >= flash.m00 and (is_round or flash.m00 <= FEW_PIXELS)
