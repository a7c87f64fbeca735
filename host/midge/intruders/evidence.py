"""Which tracks are intruders: those that hold corner tracks, and whose edges move unlike the background."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from midge.intruders.background import MEASURE_EVERY_TICKS
from midge.intruders.features import CONSISTENT_LENGTH, Features
from midge.intruders.grid import (
    DEPTH_TICKS,
    ORIGIN,
    WINDOW_TICKS,
    Cells,
    Past,
    drift_at,
    gap,
    is_inside,
    larger,
    length,
    longest_lag,
    slot,
    smaller,
)
from midge.intruders.probes import REACH, SIDE, agreement, peak, vote
from midge.intruders.tracks import GATE, Tracks
from midge.jit import inline, kernel

AIMED_TRAVEL = 3.5  # cells, relative to the background, between the two ticks that are compared
MIN_MOVE = 1.4  # cells; a shorter move cannot be told from none
FIRST_LAG_TICKS, MAX_LAG_TICKS = 5, DEPTH_TICKS - MEASURE_EVERY_TICKS
MAX_VOTERS, MIN_ENERGY, STRONG_WEIGHT = 64, 24, 60.0
MAX_DEPTH_RATIO = 5.0
MIN_MATCH, GOOD_MATCH, RIGID_MATCH = 0.2, 0.35, 0.74  # as shares of a perfect match
MAX_SHOULDER, MAX_FAR_SHOULDER = 0.7, 0.5  # as shares of the peak
# What one tick adds to the evidence. A strong track that moves by itself adds up to FOR.
FOR, FAINT, UNCLEAR, AGAINST = 1.3, -0.15, -0.3, -1.0
TO_CONFIRM, MAX_EVIDENCE = 4.0, 20.0
MIN_CORNERS, MIN_TRAVEL, MIN_AGE_TICKS = 4, 2.5, 7
BEYOND_DOUBT = 12.0  # the evidence at which a compact thing needs no corners
MAX_COMPACT, MAX_ASPECT = 32.0, 2.0  # a thing is compact up to this many cells, or this many times its width
_TRAVEL_MEMORY = 0.985
_RECHECK_TICKS = 4  # a track whose evidence is full is checked only this often

Votes = NDArray[np.int32]


@inline
def _match(track: Any, place: int, cells: Cells, past: Past, lag: int, votes: Votes) -> tuple[int, int]:
    """Score the shifts around the track's own motion. Returns the score of a perfect match, and the background's."""
    for down in range(SIDE):
        for across in range(SIDE):
            votes[down, across] = 0
    stride, seen, perfect, still = track["cells"] // MAX_VOTERS + 1, 0, 0, 0
    for cell in cells:
        if cell["label"] == place:
            point, seen = complex(cell["x"], cell["y"]), seen + 1
            own, usual = point - track["velocity"] * lag, point - drift_at(past, lag, point)
            if seen % stride == 0 and is_inside(own, past.extent) and is_inside(usual, past.extent):
                vote(votes, past, lag, own, cell["sign"])
                perfect += cell["sign"] ** 2
                still += cell["sign"] * past.signs[slot(past, lag), int(usual.imag + 0.5), int(usual.real + 0.5)]
    return perfect, still


@inline
def _shoulder(votes: Votes, row: int, column: int, reach: int) -> float:
    across = votes[row, max(column - reach, 0)] + votes[row, min(column + reach, SIDE - 1)]
    down = votes[max(row - reach, 0), column] + votes[min(row + reach, SIDE - 1), column]
    return float(min(across, down) / 2)


@inline
def _is_sharp(votes: Votes, row: int, column: int, speed: float) -> bool:
    """Whether the score falls beside the peak. For a patch of light it stays nearly as high.

    An edge is smeared by its speed, so the faster it is, the further aside this looks. A strong edge is wider still,
    since it fills the cells that it touches, but its score then falls steeply.
    """
    near = _shoulder(votes, row, column, min(1 + int(speed), REACH))
    far = _shoulder(votes, row, column, min(2 + int(speed), REACH))
    return bool(near < MAX_SHOULDER * votes[row, column] or far < MAX_FAR_SHOULDER * votes[row, column])


@inline
def _is_background(track: Any, moved: complex, usual: complex, probes: Cells, past: Past, lag: int) -> bool:
    """Whether the rest of the image moved as the track did, whatever the estimate of its motion says."""
    scores, count = (0, 0, 0), 0
    for motion in (-moved, usual, moved):
        score, count = agreement(probes, past, lag, motion, track)
        scores = scores[1], scores[2], score
    chance, as_usual, as_track = max(scores[0], 0), scores[1], scores[2]
    if length(moved) < MIN_MOVE:
        return as_usual - as_track < 20  # it stands still in the image, so the background must surely move
    return as_track - chance > 14 and (as_track - chance) ** 2 > 5 * count and as_track > 0.8 * as_usual


@inline
def _parallax_score(votes: Votes, assumed: complex, usual: complex) -> int:
    """The best score of the motions that something nearer or further than the background could have."""
    best, span = 0, length(usual)
    if span < 0.5:
        return best
    for down in range(SIDE):
        for across in range(SIDE):
            moved = (assumed - complex(across - REACH, down - REACH)) * usual.conjugate() * (1 / span)
            if (
                span / MAX_DEPTH_RATIO < moved.real < span * MAX_DEPTH_RATIO
                and abs(moved.imag) < 0.3 + 0.25 * moved.real
            ):
                best = max(best, votes[down, across])
    return best


@inline
def _learn(track: Any, lag: int, shift: complex, match: float, moves: bool) -> None:
    """A match at a short lag gives the velocity that is needed to find one at a longer lag."""
    track["lag_ticks"] = lag + 2 if match > GOOD_MATCH else lag - 1 - lag // 4
    track["rigidity"] += (match - track["rigidity"]) / min(track["age_ticks"] + 1, 16)
    track["matched"] = match > GOOD_MATCH and moves and not track["crowded"]
    if track["matched"]:
        track["velocity"] -= shift * ((0.1 if track["confirmed"] else 0.5) / lag)


@inline
def _verdict(
    track: Any, place: int, cells: Cells, past: Past, probes: Cells, probe_age: int, votes: Votes, gamma: float
) -> float:
    """Were its edges where its own motion says, and not where the background's does?"""
    own = track["velocity"] - drift_at(past, 1, track["centre"])
    lag = int(AIMED_TRAVEL / (length(own) + 1e-3) + 0.5)
    lag = max(min(lag, MAX_LAG_TICKS, track["lag_ticks"] or FIRST_LAG_TICKS, longest_lag(past)), WINDOW_TICKS)
    perfect, still = _match(track, place, cells, past, lag, votes)
    if perfect < MIN_ENERGY:
        return FAINT
    shift, assumed = peak(votes), track["velocity"] * lag
    row, column = int(shift.imag) + REACH, int(shift.real) + REACH
    best, moved, found = votes[row, column], assumed - shift, own * lag - shift
    _learn(track, lag, shift, best / perfect, still < 0.7 * best)
    if still > 0.8 * best and length(own) * lag > MIN_MOVE:
        return AGAINST
    sharp = best > MIN_MATCH * perfect and _is_sharp(votes, row, column, length(moved) / lag)
    same_way = (found * own.conjugate()).real > 0.4 * length(found) * length(own)
    if not (sharp and same_way and still < 0.5 * best and length(found) > MIN_MOVE):
        return UNCLEAR
    usual = drift_at(past, lag, track["centre"])
    if _is_background(track, moved, usual, probes, past, lag + probe_age):
        return AGAINST
    gain = min(0.3 + track["weight"] / (STRONG_WEIGHT * gamma), FOR)
    if _parallax_score(votes, assumed, usual) > 0.85 * best:  # then only a change of shape tells it from scenery
        supple = min(max((RIGID_MATCH - track["rigidity"]) * 6, 0.0), 0.8)
        gain = supple * min(track["weight"] / (1.5 * STRONG_WEIGHT * gamma), FOR) + FAINT
    return float(gain)


