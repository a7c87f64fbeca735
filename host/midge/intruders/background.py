"""How the background moves in the image: measured from the events, and carried between measurements by the gyro."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from midge.imu import Imu
from midge.intruders import probes
from midge.intruders.grid import (
    DEPTH_TICKS,
    SHIFT,
    TILE_COUNT,
    TWIST,
    WINDOW_TICKS,
    Cells,
    Motion,
    Past,
    drift_at,
    length,
    longest_lag,
    middle,
    squared,
)
from midge.intruders.packets import TICK_US
from midge.intruders.probes import REACH, SIDE, Surface, peak, smooth_at
from midge.intruders.tracks import Tracks
from midge.jit import inline, kernel

MEASURE_EVERY_TICKS = 3
MAX_LAG_TICKS, AIMED_TRAVEL = 10, 4.0  # the two ticks that are compared lie about this many cells apart
# A motion is the background's if a few tiles all over the image are sure of it, or if many lean towards it.
SURE_SCORE, SURE_TO_LOCK, SURE_TO_HOLD, MIN_SPREAD = 1.5, 7, 4, 0.033
LEANING_SCORE, LEANING_TO_LOCK, LEANING_TO_HOLD = 0.75, 21, 15
FADE, FADE_WITH_GYRO = 0.7, 0.95  # of the velocity, for each measurement that finds none
# Where all edges run one way, the motion along them is open. These shares of the score, per cell, prefer a small one.
_SHIFT_COST, _SPEED_COST = 0.08, 0.015
_FOCAL_PRIOR_RAD2 = 1e-6  # how much turning it takes to outweigh the guess that the focal length is one image width
_STATE = np.dtype(
    [
        ("usual_flow", "c16"),
        ("usual_turn", "c16"),
        ("flow_by_turn", "f8"),  # the sums of a regression, whose ratio is the focal length in cells
        ("turn_by_turn", "f8"),
        ("has_gyro", "?"),
    ],
    align=True,
)

Places = NDArray[np.complex128]


class Background:
    """Keeps `past.drift` up to date."""

    def __init__(self, extent: complex) -> None:
        self.velocity = 0j
        self.probes, self.probe_age_ticks = probes.no_probes(), 0
        self._flow = np.zeros((DEPTH_TICKS, 2), np.complex128)  # the motion during each tick
        self._turn = np.zeros_like(self._flow)  # what the gyro saw of it, at a focal length of 1
        self._scores, self._places = np.zeros((TILE_COUNT, SIDE, SIDE)), np.zeros(TILE_COUNT, np.complex128)
        self._state = np.zeros(1, _STATE)
        self._state["flow_by_turn"], self._state["turn_by_turn"] = extent.real * _FOCAL_PRIOR_RAD2, _FOCAL_PRIOR_RAD2
        self._locked = False

    def update(self, past: Past, active: Cells, imu: Imu, tracks: Tracks) -> None:
        self.velocity = _predict(past, imu, self._turn, self._flow, self._state)
        self.probe_age_ticks = (past.tick + 1) % MEASURE_EVERY_TICKS
        if self.probe_age_ticks or longest_lag(past) < WINDOW_TICKS:
            return
        lag = min(max(int(AIMED_TRAVEL / (abs(self.velocity) + 1e-3)), WINDOW_TICKS), MAX_LAG_TICKS, longest_lag(past))
        # Until it is found, every other search is over a short time, which reaches faster motions.
        hasty = not self._locked and past.tick % 2 == 1 and lag > WINDOW_TICKS
        lag = WINDOW_TICKS if hasty else lag
        probes.choose(self.probes, active, past, tracks)
        count = probes.score_tiles(self.probes, past, lag, self._scores, self._places)
        shift, twist, found = _fit(self._scores, self._places[:count], past, lag, self._locked)
        if hasty and abs(shift) < 1.5:
            return  # too coarse for a slow one
        self.velocity = _correct(past, lag, shift, twist, found, self._locked, self._turn, self._flow, self._state)
        self._locked = found


@inline
def _accumulate(flow: Motion, past: Past) -> complex:
    """Returns the velocity in the middle of the image."""
    for lag in range(1, DEPTH_TICKS):
        for part in range(2):
            past.drift[lag, part] = past.drift[lag - 1, part] + flow[lag - 1, part]
    return drift_at(past, 1, middle(past.extent))


@inline
def _add_turn(flow: Motion, pan: complex, roll: complex, state: Any, extent: complex) -> None:
    focal = min(max(state["flow_by_turn"] / state["turn_by_turn"], 0.0), 10 * extent.real)
    flow[SHIFT] += focal * pan - roll * middle(extent)
    flow[TWIST] += roll


@kernel
def _predict(past: Past, imu: Imu, turn: Motion, flow: Motion, states: Any) -> complex:
    """Carry the velocity on to this tick. Only changes in the gyro's reading count, so its bias does not."""
    for ago in range(DEPTH_TICKS - 1, 0, -1):
        for part in range(2):
            turn[ago, part], flow[ago, part] = turn[ago - 1, part], flow[ago - 1, part]
    state, pan, roll = states[0], 0j, 0j
    for sample in imu:
        pan += complex(-sample["gyro_y"], sample["gyro_x"]) * (TICK_US / 1e6 / len(imu))
        roll += complex(0, -sample["gyro_z"]) * (TICK_US / 1e6 / len(imu))
    if len(imu) and length(pan) + length(roll) < 1:  # false for NaN too
        if not state["has_gyro"]:  # the first reading is no change
            state["has_gyro"], state["usual_turn"] = True, pan
            for ago in range(DEPTH_TICKS):
                turn[ago, SHIFT], turn[ago, TWIST] = pan, roll
        _add_turn(flow[0], pan - turn[0, SHIFT], roll - turn[0, TWIST], state, past.extent)
        turn[0, SHIFT], turn[0, TWIST] = pan, roll
    return _accumulate(flow, past)


