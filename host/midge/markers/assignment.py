"""Which track a flash belongs to, by the spatio-temporal cost of 3.8.1."""

import math

import numpy as np

from midge.markers import motion, phase, tracks
from midge.markers.classification import classify
from midge.markers.learning import learn
from midge.markers.state import NONE, Flash, State, Track, compiled

MOST_RADIUS_PX = 100.0
MOST_STEP_PX = 24.0  # between the first two blinks of a track
GATE = 3.5  # standard deviations
SIZE_RATIO = 3.0  # by which an LED's flashes may differ
FRAGMENT_REACH_PX = 64.0


@compiled
def _distance_px(track: Track, flash: Flash) -> float:
    x, y = motion.position(track, flash.onset_us)
    return math.sqrt((flash.x - x) ** 2 + (flash.y - y) ** 2)


@compiled
def _reach_px(radius_px: float) -> float:
    return min(5 * radius_px - 1, MOST_STEP_PX + radius_px)


@compiled
def _gate_px(track: Track, flash: Flash) -> float:
    doubt_px = GATE * math.sqrt(motion.variance_px2(track, flash.onset_us))
    return float(min(1 + 0.6 * track.radius_px + doubt_px, 1 + _reach_px(track.radius_px)))


@compiled
def _is_crowded(state: State, track: Track, flash: Flash, near: int) -> bool:
    """Whether another LED is so close that their flashes can run together."""
    x, y = motion.position(track, flash.onset_us)
    for index in range(near):
        other = state.tracks[state.near[index]]
        if other.slot != track.slot and other.pattern != NONE and other.doubt < phase.UNSEEN_DOUBT:
            other_x, other_y = motion.position(other, flash.onset_us)
            touching = (x - other_x) ** 2 + (y - other_y) ** 2 < (track.radius_px + other.radius_px + 3) ** 2
            if touching and other.pattern != track.pattern:
                return True
    return False


@compiled
def _offer_to_locked(state: State, track: Track, flash: Flash, near: int) -> bool:
    """Give the flash to a track that expects it, and say whether it did. LEDs that cross may share one."""
    distance_px, gate_px = _distance_px(track, flash), _gate_px(track, flash)
    swelling_px = max(flash.radius_px - track.radius_px, 0.0)
    if distance_px > gate_px + 2 * swelling_px:
        return False
    late_us, slack_us = phase.lateness_us(state, track, flash), phase.slack_us(state, track)
    crowded = _is_crowded(state, track, flash, near)
    mixed = crowded or swelling_px > 0.5 + 0.3 * track.radius_px
    if not -slack_us - mixed * state.window_us / 2 <= late_us <= slack_us + mixed * state.window_us / 2:
        return False
    if flash.m00 * SIZE_RATIO * (1 + crowded) < track.size or (not crowded and flash.m00 > 4 * SIZE_RATIO * track.size):
        return False
    width_us = tracks.lit_for_us(state, track, flash)
    if mixed:
        size, radius_px = track.size, track.radius_px
        bias_px = 0.25 * track.radius_px + 2 * swelling_px + track.radius_px * abs(1 - flash.m00 / track.size)
        tracks.add_blink(state, track, flash, width_us, bias_px + distance_px / 2)
        track.blink_x, track.blink_y = min(max(track.x, 0), state.width - 1), min(max(track.y, 0), state.height - 1)
        if crowded:
            track.size, track.radius_px = size, radius_px
    else:
        tracks.add_blink(state, track, flash, width_us, swelling_px * (swelling_px > 0.15 * track.radius_px))
    phase.confirm(state, track, flash, not mixed and width_us > 0)
    phase.report(state, track, flash)
    return True


@compiled
def _is_fragment(state: State, track: Track, flash: Flash) -> bool:
    """Whether a track is only a late or loose part of a much larger LED's rim."""
    for index in range(tracks.find_near(state, flash, FRAGMENT_REACH_PX)):
        other = state.tracks[state.near[index]]
        larger = other.size > SIZE_RATIO * track.size and other.blinks >= 2
        if larger and _distance_px(other, flash) < 2 * other.radius_px + 2:
            return True
    return False


@compiled
def _identify(state: State, track: Track, flash: Flash) -> None:
    pattern, pulse, depth = NONE, 0, track.blinks
    if track.blinks >= 2:
        pattern, pulse, depth = classify(state, track)
    repeats = pattern == NONE and state.learn and track.blinks >= 2 and track.solidity > 0.5
    if (pattern != NONE or repeats) and not _is_fragment(state, track, flash):
        if pattern == NONE:
            pattern, pulse = learn(state, track, depth)
        if pattern != NONE:
            phase.lock(state, track, pattern, pulse)
            phase.report(state, track, flash)
            return
    tracks.expect_at(state, track, flash.onset_us + min(tracks.past(state, track, 0).gap_us, state.longest_gap_us))


@compiled
def _cheapest(state: State, flash: Flash, near: int) -> tuple[int, bool]:
    """The track that an unexpected flash is most likely a blink of (eq. 3.29), and whether it may be an afterglow."""
    best, least, afterglow = NONE, np.inf, False
    for index in range(near):
        track = state.tracks[state.near[index]]
        distance_px = _distance_px(track, flash)
        if distance_px > 2 + _reach_px(track.radius_px):
            continue
        if flash.m00 * SIZE_RATIO < track.size:
            afterglow |= distance_px < 1.5 * track.radius_px + 2 and (track.blinks > 0 or track.size > 20)
            continue
        if distance_px > _gate_px(track, flash) or flash.m00 > SIZE_RATIO * track.size:
            continue
        if track.pattern != NONE and distance_px > 0.7 + 0.2 * track.radius_px:
            continue
        variance = motion.variance_px2(track, flash.onset_us) + motion.noise_px2(flash) + 0.02 * track.radius_px**2
        cost = distance_px**2 / (2 * variance) + math.log(variance) + 4 * abs(flash.m00 - track.size) / track.size
        if cost < least:
            best, least = track.slot, cost
    return best, afterglow


@compiled
def assign(state: State, flash: Flash) -> None:
    near, expected = tracks.find_near(state, flash, 1 + _reach_px(flash.radius_px)), False
    for index in range(near):
        track = state.tracks[state.near[index]]
        if track.pattern != NONE:
            expected |= _offer_to_locked(state, track, flash, near)
    if expected:
        return
    slot, afterglow = _cheapest(state, flash, near)
    if slot == NONE:
        if not afterglow:
            tracks.begin(state, flash)
        return
    track = state.tracks[slot]
    width_us = tracks.lit_for_us(state, track, flash)
    if not width_us:  # it has not been dark since its last blink
        if track.pattern == NONE and not track.blinks and flash.onset_us - track.blink_us > 3 * state.window_us:
            tracks.begin(state, flash)
        return
    if track.pattern != NONE:
        if _is_crowded(state, track, flash, near):
            return
        track.doubt += phase.STRAY_DOUBT
        if track.doubt >= phase.FATAL_DOUBT:
            phase.unlock(state, track)
    expires_us = track.expires_us
    tracks.add_blink(state, track, flash, width_us, 0.0)
    if track.pattern == NONE:
        _identify(state, track, flash)
    else:
        track.expires_us = expires_us
