"""Which track a flash belongs to, by the spatio-temporal cost of 3.8.1."""

import math

import numpy as np

from midge.jit import step
from midge.markers import learning, motion, phase, tracks
from midge.markers.classification import classify, classify_patchy
from midge.markers.flashes import DISC_PIXELS
from midge.markers.state import NONE, Flash, State, Track

LEAST_FIRST_PIXELS, MOST_RADIUS_PX = 3, 100.0
MOST_STEP_PX = 24.0  # between the first two blinks of a track
GATE = 3.5  # standard deviations
SIZE_RATIO = 3.0  # by which an LED's flashes may differ
SMALL_REACH_PX, LARGE_PIXELS, LATELY_US = 14.0, 100.0, 5000
MIXED_GAIN = 0.1  # how much a flash with other light in it counts toward the size
MOST_MISSES = 3  # since a track last had a flash to itself; after more, it may not share one
ODD_PX2 = 0.5  # no smaller residual is an outlier


@step
def _distance_px(track: Track, flash: Flash) -> float:
    x, y = motion.position(track, flash.onset_us)
    return math.sqrt((flash.x - x) ** 2 + (flash.y - y) ** 2)


@step
def _reach_px(radius_px: float) -> float:
    """How far an LED may move between blinks. Noise makes small flashes, so they get a short reach."""
    return min(5 * radius_px - 1, MOST_STEP_PX + radius_px)


@step
def _own_px(track: Track) -> float:
    """How far off centre a flash can be and still be this LED, half hidden."""
    return float(1 + 0.6 * track.radius_px)


@step
def _gate_px(track: Track, flash: Flash) -> float:
    doubt_px = GATE * math.sqrt(motion.variance_px2(track, flash.onset_us))
    return float(min(_own_px(track) + doubt_px, 1 + _reach_px(track.radius_px)))


@step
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


@step
def _take_mixed(state: State, track: Track, flash: Flash, width_us: float, bias_px: float, crowded: bool) -> None:
    """Other light is in this flash, so it says little about the LED's place and less about its size."""
    size, radius_px, gain = track.size, track.radius_px, 0.0 if crowded else MIXED_GAIN
    tracks.add_blink(state, track, flash, width_us, bias_px + radius_px * (0.25 + abs(1 - flash.m00 / size)))
    track.size, track.radius_px = size + gain * (track.size - size), radius_px + gain * (track.radius_px - radius_px)
    track.blink_x, track.blink_y = track.x, track.y


@step
def _offer_to_locked(state: State, track: Track, flash: Flash, near: int) -> bool:
    """Give the flash to a track that expects it, and say whether it did. LEDs that cross may share one."""
    distance_px, swelling_px = _distance_px(track, flash), max(flash.radius_px - track.radius_px, 0.0)
    if distance_px > _gate_px(track, flash) + 2 * swelling_px:
        return False
    late_us, crowded = phase.lateness_us(state, track, flash), _is_crowded(state, track, flash, near)
    mixed, swollen = crowded or swelling_px > 0.5 + 0.3 * track.radius_px, swelling_px > 0.15 * track.radius_px
    if abs(late_us) > phase.slack_us(state, track) + (mixed and swollen) * state.window_us / 2:
        return False
    if crowded and distance_px > _own_px(track) + 2 * swelling_px:
        return False
    if flash.m00 * SIZE_RATIO * (1 + crowded) < track.size or (not crowded and flash.m00 > 4 * SIZE_RATIO * track.size):
        return False
    width_us = tracks.lit_for_us(state, track, flash)
    if mixed:
        _take_mixed(state, track, flash, width_us, 2 * swelling_px + distance_px / 2, crowded)
    else:
        variance = motion.variance_px2(track, flash.onset_us) + motion.noise_px2(flash)
        odd = distance_px**2 > ODD_PX2 + GATE**2 * variance
        bias_px = swelling_px * swollen + distance_px * (odd and not track.was_odd)  # twice in a row is a swerve
        tracks.add_blink(state, track, flash, width_us, bias_px)
        track.was_odd = odd
    phase.confirm(state, track, flash, not mixed and width_us > 0)
    phase.report(state, track, flash)
    return True


@step
def _offer_to_all_locked(state: State, flash: Flash, near: int) -> bool:
    """Some blinks of another LED always fit. A track that lives on those alone would follow that LED away."""
    takers, taker = 0, NONE
    for suspects in (False, True):
        for index in range(near):
            track = state.tracks[state.near[index]]
            in_turn = track.pattern != NONE and (track.misses > MOST_MISSES) == suspects
            if in_turn and _offer_to_locked(state, track, flash, near):
                takers, taker = takers + 1, track.slot
        if takers:
            break
    if takers == 1:
        state.tracks[taker].misses = 0
    return takers > 0


