"""Patterns as the tracker sees them: the gaps between rising edges, and each pulse's width."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from midge.errors import InputError

CLOCK_ERROR = 0.005
GAP_RESOLUTION_US = 20
WIDTH_RESOLUTION_US = 200  # falling edges are the less reliable ones


def shortest_cycle(pattern_us: Sequence[int]) -> Sequence[int]:
    for length in range(2, len(pattern_us) // 2 + 1, 2):
        if len(pattern_us) % length == 0 and pattern_us[length:] == pattern_us[:-length]:
            return pattern_us[:length]
    return pattern_us


def pulses_of(times_us: Iterable[int]) -> NDArray[np.int64]:
    """On and off times as rows of gap and width."""
    return np.fromiter(times_us, np.int64).reshape(-1, 2).cumsum(1)[:, ::-1]


def refuse_lookalikes(patterns_us: Mapping[int, Sequence[int]]) -> None:
    """Raise InputError if two patterns, started anywhere, stay within clock error and timing noise of each other."""
    pulses = {number: pulses_of(shortest_cycle(pattern_us)) for number, pattern_us in patterns_us.items()}
    for group in _with_like_gaps(pulses):
        length = 2 * max(len(pulses[number]) for number in group)  # two cycles that agree for so long always do
        repeated = np.array([np.resize(pulses[number], (length, 2)) for number in group])
        for place, number in enumerate(group):
            others = np.arange(place)
            for shift in range(len(pulses[number])):
                mine, alike = np.resize(np.roll(pulses[number], shift, 0), (length, 2)), others
                for pulse in range(length):
                    if not len(alike := alike[_close(repeated[alike, pulse], mine[pulse])]):
                        break
                else:
                    raise InputError(
                        f"ids {group[alike[0]]} and {number} blink too much alike to be told apart; "
                        "give one of them other times between its rising edges"
                    )


def gap_resolution_us(gap_us: NDArray[np.int64]) -> NDArray[np.float64]:
    return GAP_RESOLUTION_US + 2 * CLOCK_ERROR * gap_us


def _close(pulses: NDArray[np.int64], pulse: NDArray[np.int64]) -> NDArray[np.bool_]:
    gap_error_us, width_error_us = np.abs(pulses - pulse).T
    close: NDArray[np.bool_] = (gap_error_us <= gap_resolution_us(pulse[:1])) & (width_error_us < WIDTH_RESOLUTION_US)
    return close


def _with_like_gaps(pulses: Mapping[int, NDArray[np.int64]]) -> list[list[int]]:
    """Groups of ids, such that lookalikes share a group. It spares a large book the comparison of every pair."""
    gaps_us = np.unique([gap_us for rows in pulses.values() for gap_us in rows[:, 0].tolist()])
    starts_kind = np.diff(gaps_us, prepend=0) > gap_resolution_us(gaps_us)
    kind_of = dict(zip(gaps_us.tolist(), np.cumsum(starts_kind).tolist(), strict=True))
    groups = defaultdict(list)
    for number, rows in pulses.items():
        kinds = [kind_of[gap_us] for gap_us in rows[:, 0].tolist()]
        rotations = {tuple(kinds[shift:] + kinds[:shift]) for shift in range(len(kinds))}
        groups[min(rotations)[: len(rotations)]].append(number)
    return [group for group in groups.values() if len(group) > 1]
