"""A zone's samples are explained in layers: the floor, the surface that most of the rest lie on, and a sooner one.

That is an obstacle if, within some rectangle, it explains them much better than the other two do. Gains are in Q4.
"""

from midge_core.kernels.samples import (
    BEST,
    FIRST_ROW,
    OUTLIER,
    UNTIED,
    VOTES,
)
from midge_core.kernels.surfaces import (
    END_COLUMN,
    END_ROW,
    FIRST_COLUMN,
    UNSURE,
    copy_surface,
    refit,
    slide_cost,
    slide_variance,
    squared_slide,
)
from midge_core.kernels.zones import (
    AT_X,
    AT_Y,
    BACKGROUND,
    BAND_ROWS,
    COLUMNS,
    COST,
    FLOW_BITS,
    FLOW_U,
    FLOW_V,
    HEADER_WORDS,
    IS_PLANE,
    KNOWN_COST,
    MAIN_RATE,
    MAX_RATE,
    NO_SURFACE,
    OBSTACLE,
    ROWS,
    SAMPLE_WORDS,
    SAMPLES,
    SLIDE_U,
    SLIDE_V,
    SURFACE_RATE,
    SURFACE_WORDS,
    TRIAL,
    ZONE_WORDS,
    cost,
    pull,
)
from midge_core.viper import const, ptr32

RUNGS = const(10)
SLOWEST_RUNG = const(520)
SEEDS = const(5)  # the zone's last two layers, the untied surface, the main one, and then the best
ROUNDS = const(2)
SETTLED_BITS = const(5)  # a fit that changes the rate by less needs no second round
FAINT_GAIN = const(130)  # a seed with less would not become a layer
LOWEST_TOP = const(7)  # in half pixels below the horizon; a flatter thing cannot be told from the floor
LOW_SHARE = const(128)  # in Q8: how much the rows below the middle third count
BACKGROUND_GAIN = const(240)
OBSTACLE_GAIN = const(240)
STAY_SHARE = const(133)  # in Q8, of that, for one that was there in the last frame
SOONER = const(64)  # in Q8: by how much an obstacle's rate exceeds the background's
SIDE_SHARE = const(90)  # in Q8, of the columns ahead
APART = const(80)  # in Q8, of an obstacle's rate: the most for a background well behind it
BEHIND = const(400)  # or of the main surface's
LOOSEST_SIGMA = const(700)  # and 1/16 of the rate; a looser obstacle rests on a few cells that have slid along an edge
LEAST_AREA = const(4)  # in cells; a smaller obstacle needs twice the gain
SIDE_FACTOR = const(32)  # in Q4; see `in_the_way`
UNTIED_SHARE = const(40)  # in Q8


def in_the_way(state: ptr32, total: int, left: int, right: int) -> int:
    """Evidence that lies mostly in an outer third of the zone ahead is of a wall or a tree that will slide past."""
    return min(total, (total - max(left, right)) * SIDE_FACTOR >> 4)


def next_rung(rung: int) -> int:
    return rung + (rung * 9 >> 4)


def vote_for_rungs(state: ptr32, sample: int, votes: int, rungs: int, rung: int, share: int) -> None:
    """With no slide, a sample's cost is a parabola in the rate, so a rung takes only two products."""
    x, y, u, v = state[sample + AT_X], state[sample + AT_Y], state[sample + FLOW_U], state[sample + FLOW_V]
    across, down = pull(state, sample, u, v)
    at_rest = state[sample + KNOWN_COST] - (((across >> FLOW_BITS) * u + (down >> FLOW_BITS) * v) >> FLOW_BITS)
    across, down = pull(state, sample, x, y)
    rise, bend = across * u + down * v, min((across * x + down * y) >> 8, 1 << 19)
    for at in range(votes, votes + rungs):
        rate = rung >> 4  # under 2^11
        gain = at_rest + (((rise - bend * rate) >> 11) * rate >> 11)
        if gain > 0:
            state[at] += gain * share
        elif 2 * bend * rate > rise:  # past its peak
            break
        rung = next_rung(rung)


def best_rung(state: ptr32, zone: int, least: int, most: int, quarter: int) -> int:
    """Make BEST the best of a ladder of rates, with no slide. Returns its gain, as `try_surface` would."""
    rung, rungs, sample, columns, best = SLOWEST_RUNG, RUNGS, state[SAMPLES], state[zone + COLUMNS], 0
    while rungs and rung <= least:
        rung, rungs = next_rung(rung), rungs - 1
    for votes in range(VOTES, VOTES + 3 * RUNGS):
        state[votes] = 0
    for row in range(state[zone + ROWS]):
        share = 256 if row < state[zone + BAND_ROWS] else LOW_SHARE
        for column in range(columns):
            if state[sample + KNOWN_COST] > 0:
                part = RUNGS if column < quarter else 2 * RUNGS if column >= columns - quarter else 0
                vote_for_rungs(state, sample, VOTES + part, rungs, rung, share)
            sample += SAMPLE_WORDS
    state[BEST + SLIDE_U], state[BEST + SLIDE_V] = 0, 0
    for votes in range(VOTES, VOTES + rungs):
        left, right = state[votes + RUNGS], state[votes + 2 * RUNGS]
        gain = in_the_way(state, state[votes] + left + right, left, right) >> 8
        if gain > best and rung < most:
            best, state[BEST + SURFACE_RATE] = gain, rung
        rung = next_rung(rung)
    return best


