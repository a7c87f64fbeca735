"""Patterns that nobody registered: their period (3.6.3), their shape (3.6.4), and a class for each (3.7.2)."""

import math

import numpy as np

from midge.codes import CLOCK_ERROR
from midge.jit import step
from midge.markers.classification import LEAST_CODE_PULSES
from midge.markers.state import HISTORY, MAX_LEARNED, NONE, Pattern, State, Track
from midge.markers.tracks import LEAST_LEARNED_PIXELS, LONGEST_LEARNED_US, overlap, past

MOST_PULSES = 12
GAPPY_PERIODS = 4  # for which a square wave must lose the same blinks, to be a pattern of its own
LEAST_SOLIDITY = 0.6
SHORTEST_PERIOD_US = 450
FIRST_SPAN_US = 10_000  # that a track must repeat for, if it has done so from its start; else the longest period
MAINS_PERIODS_US = (1e6 / 100, 1e6 / 120)
MAINS_ERROR, FAINT_PIXELS = 0.015, 6
DIM_RATIO, DIM_LAG_US = 1.4, 300  # pixels answer dim light later, so a track that is this much smaller may lag
OUTSHINES = 1.1  # the ratio of sizes from which the larger of two tracks in step is the LED
REFLECTION_COST_PX = 50.0  # a class that was last seen closer than this explains a track better than a reflection
REFLECTION_UNLIKENESS = 0.6  # beyond this, a track in step is another LED with another duty
STRAYED_GUESSES = 2  # blinks in a row that were mixed with other light
UNLIKE_COST_PX = 500.0  # a pattern that only just fits counts as this much further away
SCRATCH = -1  # the last class holds the pattern that is being extracted


@step
def jitter_us(gap_us: float) -> float:
    """How far two measurements of one gap may differ."""
    return 70 + 0.025 * gap_us


@step
def _width_unlikeness(one_us: float, other_us: float) -> float:
    return abs(one_us - other_us) / (130 + 0.2 * max(one_us, other_us))


@step
def _repeats_for(state: State, track: Track, lag: int, limit: int) -> tuple[int, float]:
    """The gaps, and the time, over which the history matches itself `lag` blinks earlier (eq. 3.62)."""
    count, span_us = 0, 0.0
    while count < limit:
        blink = past(state, track, count)
        if count >= lag:
            later = past(state, track, count % lag)
            if abs(blink.gap_us - later.gap_us) > jitter_us(later.gap_us):
                break
            if _width_unlikeness(blink.width_us, later.width_us) > 1:
                break
        count, span_us = count + 1, span_us + blink.gap_us
    return count, span_us


@step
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


@step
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


@step
def _unlikeness(one: Pattern, other: Pattern, offset: int) -> float:
    """The worst difference in a gap or a width, when the first starts `offset` pulses on. Up to 1 is the same."""
    worst = 0.0
    for pulse in range(max(one.pulses, other.pulses)):
        mine, theirs = (pulse + offset) % one.pulses, pulse % other.pulses
        gap = abs(one.gaps_us[mine] - other.gaps_us[theirs]) / jitter_us(other.gaps_us[theirs])
        worst = max(worst, gap, _width_unlikeness(one.widths_us[mine], other.widths_us[theirs]))
    return worst


