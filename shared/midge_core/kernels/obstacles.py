"""Each zone's verdict: the rate of its soonest layer, followed over time, unless that is just the main surface.

Slacks are in Q8, of the main surface's rate.
"""

from midge_core.kernels.fixed_point import clamped, quotient, shifted, times
from midge_core.kernels.layers import (
    explain,
)
from midge_core.kernels.samples import (
    UNTIED,
    charge_floor,
    find_floor,
    gather,
)
from midge_core.kernels.surfaces import (
    UNSURE,
)
from midge_core.kernels.zones import (
    AGE,
    BACKGROUND,
    COLUMNS,
    HAS_FIT,
    HEADER_WORDS,
    INTERVAL,
    IS_APART,
    IS_CLEAN,
    IS_FACING,
    IS_PLANE,
    LEAD,
    MAIN_RATE,
    MAIN_SURFACE,
    MAX_RATE,
    MEMORY,
    MISSES,
    NO_SURFACE,
    OBSTACLE,
    RATE,
    RATE_VARIANCE,
    ROWS,
    SAMPLE_WORDS,
    SAMPLES,
    SHAPE,
    SLIDE_U,
    SLIDE_V,
    SURFACE_RATE,
    VERDICT_WORDS,
    ZONE_WORDS,
    ZONES_END,
)
from midge_core.viper import const, ptr32, viper

__all__ = ["find_obstacles"]

AGILITY = const(27)  # in Q8: how much the speed may change in a frame
LEAST_DRIFT = const(700)
GATE = const(64)  # in Q8: this share of a surprise must be within one standard deviation
ESTABLISHED = const(5)  # frames after which a lost obstacle is still expected,
PATIENCE = const(4)  # for this many if something farther shows,
BLIND_PATIENCE = const(15)  # and for this many if nothing does
SLIDE_SIGMA = const(8)  # a slide passes for a rate, on a lever of 32 pixels
MOST_DOUBT = const(64)  # in Q8, of a rate
MAIN_SLACK = const(10)
PLANE_SLACK = const(86)
CLEAN_SLACK = const(140)
LEAD_SLACK = const(8)  # a zone that is sooner frame after frame is not the main surface, even if it is close to it
LEAST_LEAD = const(200)  # cells overstate a slow flow
LEAD_SHARE = const(86)
TOO_FAST = const(22_000)  # 12 frames from contact


def squared(value: int) -> int:
    value = min(abs(value), 1 << 14)
    return value * value


def follow(state: ptr32, zone: int, rate: int, variance: int) -> None:
    """A Kalman filter on the zone's rate. An obstacle that has been there for a while does not vanish in one frame."""
    expected, doubt = times(state[zone + RATE], state[INTERVAL]), state[zone + RATE_VARIANCE]
    expected = clamped(expected + times(expected, clamped(expected, MAX_RATE) >> 4), MAX_RATE)  # less distance is left
    if doubt:
        doubt = min(times(doubt >> 4, state[INTERVAL]), UNSURE >> 4)
        doubt = (min(times(doubt, state[INTERVAL]), UNSURE >> 4) << 4) + squared(expected * AGILITY >> 8) + LEAST_DRIFT
    rate += times(rate, min(abs(rate) * (state[MEMORY] - 256) >> 12, 1 << 13)) * (1 - 2 * int(rate < 0))
    is_sure = int(doubt > 0) & int(squared(expected >> 3) > 9 * (doubt >> 6)) & int(expected < MAX_RATE)
    is_sure &= state[zone + IS_APART] | int(expected > TOO_FAST)  # a wall this near runs out of texture and light
    if variance and doubt and squared((rate - expected) * GATE >> 8) < doubt + variance:
        share = quotient(doubt, doubt + variance, 14, 0)
        rate, variance = expected + times(rate - expected, share), times(variance, share) + 1
        state[zone + AGE], state[zone + MISSES] = min(state[zone + AGE] + 1, ESTABLISHED), 0
    elif (
        is_sure
        and state[zone + AGE] == ESTABLISHED
        and state[zone + MISSES] < (PATIENCE * int(rate < expected) if variance else BLIND_PATIENCE)
    ):
        rate, variance = expected, doubt
        state[zone + MISSES] += 1
    else:
        state[zone + AGE], state[zone + MISSES] = 0, 0
    state[zone + RATE], state[zone + RATE_VARIANCE] = clamped(rate, MAX_RATE), min(variance, UNSURE)