@kernel
def weigh(tracks: Tracks, cells: Cells, past: Past, probes: Cells, probe_age_ticks: int, gamma: float) -> None:
    votes = np.empty((SIDE, SIDE), np.int32)
    for place in range(len(tracks)):
        track = tracks[place]
        if track["unseen_ticks"] or track["merged"]:
            continue
        track["travel"] = _TRAVEL_MEMORY * track["travel"] + track["velocity"] - drift_at(past, 1, track["centre"])
        if track["evidence"] < MAX_EVIDENCE - 2 or past.tick % _RECHECK_TICKS == 0:
            verdict = _verdict(track, place, cells, past, probes, probe_age_ticks, votes, gamma)
            if track["crowded"] and verdict < 0:  # the cells may be the other's
                verdict /= 4
            track["evidence"] = min(max(track["evidence"] + verdict, 0.0), MAX_EVIDENCE)
            track["confirmed"] &= track["evidence"] > 0


@inline
def _take_lost_id(tracks: Tracks, track: Any) -> int:
    """The id of the lost intruder that would be nearest by now, had it gone on or stopped; else 0."""
    best, least = -1, 1.0
    for place in range(len(tracks)):
        lost = tracks[place]
        fading = 4 * lost["weight"] < lost["usual_weight"] and not lost["crowded"]
        if lost["id"] and fading and not lost["merged"]:
            coasted = lost["velocity"] * lost["unseen_ticks"]
            miss = length(track["centre"] - lost["centre"] + coasted * (1 / 3))
            distance = miss / (GATE + larger(lost["size"]) + larger(track["size"]) / 2 + length(coasted))
            if distance < least:
                best, least = place, distance
    if best < 0:
        return 0
    tracks[best]["merged"] = True
    return int(tracks[best]["id"])


