"""Tracks whose pattern is known: their phase (3.8.5), the phase-locked loop (3.8.6), and who may speak for an id.

Such a track expects each blink at a time, `due_us`. Its `doubt` grows with blinks that do not come or should not have,
and shrinks with those that come on time. It gives rows only while the doubt is low.
"""

from midge.codes import CLOCK_ERROR
from midge.jit import step
from midge.markers import motion, tracks
from midge.markers.classification import LOOSE, tolerance_us
from midge.markers.learning import OUTSHINES, has_strayed, in_step_us, is_held, is_in_step, jitter_us
from midge.markers.state import NONE, Flash, State, Track

TRUSTED_DOUBT, UNSEEN_DOUBT, STRAY_DOUBT, FATAL_DOUBT = 1, 4, 2, 6
STRAY_DECAY, FATAL_STRAYS = 0.97, 3.0  # one stray blink in every 13 means another pattern
COAST_US = 25_000
MOST_GUESSES = 400
MOST_SILENCES = 6  # clean blinks in a row that leave the doubt high: the LED blinks only a part of this pattern
PHASE_GAIN, PATTERN_GAIN, RATE_SPAN_US = 0.5, 0.08, 20_000
MOST_RATE_ERROR = 3 * CLOCK_ERROR
IN_STEP_US, REFLECTION_BLINKS = 150, 5
SETTLED_BLINKS, SETTLED_OUTSHINES = 16, 1.4  # after so many blinks, it takes this ratio of sizes to move an id


@step
def _advance(state: State, track: Track) -> None:
    pattern = state.patterns[track.pattern]
    track.due_us += pattern.gaps_us[track.pulse] * track.rate
    track.pulse = track.pulse + 1 if track.pulse + 1 < pattern.pulses else 0


@step
def _await_next(state: State, track: Track) -> None:
    _advance(state, track)
    track.expires_us = track.t_us + max(COAST_US, 3.2 * state.patterns[track.pattern].longest_gap_us)
    tracks.expect_at(state, track, track.due_us)


@step
def lock(state: State, track: Track, pattern: int, pulse: int) -> None:
    track.pattern, track.pulse, track.due_us, track.rate = pattern, pulse, track.blink_us, 1.0
    track.doubt = track.guesses = track.misses = track.silences = track.was_odd = track.strays = 0
    _await_next(state, track)


@step
def unlock(state: State, track: Track) -> None:
    track.relearning = track.pattern >= state.registered
    track.pattern = NONE


@step
def slack_us(state: State, track: Track) -> float:
    """How far from its due time the next blink may come."""
    pattern = state.patterns[track.pattern]
    gap_us = pattern.gaps_us[track.pulse - 1 if track.pulse else pattern.pulses - 1]
    base_us = jitter_us(gap_us) if track.pattern >= state.registered else LOOSE * tolerance_us(state, gap_us)
    return float(base_us + 0.002 * (track.due_us - track.blink_us))


@step
def lateness_us(state: State, track: Track, flash: Flash) -> float:
    """The temporal distance of eq. 3.107. Blinks that were due before this flash and did not come add to the doubt."""
    while flash.first_us > track.due_us + slack_us(state, track):
        _advance(state, track)
        track.doubt += track.doubt < UNSEEN_DOUBT
        track.misses += 1
    return float(flash.onset_us - track.due_us)


@step
def _correct(state: State, track: Track, late_us: float) -> None:
    """Eq. 3.129 to 3.131. A registered pattern is exact but for its clock's rate; a learned one is improved."""
    pattern = state.patterns[track.pattern]
    track.due_us += PHASE_GAIN * late_us
    if track.pattern < state.registered:
        track.rate += late_us / max(RATE_SPAN_US, 16 * pattern.longest_gap_us)
    elif not track.doubt and pattern.owner == track.slot:
        pulse = track.pulse - 1 if track.pulse else pattern.pulses - 1
        step_us = max(PATTERN_GAIN * late_us / pattern.pulses, -0.01 * pattern.gaps_us[pulse])
        pattern.gaps_us[pulse] += step_us
        pattern.period_us += step_us


@step
def confirm(state: State, track: Track, flash: Flash, clean: bool) -> None:
    """The blink that was due has come. Unless it is `clean`, another LED's light may have set its time."""
    late_us = flash.onset_us - track.due_us
    if clean:
        _correct(state, track, late_us)
    elif abs(late_us) < slack_us(state, track):
        track.due_us += PHASE_GAIN / 4 * late_us
    track.strays *= STRAY_DECAY
    track.guesses = 0 if clean else track.guesses + 1
    track.doubt = max(min(track.doubt, UNSEEN_DOUBT) - 1, 0)
    track.silences = track.silences + clean if track.doubt > TRUSTED_DOUBT else 0
    _await_next(state, track)
    if abs(track.rate - 1) > MOST_RATE_ERROR or track.guesses > MOST_GUESSES or track.silences > MOST_SILENCES:
        unlock(state, track)


@step
def note_stray(state: State, track: Track) -> None:
    """The LED has blinked when its pattern says that it should not."""
    track.doubt += STRAY_DOUBT
    track.strays += 1
    if track.doubt >= FATAL_DOUBT or track.strays >= FATAL_STRAYS:
        unlock(state, track)


@step
def _may_speak(state: State, track: Track) -> bool:
    """One track speaks for an id. Another that blinks in step with it is its reflection, unless it outshines it.

    A track that has been a reflection stays silent while the LED is hidden.
    """
    pattern = state.patterns[track.pattern]
    if pattern.owner == track.slot:
        return True
    owner = state.tracks[max(pattern.owner, 0)]
    if is_held(state, track.pattern, track):
        if not is_in_step(state, track, owner, IN_STEP_US):
            if track.pattern >= state.registered and not tracks.overlap(track, owner):
                unlock(state, track)  # it has a clock of its own, so it is owed an id of its own
            return False
        seen_apart = not (tracks.overlap(track, owner) or owner.guesses or track.guesses or owner.doubt)
        settled = track.reflection == REFLECTION_BLINKS or owner.blinks > SETTLED_BLINKS
        ratio = SETTLED_OUTSHINES if settled else OUTSHINES
        lags = in_step_us(state, track, owner) > IN_STEP_US / 10  # dimmer light is also answered later
        if not track.guesses and has_strayed(owner, track):
            owner.expires_us = 0.0
        elif track.size < ratio * owner.size or lags:
            track.reflection += seen_apart and track.reflection < REFLECTION_BLINKS
            return False
        owner.reflection = REFLECTION_BLINKS * seen_apart
    elif pattern.owner != NONE and owner.pattern == track.pattern and tracks.overlap(track, owner):
        owner.expires_us = 0.0
    elif track.reflection == REFLECTION_BLINKS:
        return False
    pattern.owner, track.reflection = track.slot, 0
    return True


@step
def report(state: State, track: Track, flash: Flash) -> None:
    """A row at the flash's first event. Flashes close in that order, so rows come in order of time."""
    if track.pattern == NONE or track.doubt > TRUSTED_DOUBT or not _may_speak(state, track):
        return
    pattern, row = state.patterns[track.pattern], state.rows[state.row_count]
    row.t_us, row.id = int(flash.first_us) + state.origin_us, pattern.id
    row.x, row.y = motion.position(track, flash.first_us)
    row.vx, row.vy, row.radius = 1e3 * track.vx, 1e3 * track.vy, track.radius_px
    row.period_us = pattern.period_us * track.rate
    pattern.latest = row
    state.row_count += 1
