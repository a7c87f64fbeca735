"""Patterns that nobody registered: their period (3.6.3), their shape (3.6.4), and a class for each (3.7.2)."""

import math

import numpy as np

from midge.markers.patterns import CLOCK_ERROR
from midge.markers.state import HISTORY, MAX_LEARNED, NONE, Pattern, State, Track, compiled
from midge.markers.tracks import LEAST_LEARNED_PIXELS, LONGEST_LEARNED_US, overlap, past

MOST_PULSES, LEAST_CODE_PULSES = 12, 4
LEAST_SOLIDITY = 0.6
SHORTEST_PERIOD_US = 450
FIRST_SPAN_US = 10_000  # that a track must repeat for, if it has done so from its start; else the longest period
MAINS_PERIODS_US = (1e6 / 100, 1e6 / 120)
MAINS_ERROR, FAINT_PIXELS = 0.015, 6
OUTSHINES = 1.1  # the ratio of sizes from which the larger of two tracks in step is the LED
REFLECTION_COST_PX = 50.0  # a class that was last seen closer than this explains a track better than a reflection
SCRATCH = -1  # the last class holds the pattern that is being extracted


@compiled
def jitter_us(gap_us: float) -> float:
    """How far two measurements of one gap may differ."""
    return 70 + 0.025 * gap_us


@compiled
def _same_width(one_us: float, other_us: float) -> bool:
    return abs(one_us - other_us) <= 130 + 0.2 * max(one_us, other_us)


@compiled
def _repeats_for(state: State, track: Track, lag: int, limit: int) -> tuple[int, float]:
    """The gaps, and the time, over which the history matches itself `lag` blinks earlier (eq. 3.62)."""
    count, span_us = 0, 0.0
    while count < limit:
        blink = past(state, track, count)
        if count >= lag:
            later = past(state, track, count % lag)
            if abs(blink.gap_us - later.gap_us) > jitter_us(later.gap_us):
                break
            if not _same_width(blink.width_us, later.width_us):
                break
        count, span_us = count + 1, span_us + blink.gap_us
    return count, span_us