@step
def _fewest_pulses(pattern: Pattern) -> int:
    """One late blink can rule out the true period and spare a multiple of it. The averaged pattern shows that."""
    for pulses in range(1, pattern.pulses // 2 + 1):
        if pattern.pulses % pulses == 0 and _unlikeness(pattern, pattern, pulses) <= 1:
            return pulses
    return int(pattern.pulses)


@step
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


@step
def _align(known: Pattern, seen: Pattern, count: int) -> tuple[int, float]:
    """The pulse of `known` that pulse 0 of `seen` is, and their unlikeness.

    Pulses that barely differ may have been told apart one time and not the other, so one period may be several.
    """
    doubt_us = 2 * jitter_us(0.0) * seen.pulses / count
    period = abs(known.period_us * seen.pulses / known.pulses - seen.period_us) / (0.01 * seen.period_us + doubt_us)
    best, least = 0, np.inf
    if period <= 1 and max(known.pulses, seen.pulses) % min(known.pulses, seen.pulses) == 0:
        for offset in range(known.pulses):
            unlikeness = _unlikeness(known, seen, offset)
            if unlikeness < least:
                best, least = offset, unlikeness
    return best, max(least, period)


@step
def is_held(state: State, index: int, by_other_than: Track) -> bool:
    """Whether another track is following this pattern just now, rather than having lost it to this one."""
    pattern, track = state.patterns[index], by_other_than
    if pattern.owner == NONE or pattern.owner == track.slot:
        return False
    owner = state.tracks[pattern.owner]
    patience_us = (1.1 if overlap(owner, track) else 2.5) * pattern.longest_gap_us
    recent = track.blink_us - owner.blink_us < patience_us and owner.expires_us >= track.blink_us
    return bool(owner.pattern == index and recent)


@step
def in_step_us(state: State, one: Track, other: Track) -> float:
    """By how much one track's blinks lag those of another on the same pattern."""
    pattern = state.patterns[one.pattern]
    lag_us: float = one.due_us - other.due_us
    for pulse in range(pattern.pulses):
        lag_us += pattern.gaps_us[pulse] * (int(pulse < other.pulse) - int(pulse < one.pulse))
    return float(lag_us - pattern.period_us * round(lag_us / pattern.period_us))


@step
def is_in_step(state: State, one: Track, other: Track, within_us: float) -> bool:
    small, large = (one, other) if one.size < other.size else (other, one)
    most_us = min(DIM_LAG_US, state.patterns[one.pattern].period_us / 4) * (large.size > DIM_RATIO * small.size)
    return bool(-within_us <= in_step_us(state, small, large) <= max(within_us, most_us))


@step
def has_strayed(owner: Track, track: Track) -> bool:
    """Whether the owner has gone off on another LED's light, since its own LED is to be seen clearly over here."""
    is_clear = not track.reflection and DIM_RATIO * track.size > owner.size
    return bool(is_clear and owner.guesses >= STRAYED_GUESSES and not overlap(owner, track))


@step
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


@step
def recall(state: State, track: Track, count: int) -> tuple[int, int]:
    """Of the classes like the pattern just extracted, the best that is free, or one that this track reflects."""
    seen, best, best_pulse, least = state.patterns[SCRATCH], NONE, 0, np.inf
    for index in range(state.registered, state.registered + state.learned):
        known = state.patterns[index]
        pulse, unlikeness = _align(known, seen, count)
        if unlikeness > 1:
            continue
        cost = math.hypot(known.latest.x - track.x, known.latest.y - track.y)
        if is_held(state, index, track):
            track.pattern, track.pulse, track.due_us = index, pulse, track.blink_us
            owner = state.tracks[known.owner]
            in_step = is_in_step(state, track, owner, jitter_us(known.period_us) / 2)
            unequal = max(track.size, owner.size) > OUTSHINES * min(track.size, owner.size)
            track.pattern = NONE
            if not (overlap(owner, track) or (in_step and has_strayed(owner, track))):
                cost = REFLECTION_COST_PX if in_step and unequal and unlikeness < REFLECTION_UNLIKENESS else np.inf
        if cost >= REFLECTION_COST_PX and is_mains(known, 0.0, False):
            continue  # all lamps blink alike and in step, so only its place tells a lamp
        cost += UNLIKE_COST_PX * unlikeness**2
        if cost < least:
            best, best_pulse, least = index, pulse, cost
    return best, best_pulse


@step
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


@step
def _is_gappy_square_wave(seen: Pattern) -> bool:
    """As when a passing LED hides every so many blinks."""
    shortest_us = seen.longest_gap_us
    for pulse in range(seen.pulses):
        shortest_us = min(shortest_us, seen.gaps_us[pulse])
    for pulse in range(seen.pulses):
        gap_us = seen.gaps_us[pulse]
        off_beat = abs(gap_us - shortest_us * round(gap_us / shortest_us)) > jitter_us(gap_us)
        if off_beat or _width_unlikeness(seen.widths_us[pulse], seen.widths_us[0]) > 1:
            return False
    return bool(seen.pulses > 1)


@step
def extract_pattern(state: State, track: Track) -> int:
    """If the track repeats as a marker would, put its pattern in the scratch class. Returns over how many gaps."""
    if track.size < LEAST_LEARNED_PIXELS or track.solidity < LEAST_SOLIDITY:
        return 0
    pulses, count = _find_period(state, track)
    if not pulses:
        return 0
    seen = state.patterns[SCRATCH]
    _extract(state, track, seen, pulses, count)
    if _fewest_pulses(seen) < pulses:
        _extract(state, track, seen, _fewest_pulses(seen), count)
    doubt_us = 2 * jitter_us(seen.longest_gap_us) * seen.pulses / count
    if state.reject_mains and is_mains(seen, doubt_us, track.size < FAINT_PIXELS):
        return 0
    if count < GAPPY_PERIODS * seen.pulses and _is_gappy_square_wave(seen):
        return 0
    in_range = SHORTEST_PERIOD_US <= seen.period_us <= LONGEST_LEARNED_US
    return count if in_range and not _is_misread_code(state, seen) else 0


@step
def new_class(state: State, track: Track, count: int) -> int:
    """Register the pattern just extracted. The track's last blink is its pulse 0."""
    index = _free_class(state, track)
    if index != NONE:
        pattern = state.patterns[index]
        _extract(state, track, pattern, state.patterns[SCRATCH].pulses, count)
        state.next_id -= 1
        pattern.id, pattern.owner, pattern.latest.period_us = state.next_id, NONE, 0
    return index