@step
def _is_fragment(state: State, track: Track, flash: Flash, known: bool) -> bool:
    """Whether a track may be only the late or loose pixels of another LED: one nearby, or a large one further off."""
    if _is_outranked(state, track, flash, known, tracks.find_near(state, flash, SMALL_REACH_PX, track.size / 2)):
        return True
    return _is_outranked(state, track, flash, known, tracks.find_near(state, flash, MOST_RADIUS_PX, LARGE_PIXELS))


@step
def _has_gone(state: State, locked: Track, since: Track) -> bool:
    return bool(since.blink_us - locked.blink_us > 2 * state.patterns[locked.pattern].period_us)


@step
def _is_outranked(state: State, track: Track, flash: Flash, known: bool, near: int) -> bool:
    for index in range(near):
        other = state.tracks[state.near[index]]
        if other.slot == track.slot or other.blinks < 2 or (other.pattern != NONE and _has_gone(state, other, track)):
            continue
        if other.size > SIZE_RATIO * track.size and _distance_px(other, flash) < 2 * other.radius_px + 2:
            return True
        if other.pattern == NONE:
            outranks = not known and other.size > 1.5 * track.size and other.blink_us > track.blink_us - LATELY_US
        else:
            outranks = not known or other.size > 1.5 * track.size
        if outranks and _distance_px(other, flash) < other.radius_px + track.radius_px + 1:
            return True
    return False


@step
def _identify(state: State, track: Track, flash: Flash) -> None:
    repeats = learning.extract_pattern(state, track) if state.learn else 0
    if repeats or track.blinks >= state.least_needed:
        pattern, pulse, depth = classify(state, track)
        if pattern == NONE and not repeats and track.size < DISC_PIXELS and track.blinks >= 2 * state.least_needed:
            pattern, pulse = classify_patchy(state, track)
        unknown = repeats > depth and depth < state.deepest  # else it may yet prove to be a registered pattern
        if pattern == NONE and unknown:
            pattern, pulse = learning.recall(state, track, repeats)
        if (pattern != NONE or unknown) and not _is_fragment(state, track, flash, pattern != NONE):
            if pattern == NONE:
                pattern, pulse = learning.new_class(state, track, repeats), 0
            if pattern != NONE:
                phase.lock(state, track, pattern, pulse)
                phase.report(state, track, flash)
                return
    tracks.expect_at(state, track, flash.onset_us + min(tracks.past(state, track, 0).gap_us, state.longest_gap_us))


@step
def _cheapest(state: State, flash: Flash, near: int) -> tuple[int, bool]:
    """The track that an unexpected flash is most likely a blink of (eq. 3.29), and whether it may be an afterglow."""
    best, least, afterglow = NONE, np.inf, False
    for index in range(near):
        track = state.tracks[state.near[index]]
        distance_px = _distance_px(track, flash)
        if distance_px > 2 + _reach_px(track.radius_px):
            continue
        if flash.m00 * SIZE_RATIO < track.size:
            shining = track.pattern == NONE or track.doubt < phase.UNSEEN_DOUBT  # or it has dimmed, and this is it
            afterglow |= shining and distance_px < 1.5 * track.radius_px + 2 and (track.blinks > 0 or track.size > 20)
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


@step
def assign(state: State, flash: Flash) -> None:
    """To every track that expects it; else to the cheapest, as a blink out of turn; else to a new track."""
    near = tracks.find_near(state, flash, 1 + _reach_px(flash.radius_px), 0.0)
    if _offer_to_all_locked(state, flash, near):
        return
    slot, afterglow = _cheapest(state, flash, near)
    if slot == NONE:
        if not afterglow and flash.m00 >= LEAST_FIRST_PIXELS:
            tracks.begin(state, flash)
        return
    track = state.tracks[slot]
    width_us = tracks.lit_for_us(state, track, flash)
    if not width_us:  # it has not been dark since its last blink
        track.glow_us = flash.onset_us
        if track.pattern == NONE and not track.blinks and flash.onset_us - track.blink_us > 3 * state.window_us:
            tracks.begin(state, flash)
        return
    if track.pattern != NONE:
        if _is_crowded(state, track, flash, near):
            return
        phase.note_stray(state, track)
    expires_us = track.expires_us
    tracks.add_blink(state, track, flash, width_us, 0.0)
    if track.pattern == NONE:
        _identify(state, track, flash)
    else:
        track.expires_us = expires_us