@compiled
def _find_period(state: State, track: Track) -> tuple[int, int]:
    """The fewest pulses that repeat for long enough (eq. 3.63), and for how many gaps they do. Else zeros."""
    limit = min(track.blinks, HISTORY)
    for lag in range(1, min(MOST_PULSES, limit // 2) + 1):
        count, span_us = _repeats_for(state, track, lag, limit)
        from_start = count >= track.blinks - 1 and not track.relearning
        long_enough = span_us >= (FIRST_SPAN_US if from_start else LONGEST_LEARNED_US) or count == HISTORY
        least = 2 * lag + (0 if from_start and span_us > 1.5 * LONGEST_LEARNED_US else 1 if from_start else 2)
        if long_enough and count >= least:
            return lag, count
    return 0, 0


@compiled
def _extract(state: State, track: Track, pattern: Pattern, pulses: int, count: int) -> None:
    """Average the transitions that lie whole periods apart. The last blink is pulse 0."""
    pattern.pulses, pattern.period_us, pattern.longest_gap_us = pulses, 0.0, 0.0
    for back in range(pulses):
        gap_us, width_us, samples = 0.0, 0.0, 0
        for earlier in range(back, count, pulses):
            blink = past(state, track, earlier)
            gap_us, width_us, samples = gap_us + blink.gap_us, width_us + blink.width_us, samples + 1
        pattern.gaps_us[pulses - 1 - back], pattern.widths_us[pulses - 1 - back] = gap_us / samples, width_us / samples
        pattern.period_us += gap_us / samples
        pattern.longest_gap_us = max(pattern.longest_gap_us, gap_us / samples)


@compiled
def is_mains(pattern: Pattern, doubt_us: float, faint: bool) -> bool:
    """Whether every gap is a cycle of a lamp, or some cycles that went unseen. Of a faint lamp, all may be so."""
    for mains_us in MAINS_PERIODS_US:
        fits, shortest = True, np.inf
        for pulse in range(pattern.pulses):
            cycles = max(round(pattern.gaps_us[pulse] / mains_us), 1)
            fits &= abs(pattern.gaps_us[pulse] - cycles * mains_us) <= MAINS_ERROR * cycles * mains_us + doubt_us
            shortest = min(shortest, cycles)
        if fits and (shortest == 1 or faint):
            return True
    return False


@compiled
def _offset(known: Pattern, seen: Pattern, count: int) -> int:
    """The pulse of `known` that pulse 0 of `seen` is, or NONE if they differ."""
    doubt_us = 2 * jitter_us(0.0) * seen.pulses / count
    if known.pulses != seen.pulses or abs(known.period_us - seen.period_us) > 0.01 * seen.period_us + doubt_us:
        return NONE
    for offset in range(seen.pulses):
        same = True
        for pulse in range(seen.pulses):
            other = (pulse + offset) % seen.pulses
            same &= abs(known.gaps_us[other] - seen.gaps_us[pulse]) <= jitter_us(seen.gaps_us[pulse])
            same &= _same_width(known.widths_us[other], seen.widths_us[pulse])
        if same:
            return offset
    return NONE


@compiled
def is_held(state: State, index: int, by_other_than: Track) -> bool:
    """Whether another track is following this pattern just now, rather than having lost it to this one."""
    pattern, track = state.patterns[index], by_other_than
    if pattern.owner == NONE or pattern.owner == track.slot:
        return False
    owner = state.tracks[pattern.owner]
    patience_us = (1.1 if overlap(owner, track) else 2.5) * pattern.longest_gap_us
    recent = track.blink_us - owner.blink_us < patience_us and owner.expires_us >= track.blink_us
    return bool(owner.pattern == index and recent)


@compiled
def in_step_us(state: State, one: Track, other: Track) -> float:
    """By how much one track's blinks lag those of another on the same pattern."""
    pattern = state.patterns[one.pattern]
    lag_us: float = one.due_us - other.due_us
    for pulse in range(pattern.pulses):
        lag_us += pattern.gaps_us[pulse] * (int(pulse < other.pulse) - int(pulse < one.pulse))
    return float(lag_us - pattern.period_us * round(lag_us / pattern.period_us))


@compiled
def _free_class(state: State, track: Track) -> int:
    """A class never used, or else the one longest unseen, if no track follows it."""
    if state.learned < MAX_LEARNED - 1:
        state.learned += 1
        return int(state.registered + state.learned - 1)
    oldest = state.registered
    for index in range(state.registered, state.registered + state.learned):
        if state.patterns[index].latest.t_us < state.patterns[oldest].latest.t_us:
            oldest = index
    owner = state.tracks[state.patterns[oldest].owner]
    return NONE if owner.pattern == oldest and owner.expires_us >= track.blink_us else int(oldest)


@compiled
def recall(state: State, track: Track, count: int) -> tuple[int, int]:
    """Of the classes like the pattern just extracted, the nearest that is free, or one that this track reflects."""
    seen, best, best_pulse, least = state.patterns[SCRATCH], NONE, 0, np.inf
    for index in range(state.registered, state.registered + state.learned):
        known = state.patterns[index]
        pulse = _offset(known, seen, count)
        if pulse == NONE:
            continue
        cost = math.hypot(known.latest.x - track.x, known.latest.y - track.y)
        if is_held(state, index, track):
            track.pattern, track.pulse, track.due_us = index, pulse, track.blink_us
            owner = state.tracks[known.owner]
            in_step = abs(in_step_us(state, track, owner)) < jitter_us(known.period_us) / 2
            unequal = max(track.size, owner.size) > OUTSHINES * min(track.size, owner.size)
            track.pattern = NONE
            if not overlap(owner, track):
                cost = REFLECTION_COST_PX if in_step and unequal else np.inf
        if cost >= REFLECTION_COST_PX and is_mains(known, 0.0, False):
            continue  # all lamps blink alike and in step, so only its place tells a lamp
        if cost < least:
            best, best_pulse, least = index, pulse, cost
    return best, best_pulse


@compiled
def _is_misread_code(state: State, seen: Pattern) -> bool:
    """Whether this is more likely a registered code whose faint blinks are lost or late than a pattern of its own."""
    if seen.pulses < LEAST_CODE_PULSES:
        return False
    for index in range(state.registered):
        code = state.patterns[index]
        periods = max(round(seen.period_us / code.period_us), 1)
        in_time = abs(seen.period_us / periods - code.period_us) < 2 * CLOCK_ERROR * code.period_us
        if in_time and code.pulses >= LEAST_CODE_PULSES and 0.55 < seen.pulses / (periods * code.pulses) < 1.2:
            return True
    return False


@compiled
def extract_pattern(state: State, track: Track) -> int:
    """If the track repeats as a marker would, put its pattern in the scratch class. Returns over how many gaps."""
    if track.size < LEAST_LEARNED_PIXELS or track.solidity < LEAST_SOLIDITY:
        return 0
    pulses, count = _find_period(state, track)
    if not pulses:
        return 0
    seen = state.patterns[SCRATCH]
    _extract(state, track, seen, pulses, count)
    doubt_us = 2 * jitter_us(seen.longest_gap_us) * pulses / count
    if state.reject_mains and is_mains(seen, doubt_us, track.size < FAINT_PIXELS):
        return 0
    in_range = SHORTEST_PERIOD_US <= seen.period_us <= LONGEST_LEARNED_US
    return count if in_range and not _is_misread_code(state, seen) else 0


@compiled
def new_class(state: State, track: Track, count: int) -> int:
    """Register the pattern just extracted. The track's last blink is its pulse 0."""
    index = _free_class(state, track)
    if index != NONE:
        pattern = state.patterns[index]
        _extract(state, track, pattern, state.patterns[SCRATCH].pulses, count)
        state.next_id -= 1
        pattern.id, pattern.owner, pattern.latest.period_us = state.next_id, NONE, 0
    return index
