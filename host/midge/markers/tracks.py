"""The tracks: their slots, the grid that finds those near a flash, and their transition histories (3.6.1)."""

from typing import Any

import numpy as np

from midge.jit import step
from midge.markers import motion
from midge.markers.flashes import age_us
from midge.markers.state import DISTRICT_SHIFT, HISTORY, NEAR, NONE, TRACKS, Flash, State, Track

LONGEST_LEARNED_US = 20_500  # 50 Hz
LEAST_LEARNED_PIXELS = 2.5
SLOTS_TRIED, FOLLOWING_STEPS = 8, 12
LEAST_PAUSE_US = 80
SIZE_GAIN = 0.2


@step
def _district(state: State, x: float, y: float) -> tuple[int, int]:
    column, row = min(max(int(x), 0), state.width - 1), min(max(int(y), 0), state.height - 1)
    return column >> DISTRICT_SHIFT, row >> DISTRICT_SHIFT


@step
def _stride(state: State) -> int:
    return int(((state.width - 1) >> DISTRICT_SHIFT) + 1)


@step
def _unlink(state: State, track: Track) -> None:
    if track.district == NONE:
        return
    if track.previous == NONE:
        state.districts[track.district] = track.next
    else:
        state.tracks[track.previous].next = track.next
    if track.next != NONE:
        state.tracks[track.next].previous = track.previous
    track.district = NONE


@step
def expect_at(state: State, track: Track, t_us: float) -> None:
    """File the track under the place where it will be then."""
    x, y = motion.position(track, t_us)
    column, row = _district(state, x, y)
    district = row * _stride(state) + column
    if district != track.district:
        _unlink(state, track)
        track.district, track.previous, track.next = district, NONE, state.districts[district]
        if track.next != NONE:
            state.tracks[track.next].previous = track.slot
        state.districts[district] = track.slot


