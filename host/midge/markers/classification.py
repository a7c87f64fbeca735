"""Which registered pattern a transition history shows (3.7).

As in eq. 3.103 and 3.104, a pattern is laid over the history at each of its rising edges. Each such reading is followed
back in time for as long as the gaps agree. Readings are sorted by their gaps, so one that fails early takes all that
begin like it along, and a book of a thousand patterns costs about a hundred comparisons.
"""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from midge.codes import CLOCK_ERROR, GAP_RESOLUTION_US, Marker, pulses_of, shortest_cycle
from midge.jit import step
from midge.markers.flashes import DISC_PIXELS
from midge.markers.state import HISTORY, NONE, SKIP_DEPTH, Pattern, State, Track
from midge.markers.tracks import past

LEAST_GAPS, LEAST_DEPTH = 3, 16
TRUSTED_GAPS = 7  # so many gaps do not fit by chance, whatever the flashes look like
LEAST_TOLERANCE_US = 35.0
LOOSE = 1.7  # times the tolerance, for a reading that holds twice as long as it needs to
WIDTH_TOLERANCE_US = 450.0  # a DVS128's OFF events come 350 µs later than its ON events
WIDTH_WEIGHT = 0.05
MARGIN = 12.0  # by which the best reading beats the next, in variances of one gap
LEAST_VARIANCE_US2 = 50.0
LEAST_CODE_PULSES, WHOLE_GAPS = 4, 2  # a patchy history is read when it ends in so many whole gaps


def register(state: State, markers: Sequence[Marker], periods: int) -> None:
    """Fill in the patterns and readings. An id is given once `periods` whole periods have been seen."""
    cycles_us = [shortest_cycle(marker.pattern_us) for marker in markers]
    counts, (gaps_us, widths_us) = np.array([*map(len, cycles_us)]) // 2, pulses_of(chain(*cycles_us)).T
    starts = np.cumsum(counts) - counts
    pattern = np.repeat(np.arange(len(markers)), counts)
    pulse = np.arange(len(pattern)) - starts[pattern]
    table = state["patterns"][: len(markers)]
    table["id"], table["pulses"], table["owner"] = [marker.id for marker in markers], counts, NONE
    table["needed"] = np.maximum(counts * periods, LEAST_GAPS)
    table["period_us"], table["longest_gap_us"] = np.add.reduceat(gaps_us, starts), np.maximum.reduceat(gaps_us, starts)
    table["gaps_us"][pattern, pulse], table["widths_us"][pattern, pulse] = gaps_us, widths_us

    backwards_us = gaps_us[starts[pattern] + (pulse - 1 - np.arange(SKIP_DEPTH)[:, None]) % counts[pattern]]
    order = np.lexsort(backwards_us[::-1])
    readings = state["readings"][: len(order)]
    readings["pattern"], readings["pulse"] = pattern[order], pulse[order]
    for depth, differs in enumerate(np.logical_or.accumulate(np.diff(backwards_us[:, order]) != 0)):
        kind = np.r_[0, np.cumsum(differs)]
        readings["skips"][:, depth] = np.searchsorted(kind, kind, side="right")

    steps_us = np.diff(np.unique(gaps_us))
    state["tolerance_us"] = max(0.45 * steps_us[steps_us > GAP_RESOLUTION_US].min(initial=10**9), LEAST_TOLERANCE_US)
    state["registered"], state["reading_count"], state["longest_gap_us"] = len(markers), len(order), gaps_us.max()
    merged_us = np.sort(gaps_us + backwards_us[0])  # what a missed blink leaves
    slack_us = LOOSE * np.minimum(state["tolerance_us"], 0.05 * gaps_us + 50) + 2 * CLOCK_ERROR * gaps_us
    fakes = np.searchsorted(merged_us, gaps_us + slack_us) - np.searchsorted(merged_us, gaps_us - slack_us)
    table["plain_pair"] = (counts == 2) & (np.add.reduceat(fakes, starts) == 0)
    state["least_needed"] = (table["needed"] - table["plain_pair"]).min()
    state["deepest"] = min(max(2 * table["needed"].max(), LEAST_DEPTH), HISTORY)


@step
def tolerance_us(state: State, gap_us: float) -> float:
    """Under half the step between the book's gaps, so that a displaced blink cannot pass for noise."""
    return float(min(state.tolerance_us, 50 + 0.05 * gap_us) + CLOCK_ERROR * gap_us)


@step
def _follow(state: State, track: Track, pattern: Pattern, pulse: int, limit: int) -> tuple[int, float, bool]:
    """For how many gaps a reading holds, its cost, and whether that is enough for an id."""
    depth, cost, tight, error_sum_us, span_us = 0, 0.0, True, 0.0, 0.0
    while depth < limit:
        pulse = pulse - 1 if pulse else pattern.pulses - 1
        blink, gap_us, width_us = past(state, track, depth), pattern.gaps_us[pulse], pattern.widths_us[pulse]
        error_us, allowed_us = blink.gap_us - gap_us, tolerance_us(state, gap_us)
        drift_us = abs(error_sum_us + error_us) - 2 * CLOCK_ERROR * span_us
        if abs(error_us) > LOOSE * allowed_us or drift_us > LOOSE * allowed_us:
            break
        width_error_us = abs(blink.width_us - width_us)
        cost += error_us**2 + WIDTH_WEIGHT * width_error_us**2
        depth += 1
        if depth <= pattern.needed:
            tight &= abs(error_us) <= allowed_us
            if width_error_us > WIDTH_TOLERANCE_US + 0.3 * width_us:
                return depth - 1, cost, False
        error_sum_us, span_us = error_sum_us + error_us, span_us + gap_us
    on_time = abs(error_sum_us) <= LOOSE * tolerance_us(state, 0.0) + 2 * CLOCK_ERROR * span_us
    return depth, cost, on_time and depth >= pattern.needed * (1 if tight else 2)