@inline
def _corners_needed(track: Any) -> float:
    """A faint thing has few, and a bright one crowds them out of the tracker, so evidence may stand in for them.

    A long, thin thing needs one for each further cell of its length: without them it is a line, such as a horizon.
    """
    doubt = (BEYOND_DOUBT - track["evidence"]) / (BEYOND_DOUBT - TO_CONFIRM)
    compact_length = max(MAX_COMPACT, MAX_ASPECT * smaller(track["size"]))
    return float(max(MIN_CORNERS * doubt, larger(track["size"]) - compact_length))


@kernel
def confirm(tracks: Tracks, features: Features, cell_px: int, gamma: float, last_id: int) -> int:
    """Count the candidates' corners, give ids to those that have shown enough, and return the highest id so far."""
    for track in tracks:
        if track["confirmed"] or track["unseen_ticks"] or track["merged"]:
            continue
        for feature in features:
            point = ORIGIN + complex(feature["x"] / cell_px, feature["y"] / cell_px)
            near = larger(gap(track["centre"], track["size"], point, 0j)) < GATE
            track["corners"] += near and feature["length"] >= CONSISTENT_LENGTH * gamma
        track["confirmed"] = (
            track["evidence"] >= TO_CONFIRM
            and track["corners"] >= _corners_needed(track) * gamma
            and length(track["travel"]) >= MIN_TRAVEL
            and track["age_ticks"] >= MIN_AGE_TICKS
        )
        if track["confirmed"] and not track["id"]:
            track["id"] = _take_lost_id(tracks, track) or last_id + 1
            last_id = max(last_id, track["id"])
    return last_id


@kernel
def erase_trails(tracks: Tracks, cells: Cells, past: Past) -> None:
    """An intruder is no part of the background, or its front would later explain its rear."""
    for cell in cells:
        if cell["label"] >= 0:
            track = tracks[cell["label"]]
            inside = larger(gap(track["centre"], track["size"], complex(cell["x"], cell["y"]), 0j)) < 1
            if inside and track["evidence"] >= 1 and cell["weight"] > 1:
                for polarity in range(2):
                    past.levels[slot(past, 0), polarity, cell["y"], cell["x"]] = 0