def honest_variance(state: ptr32, zone: int) -> int:
    """The filter's is too small for a new or a lost surface, and for one that slides: its rate depends on the pivot."""
    layer = zone + BACKGROUND if state[zone + OBSTACLE + SURFACE_RATE] == NO_SURFACE else zone + OBSTACLE
    most = abs(state[zone + RATE]) * MOST_DOUBT >> 8
    doubt = min((abs(state[layer + SLIDE_U]) + abs(state[layer + SLIDE_V])) * SLIDE_SIGMA, most)
    if state[zone + MISSES] or (layer == zone + OBSTACLE and state[zone + AGE] < ESTABLISHED):
        doubt = most
    return state[zone + RATE_VARIANCE] + squared(doubt) if state[zone + RATE_VARIANCE] else 0


def verdict(state: ptr32, zone: int, rate: int, variance: int) -> int:
    """The variance to report, given what this frame's cells showed."""
    if not state[HAS_FIT]:
        is_near = int(state[zone + RATE] > TOO_FAST)
        is_borne_out = int(state[zone + AGE] == ESTABLISHED) & (int(state[zone + MISSES] == 0) | is_near)
        state[zone + AGE] *= is_borne_out
        return state[zone + RATE_VARIANCE] * is_borne_out
    if state[zone + MISSES]:
        rate, variance = state[zone + RATE], 1
    main, ahead = abs(state[MAIN_RATE]), rate - state[MAIN_RATE]
    slack = (main * (CLEAN_SLACK if state[IS_CLEAN] else PLANE_SLACK if state[IS_PLANE] else MAIN_SLACK) >> 8) + state[
        SHAPE
    ]
    is_main = state[IS_PLANE] & state[IS_FACING]
    if variance:
        state[zone + LEAD] += (clamped(ahead, 2 * slack) - state[zone + LEAD]) * LEAD_SHARE >> 8
        lead = max(state[zone + LEAD] - (main * LEAD_SLACK >> 8) - LEAST_LEAD - state[SHAPE], 0) * (1 - state[IS_CLEAN])
        beyond = max(abs(ahead) - slack, 0) * (1 if state[IS_PLANE] else 4) >> 1
        is_main = int(squared(max(beyond, lead)) <= variance)
    if state[MAIN_RATE] > shifted(TOO_FAST, state[IS_CLEAN]) and ahead < 0:  # cells cannot follow a surface this near
        is_main |= state[IS_PLANE] | int(variance == 0)
    state[zone + IS_APART] = 1 - (is_main & state[IS_PLANE])
    return MAIN_SURFACE if is_main else honest_variance(state, zone)


@viper
def find_obstacles(state: ptr32, vectors: ptr32, count: int, verdicts: ptr32) -> int:
    """Give each zone its verdict. The floor is found ahead, with the help of the tracker's vectors."""
    at = 0
    for zone in range(HEADER_WORDS, state[ZONES_END], ZONE_WORDS):
        end = gather(state, zone, vectors, count if zone == HEADER_WORDS else 0)
        state[UNTIED + SURFACE_RATE] = NO_SURFACE
        if zone == HEADER_WORDS:
            find_floor(state, end)
        end = state[SAMPLES] + state[zone + ROWS] * state[zone + COLUMNS] * SAMPLE_WORDS
        charge_floor(state, end)
        rate, variance = explain(state, zone, end)
        follow(state, zone, rate, variance)
        verdicts[at], verdicts[at + 1] = state[zone + RATE], verdict(state, zone, rate, variance)
        at += VERDICT_WORDS
    return 0