@step
def _is_plain_to_see(state: State, track: Track, pattern: Pattern, pulse: int) -> bool:
    """Whether a pattern of two pulses may be named after one period, without a third gap to check it.

    That takes a new, bright track, and gaps that no missed blink could fake. The widths must be equally far off: an LED
    that came into view in the middle of a pulse has a short first gap, but also a short first pulse.
    """
    if not pattern.plain_pair or track.blinks != 2 or track.size < DISC_PIXELS or track.solidity < 0.8:
        return False
    last, first = past(state, track, 0), past(state, track, 1)
    gap_error_us = max(abs(last.gap_us - pattern.gaps_us[1 - pulse]), abs(first.gap_us - pattern.gaps_us[pulse]))
    width_error_us = (last.width_us - pattern.widths_us[1 - pulse]) - (first.width_us - pattern.widths_us[pulse])
    allowed_us = tolerance_us(state, pattern.period_us / 2)
    return bool(gap_error_us < allowed_us / 2 and abs(width_error_us) < allowed_us)


@step
def _gap_variance_us2(state: State, track: Track, pattern: Pattern, pulse: int, depth: int) -> float:
    total = 0.0
    for back in range(depth):
        total += (past(state, track, back).gap_us - pattern.gaps_us[(pulse - 1 - back) % pattern.pulses]) ** 2
    return max(total / depth, LEAST_VARIANCE_US2)


@step
def classify(state: State, track: Track) -> tuple[int, int, int]:
    """The pattern, or NONE; the pulse that the last blink was; and how far back any registered pattern holds."""
    limit, index = min(track.blinks, state.deepest), 0
    best, best_depth, best_cost, best_enough, rival_cost = NONE, 0, np.inf, False, np.inf
    while index < state.reading_count:
        reading = state.readings[index]
        depth, cost, enough = _follow(state, track, state.patterns[reading.pattern], reading.pulse, limit)
        if depth < min(state.least_needed, SKIP_DEPTH, limit) and _gap_fails(state, track, reading, depth):
            index = reading.skips[depth]
            continue
        if depth > best_depth:
            best, best_depth, best_cost, best_enough, rival_cost = index, depth, cost, enough, np.inf
        elif depth == best_depth and depth:
            if reading.pattern != state.readings[best].pattern:
                rival_cost = min(rival_cost, max(cost, best_cost))
            if cost < best_cost:
                best, best_cost, best_enough = index, cost, enough
        index += 1
    if best_depth < 2 or (best_depth < TRUSTED_GAPS and track.solidity < 0.5):
        return NONE, 0, best_depth
    reading = state.readings[best]
    pattern = state.patterns[reading.pattern]
    if not (best_enough or _is_plain_to_see(state, track, pattern, reading.pulse)):
        return NONE, 0, best_depth
    variance_us2 = _gap_variance_us2(state, track, pattern, reading.pulse, best_depth)
    return (reading.pattern if rival_cost - best_cost > MARGIN * variance_us2 else NONE), reading.pulse, best_depth


@step
def _gap_fails(state: State, track: Track, reading: Pattern, depth: int) -> bool:
    """Whether it was a gap that ended a reading there. Readings that share their gaps need not share their widths."""
    pattern = state.patterns[reading.pattern]
    gap_us = pattern.gaps_us[(reading.pulse - 1 - depth) % pattern.pulses]
    return bool(abs(past(state, track, depth).gap_us - gap_us) > LOOSE * tolerance_us(state, gap_us))


@step
def _holds_but_for_misses(state: State, track: Track, pattern: Pattern, pulse: int) -> bool:
    """Whether every blink of twice the usual number is the pattern's, and each of the pattern's is among them."""
    unseen, misses, error_us = (1 << pattern.pulses) - 1, 0, 0.0
    for back in range(2 * pattern.needed):
        gap_us = past(state, track, back).gap_us
        allowed_us = LOOSE * tolerance_us(state, gap_us)
        error_us, misses = error_us + gap_us, misses - 1
        while error_us > allowed_us and misses < pattern.needed:
            pulse = pulse - 1 if pulse else pattern.pulses - 1
            error_us, misses = error_us - pattern.gaps_us[pulse], misses + 1
        if abs(error_us) > allowed_us:
            return False
        unseen &= ~(1 << pulse)
        error_us /= 2  # half is this blink's own jitter, which the next gap gives back
    return not unseen


@step
def classify_patchy(state: State, track: Track) -> tuple[int, int]:
    """As `classify`, for a code so faint that no period is seen whole. Only one pattern may fit."""
    found, pulse, index = NONE, 0, 0
    while index < state.reading_count:
        reading, depth = state.readings[index], 0
        while depth < WHOLE_GAPS and not _gap_fails(state, track, reading, depth):
            depth += 1
        index = reading.skips[depth] if depth < WHOLE_GAPS else index + 1
        pattern = state.patterns[reading.pattern]
        readable = depth == WHOLE_GAPS and pattern.pulses >= LEAST_CODE_PULSES and track.blinks >= 2 * pattern.needed
        if readable and _holds_but_for_misses(state, track, pattern, reading.pulse):
            if found != NONE:
                return NONE, 0
            found, pulse = reading.pattern, reading.pulse
    return found, pulse