def try_surface(state: ptr32, zone: int, surface: int, quarter: int) -> int:
    """Give each sample its cost. Returns the gain of all that it would explain better."""
    slide_u, slide_v, rate = state[surface + SLIDE_U], state[surface + SLIDE_V], state[surface + SURFACE_RATE]
    columns, total, left, right = state[zone + COLUMNS], 0, 0, 0
    first, row_words = state[SAMPLES], columns * SAMPLE_WORDS
    band_end, end = first + state[zone + BAND_ROWS] * row_words, first + state[zone + ROWS] * row_words
    for column in range(columns):
        sample, gains = first + column * SAMPLE_WORDS, 0
        while sample < end:
            if state[sample + KNOWN_COST] >= 0:
                state[sample + COST] = cost(state, sample, slide_u, slide_v, rate)
                gain = state[sample + KNOWN_COST] - state[sample + COST]
                if gain > 0:
                    gains += gain if sample < band_end else gain * LOW_SHARE >> 8
            sample += row_words
        total += gains
        left, right = left + gains * int(column < quarter), right + gains * int(column >= columns - quarter)
    return in_the_way(state, total, left, right)


def best_rectangle(state: ptr32, zone: int, end: int, quarter: int) -> int:
    """Find the cells in which the last surface that was tried gains most, by Kadane's method. Returns that gain.

    `end` has room for the sums of the gains down each column.
    """
    columns, rows, sample, sums = state[zone + COLUMNS], state[zone + ROWS], state[SAMPLES], end
    for column in range(columns):
        state[sums + column] = 0
    for row in range(rows):
        for _ in range(columns):
            known = state[sample + KNOWN_COST]
            gain = known - min(state[sample + COST], OUTLIER) if known >= 0 else 0
            state[sums + columns] = state[sums] + (gain if row < state[zone + BAND_ROWS] else gain * LOW_SHARE >> 8)
            sample, sums = sample + SAMPLE_WORDS, sums + 1
    best, state[FIRST_ROW], state[END_ROW] = 0, 0, 0
    for first in range(rows):
        if first and state[state[SAMPLES] + first * columns * SAMPLE_WORDS + AT_Y] > LOWEST_TOP:
            break
        above = end + first * columns
        for last in range(first + 1, rows + 1):
            below, run, start = end + last * columns, 0, 0
            for column in range(columns):
                run += state[below + column] - state[above + column]
                if run <= 0:
                    run, start = 0, column + 1
                elif run > best:
                    best, state[FIRST_ROW], state[END_ROW] = run, first, last
                    state[FIRST_COLUMN], state[END_COLUMN] = start, column + 1
    left, right = 0, 0
    for column in range(state[FIRST_COLUMN], state[END_COLUMN] if best else 0):
        gain = state[end + state[END_ROW] * columns + column] - state[end + state[FIRST_ROW] * columns + column]
        left, right = left + gain * int(column < quarter), right + gain * int(column >= columns - quarter)
    return in_the_way(state, best, left, right)


def aim_untied(state: ptr32, zone: int, end: int) -> None:
    """The first guess at something that moves by itself is a fit to the middle of the zone."""
    for sample in range(state[SAMPLES], end, SAMPLE_WORDS):
        state[sample + COST] = 0
    columns = state[zone + COLUMNS]
    state[FIRST_ROW], state[END_ROW] = state[zone + BAND_ROWS] >> 2, state[zone + BAND_ROWS]
    state[FIRST_COLUMN], state[END_COLUMN] = columns >> 2, columns - (columns >> 2)
    state[UNTIED + SLIDE_U], state[UNTIED + SLIDE_V], state[UNTIED + SURFACE_RATE] = 0, 0, 0