@step
def find_near(state: State, flash: Flash, reach_px: float, least_size: float) -> int:
    """Put the live tracks within reach, and some beyond, into state.near. Returns their number.

    Half the room is kept for tracks whose pattern is known, so that a storm of noise cannot hide them.
    """
    left, top = _district(state, flash.x - reach_px, flash.y - reach_px)
    right, bottom = _district(state, flash.x + reach_px, flash.y + reach_px)
    count = 0
    for row in range(top, bottom + 1):
        for column in range(left, right + 1):
            slot = state.districts[np.uint64(row * _stride(state) + column)]
            while slot != NONE and count < NEAR:
                track = state.tracks[np.uint64(slot)]
                if track.expires_us < flash.first_us:
                    _unlink(state, track)
                elif track.size >= least_size and (count < NEAR // 2 or track.pattern != NONE):
                    state.near[count] = slot
                    count += 1
                slot = track.next
    return count


@step
def overlap(one: Track, other: Track) -> bool:
    x, y = motion.position(other, one.t_us)
    return bool((one.x - x) ** 2 + (one.y - y) ** 2 <= (one.radius_px + other.radius_px) ** 2)


@step
def _keep_alive(state: State, track: Track) -> None:
    learnable = state.learn and track.size >= LEAST_LEARNED_PIXELS
    gaps = 2 if track.blinks > 1 else 1  # once it is seen to blink, a track outlasts lost blinks
    track.expires_us = track.blink_us + 1.1 * max(gaps * state.longest_gap_us, LONGEST_LEARNED_US * learnable) + 300


@step
def note_blink(track: Track, flash: Flash) -> None:
    track.blink_us, track.blink_x, track.blink_y = flash.onset_us, flash.x, flash.y
    track.glow_us, track.first_pixel = flash.onset_us, flash.first_pixel


@step
def restart(state: State, track: Track, flash: Flash) -> None:
    motion.start(track, flash)
    note_blink(track, flash)
    track.size, track.radius_px, track.solidity = flash.m00, flash.radius_px, 0.5
    track.pattern, track.blinks, track.reflection, track.relearning = NONE, 0, 0, False
    _keep_alive(state, track)
    expect_at(state, track, flash.onset_us)


@step
def begin(state: State, flash: Flash) -> None:
    """Start a track in a free slot or, in a storm, in place of the least promising of a few."""
    chosen, least = NONE, np.inf
    for _ in range(SLOTS_TRIED):
        state.next_slot = (state.next_slot + 1) & (TRACKS - 1)
        track = state.tracks[state.next_slot]
        if track.expires_us < flash.first_us:
            chosen = track.slot
            break
        if track.pattern == NONE and track.size * (track.blinks + 1) < least:
            chosen, least = track.slot, track.size * (track.blinks + 1)
    if chosen != NONE:
        restart(state, state.tracks[chosen], flash)


@step
def _first_fall_us(state: State, x: float, y: float, also: int, after_us: float, before_us: float) -> float:
    """When the first of the pixels at a place, and one other, fell between two times; else 0."""
    width, last = state.width, state.width * state.height - 1
    centre, oldest_us = int(y + 0.5) * width + int(x + 0.5), 0
    least_us, most_us = int(state.now_us - before_us), int(state.now_us - after_us)
    for index in (also + 0, centre, centre - 1, centre + 1, centre - width, centre + width):
        pixel = state.pixels[np.uint64(min(max(index, 0), last))]
        for since_us in (age_us(state.now_us, pixel.fall_us), age_us(state.now_us, pixel.earlier_fall_us)):
            oldest_us = max(oldest_us, since_us * ((least_us < since_us) & (since_us < most_us)))
    return float(state.now_us - oldest_us) if oldest_us else 0.0


@step
def lit_for_us(state: State, track: Track, flash: Flash) -> float:
    """How long the last blink lasted; 0 if the LED has not been dark between it and this flash.

    A pixel also falls when the LED moves off it, so the LED is followed to where it was at that time.
    """
    start_us, end_us, x, y = track.blink_us, flash.onset_us, track.blink_x, track.blink_y
    fall_us, asked_us = _first_fall_us(state, x, y, track.first_pixel, start_us, end_us), start_us
    if not fall_us:
        return 0.0
    vx, vy = (flash.x - x) / (end_us - start_us), (flash.y - y) / (end_us - start_us)
    for _ in range(FOLLOWING_STEPS):
        if (vx**2 + vy**2) * (fall_us - asked_us) ** 2 < (0.2 * track.radius_px) ** 2:
            break
        asked_us, lit_us = fall_us, fall_us - start_us
        fall_us = max(fall_us, _first_fall_us(state, x + vx * lit_us, y + vy * lit_us, 0, start_us, end_us))
    return float(fall_us - start_us)


@step
def past(state: State, track: Track, back: int) -> Any:
    """The gap and width that ended `back` blinks ago."""
    return state.history[np.uint64(track.slot * HISTORY + ((track.blinks - 1 - back) & (HISTORY - 1)))]


@step
def add_blink(state: State, track: Track, flash: Flash, width_us: float, bias_px: float) -> None:
    track.blinks += 1 if track.blinks < 2 * HISTORY else 1 - HISTORY  # so that it never overflows
    blink = past(state, track, 0)
    blink.gap_us, blink.width_us = flash.onset_us - track.blink_us, width_us
    # What merely moves lights new pixels, in a thin line or without a pause. What blinks does not.
    solid = flash.relit or (flash.disc and flash.onset_us - track.glow_us > state.window_us + LEAST_PAUSE_US)
    motion.update(track, flash, bias_px)
    note_blink(track, flash)
    gain = max(SIZE_GAIN, 1 / (track.blinks + 1))
    track.size += gain * (flash.m00 - track.size)
    track.radius_px += gain * (flash.radius_px - track.radius_px)
    track.solidity += gain * (solid - track.solidity)
    _keep_alive(state, track)