@inline
def _total(scores: Surface, places: Places, shift: complex, twist: complex) -> float:
    total = 0.0
    for tile in range(len(places)):
        total += smooth_at(scores[tile], shift + twist * places[tile])
    return total


@inline
def _refine(scores: Surface, places: Places, shift: complex, rest: complex, extent: complex) -> tuple[complex, complex]:
    """Climb by parabolas along the shift, the twist, and the shift again. `rest` is the shift of no motion."""
    twist, around = 0j, (0.0, 0.0, 0.0)
    for turn in range(6):
        half = 0.5j if turn % 2 else 0.5 + 0j
        shift_step, twist_step = (0j, half * (3 / length(extent))) if turn // 2 == 1 else (half, 0j)
        for side in range(-1, 2):
            around = around[1], around[2], _total(scores, places, shift + side * shift_step, twist + side * twist_step)
        less, here, more = around
        pull = _SPEED_COST * here * (length(shift - shift_step - rest) - length(shift + shift_step - rest))
        curvature = max(2 * here - more - less, 1 + 0.04 * abs(here))
        move = min(max((more - less + pull) / (2 * curvature), -1.0), 1.0)
        shift, twist = shift + move * shift_step, twist + move * twist_step
    return shift, twist


@inline
def _is_supported(scores: Surface, places: Places, shift: complex, twist: complex, extent: complex, held: bool) -> bool:
    sure, leaning, total, squares = 0, 0.0, 0j, 0j
    for tile in range(len(places)):
        score = smooth_at(scores[tile], shift + twist * places[tile])
        leaning += min(score / LEANING_SCORE, 1.0)
        if score > SURE_SCORE:
            sure, total, squares = sure + 1, total + places[tile], squares + squared(places[tile])
    if held:
        return sure >= SURE_TO_HOLD or leaning >= LEANING_TO_HOLD
    variance = squares * (1 / max(sure, 1)) - squared(total * (1 / max(sure, 1)))
    spread = math.sqrt(abs(variance.real * variance.imag)) / (extent.real * extent.imag)  # 1/12 for the whole image
    return (sure >= SURE_TO_LOCK and spread >= MIN_SPREAD) or leaning >= LEANING_TO_LOCK


@kernel
def _fit(scores: Surface, places: Places, past: Past, lag: int, locked: bool) -> tuple[complex, complex, bool]:
    """Where the tiles were `lag` ticks ago, relative to where they were assumed to be, and whether they agree."""
    summed = np.zeros((SIDE, SIDE))
    for down in range(SIDE):
        for across in range(SIDE):
            for tile in range(len(places)):
                summed[down, across] += scores[tile, down, across]
            summed[down, across] /= 1 + _SHIFT_COST * length(complex(across - REACH, down - REACH))
    shift, twist = _refine(scores, places, peak(summed), drift_at(past, lag, middle(past.extent)), past.extent)
    return shift, twist, _is_supported(scores, places, shift, twist, past.extent, locked and length(shift) < 1)


@inline
def _learn_focal_length(state: Any, flow: complex, turn: complex) -> None:
    """By regression of the changes in the measured flow on those in the gyro's reading."""
    flow, turn = flow - state["usual_flow"], turn - state["usual_turn"]
    state["flow_by_turn"] += (flow * turn.conjugate()).real
    state["turn_by_turn"] += length(turn) ** 2
    state["usual_flow"] += flow * 0.125
    state["usual_turn"] += turn * 0.125


@kernel
def _correct(
    past: Past,
    lag: int,
    shift: complex,
    twist: complex,
    found: bool,
    locked: bool,
    turn: Motion,
    flow: Motion,
    states: Any,
) -> complex:
    """The mean velocity over the lag replaces what was assumed for those ticks; the gyro tells how it varied."""
    if not found:
        fade = FADE_WITH_GYRO if states[0]["has_gyro"] else FADE
        flow[0, SHIFT], flow[0, TWIST] = flow[0, SHIFT] * fade, flow[0, TWIST] * fade
        return _accumulate(flow, past)
    state, centre = states[0], middle(past.extent)
    mean_flow = (drift_at(past, lag, centre) - shift) * (1 / lag)
    mean_twist = (past.drift[lag, TWIST] - twist * 0.5) * (0.9 / lag)  # damped, as it is the less certain
    mean_pan = mean_roll = 0j
    for ago in range(lag):
        mean_pan, mean_roll = mean_pan + turn[ago, SHIFT] * (1 / lag), mean_roll + turn[ago, TWIST] * (1 / lag)
    if not locked:
        state["usual_flow"], state["usual_turn"] = mean_flow, mean_pan
    _learn_focal_length(state, mean_flow, mean_pan)
    for ago in range(lag if locked else lag + WINDOW_TICKS + 1):
        flow[ago, SHIFT], flow[ago, TWIST] = mean_flow - mean_twist * centre, mean_twist
        _add_turn(flow[ago], turn[ago, SHIFT] - mean_pan, turn[ago, TWIST] - mean_roll, state, past.extent)
    return _accumulate(flow, past)