def choose_seed(state: ptr32, zone: int, least: int, most: int, quarter: int, first: int) -> int:
    """Try the seeds from `first` on. The last is the best of the others, and the samples keep its costs."""
    best = 1 if first else best_rung(state, zone, least, most, quarter)
    for seed in range(first, SEEDS):
        surface = zone + OBSTACLE if seed == 0 else zone + BACKGROUND if seed == 1 else UNTIED if seed == 2 else TRIAL
        if seed == SEEDS - 1:
            if best < FAINT_GAIN and not first:
                best = 0
                break
            surface = BEST
        elif state[surface + SURFACE_RATE] <= least or state[surface + SURFACE_RATE] >= most:
            continue
        gain = try_surface(state, zone, surface, quarter) - slide_cost(state, surface)
        if gain > best:
            best = gain
            copy_surface(state, BEST, surface)
    return best


def find_layer(state: ptr32, zone: int, end: int, least: int, most: int, quarter: int) -> tuple[int, int]:
    """Make BEST the best surface whose rate is over `least`. Returns its gain, and its rate's variance.

    The untied surface is fitted here too, in a round before the first, so that `refit` is inlined only once.
    """
    best, variance = 0, UNSURE
    state[TRIAL + SLIDE_U], state[TRIAL + SLIDE_V], state[TRIAL + SURFACE_RATE] = 0, 0, state[MAIN_RATE]
    for refined in range(-1 if zone == HEADER_WORDS and state[UNTIED + SURFACE_RATE] == NO_SURFACE else 0, ROUNDS):
        surface, slide = UNTIED, 1 << 20
        if refined < 0:
            aim_untied(state, zone, end)
        elif choose_seed(state, zone, least, most, quarter, SEEDS - 1 if refined else 0):
            best = best_rectangle(state, zone, end, quarter) - slide_cost(state, BEST)
            loose = (squared_slide(state, BEST) >> 8) * UNTIED_SHARE if zone == HEADER_WORDS else 0
            surface, slide = BEST, slide_variance(state, BEST) + loose
        else:
            break
        rate = state[surface + SURFACE_RATE]
        variance = refit(state, zone, surface, slide)
        if not refined and abs(state[BEST + SURFACE_RATE] - rate) < abs(rate) >> SETTLED_BITS:
            break
    return best if state[BEST + SURFACE_RATE] > least else 0, variance


def charge_layer(state: ptr32, end: int, layer: int) -> None:
    slide_u, slide_v, rate = state[layer + SLIDE_U], state[layer + SLIDE_V], state[layer + SURFACE_RATE]
    for sample in range(state[SAMPLES], end, SAMPLE_WORDS):
        if state[sample + KNOWN_COST] > 0:
            as_layer = max(cost(state, sample, slide_u, slide_v, rate), 0)
            state[sample + KNOWN_COST] = min(as_layer, state[sample + KNOWN_COST])


def explain(state: ptr32, zone: int, end: int) -> tuple[int, int]:
    """The rate of the soonest layer and its variance, which is 0 if there is none.

    The background is first sought well behind a known obstacle, or it would settle between the two.
    """
    rate, variance, least, most, layers = 0, 0, NO_SURFACE, MAX_RATE, 0
    known, behind = state[zone + OBSTACLE + SURFACE_RATE], (max(state[MAIN_RATE], 0) * BEHIND >> 8) + SLOWEST_RUNG
    had_obstacle = int(known != NO_SURFACE)
    if had_obstacle:
        most = known * APART >> 8 if known > 0 else MAX_RATE
    elif (
        state[IS_PLANE] and state[zone + BACKGROUND + SURFACE_RATE] > behind
    ):  # it may be a blend with the main surface
        had_obstacle, most = 1, behind
    while layers < 2:
        layer, needed, quarter = zone + BACKGROUND, BACKGROUND_GAIN, 0
        if layers:
            charge_layer(state, end, layer)
            layer, needed = zone + OBSTACLE, OBSTACLE_GAIN * STAY_SHARE >> 8 if had_obstacle else OBSTACLE_GAIN
            quarter = state[zone + COLUMNS] * SIDE_SHARE >> 8 if zone == HEADER_WORDS else 0
        gain, its_variance = find_layer(state, zone, end, least, most, quarter)
        loosest = min(LOOSEST_SIGMA + (abs(state[BEST + SURFACE_RATE]) >> 4), 1 << 14) if layers else 1 << 14
        area = (state[END_ROW] - state[FIRST_ROW]) * (state[END_COLUMN] - state[FIRST_COLUMN])
        if gain >= (2 * needed if layers and area < LEAST_AREA else needed) and its_variance < loosest * loosest:
            copy_surface(state, layer, BEST)
            rate, variance, layers = state[layer + SURFACE_RATE], its_variance, layers + 1
            least = rate + (abs(rate) * SOONER >> 8)
        elif most == MAX_RATE:
            break
        most = MAX_RATE
    for layer in range(zone + BACKGROUND + layers * SURFACE_WORDS, zone + ZONE_WORDS, SURFACE_WORDS):
        state[layer + SURFACE_RATE] = NO_SURFACE
    return rate, variance
