"""From a zone's cells to the rate of the soonest upright surface there.

An upright surface has one rate from its foot to its top, while the floor's grows with each row below the horizon. So
the cells are explained in layers: the floor, then the surface that most of the rest lie on, and then a sooner one. That
is an obstacle if, within some rectangle, it explains the cells much better than the other two do.
"""

from midge_core.kernels.affine_fit import VECTOR_WORDS, WEIGHT_XX, WEIGHT_XY, WEIGHT_YY, U, V, X, Y
from midge_core.kernels.fixed_point import clamped, excess_bits, quotient, ratio, rounded, shifted, times
from midge_core.kernels.least_squares import clear, solve
from midge_core.kernels.zones import (
    AGE,
    AT_X,
    AT_Y,
    BACKGROUND,
    BAND_ROWS,
    CELL,
    CELL_U,
    CELL_V,
    CELL_WORDS,
    CELL_XX,
    CELL_XY,
    CELL_YY,
    CELLS,
    CENTRE_X,
    CENTRE_Y,
    COLUMNS,
    COST,
    FLOOR,
    FLOOR_COST,
    FLOW_BITS,
    FLOW_U,
    FLOW_V,
    HAS_FIT,
    HEADER_WORDS,
    INTERVAL,
    IS_APART,
    IS_CLEAN,
    IS_FACING,
    IS_PLANE,
    KNOWN_COST,
    LEAD,
    LEFT,
    MAIN_RATE,
    MAIN_SURFACE,
    MAX_COST,
    MAX_RATE,
    MEMORY,
    MISSES,
    NO_SURFACE,
    OBSTACLE,
    PITCH,
    PIVOT_X,
    PIVOT_Y,
    RATE,
    RATE_VARIANCE,
    ROWS,
    SAMPLE_WORDS,
    SAMPLES,
    SCRATCH,
    SHAPE,
    SLIDE_U,
    SLIDE_V,
    SURE_XX,
    SURE_XY,
    SURE_YY,
    SURFACE_RATE,
    SURFACE_WORDS,
    TOP,
    TRIAL,
    VERDICT_WORDS,
    WEIGHT_BITS,
    ZONE_WORDS,
    ZONES_END,
    cost,
    error,
    from_pivot,
    own_rate,
    pull,
    turn_at,
)
from midge_core.viper import const, ptr32, unrolled, viper

__all__ = ["find_obstacles"]

# Offsets into the state: a fit's normal equations, a rectangle of cells, and a surface that is not tied to the pivot.
FIT_ROW = const(4)
FIRST_ROW = const(SCRATCH + 3 * FIT_ROW)
END_ROW = const(FIRST_ROW + 1)
FIRST_COLUMN = const(FIRST_ROW + 2)
END_COLUMN = const(FIRST_ROW + 3)
UNTIED = const(FIRST_ROW + 4)
BEST = const(UNTIED + SURFACE_WORDS)  # the best surface so far
VOTES = const(BEST + SURFACE_WORDS)  # for each floor, or for each rung in each of a zone's three parts
LEVER = const(64)  # in a fit, a slide is a rate on a lever of this many pixels
FLOORS = const(28)
SLOWEST_FLOOR = const(48)
LEAST_DEPTH = const(6)  # in half pixels below the horizon, for a vote on the floor
RUNGS = const(10)
SLOWEST_RUNG = const(520)
SEEDS = const(5)  # the zone's last two layers, the untied surface, the main one, and then the best
ROUNDS = const(2)
SETTLED_BITS = const(5)  # a fit that changes the rate by less needs no second round
FAINT_GAIN = const(130)  # a seed with less would not become a layer
UNSURE = const(1 << 28)  # as a variance

# What counts as evidence. Costs are in Q4.
OUTLIER = const(130)  # a cell costs no more than this
FIT_CUTOFF = const(128)
FLOW_DOUBT = const(15)  # in Q8, of a flow: the error that no texture removes
FLOOR_TOLL = const(18)  # so that a cell at a surface's foot, which fits both, counts for the surface
FLOOR_SLACK = const(38)  # in Q8, of its rate
HORIZON_SLACK = const(5)  # in half pixels
LOWEST_TOP = const(7)  # in half pixels below the horizon; a flatter thing cannot be told from the floor
LOW_SHARE = const(128)  # in Q8: how much the rows below the middle third count
BACKGROUND_GAIN = const(240)
OBSTACLE_GAIN = const(240)
STAY_SHARE = const(133)  # in Q8, of that, for one that was there in the last frame
SOONER = const(64)  # in Q8: by how much an obstacle's rate exceeds the background's
SIDE_SHARE = const(90)  # in Q8, of the columns ahead
APART = const(80)  # in Q8, of an obstacle's rate: the most for a background well behind it
BEHIND = const(400)  # or of the main surface's
LEAST_AREA = const(4)  # in cells; a smaller obstacle needs twice the gain
SLIDE_PULL = const(6)  # in Q8: how far a fit draws a slide toward 0, for a surface may move by itself
SIDE_FACTOR = const(32)  # in Q4; see `in_the_way`
SLIDE_DOUBT = const(20)  # in Q10 pixels: of the camera's rotation
PIVOT_DOUBT = const(24)  # in Q4 pixels
UNTIED_COST = const(95)  # for a surface that moves by itself
UNTIED_SHARE = const(40)  # in Q8

# The filter over time.
AGILITY = const(27)  # in Q8: how much the speed may change in a frame
LEAST_DRIFT = const(700)
GATE = const(64)  # in Q8, of a surprise: it must be within one standard deviation
LAG_SHARE = const(256)
ESTABLISHED = const(5)  # frames after which a lost obstacle is still expected,
PATIENCE = const(4)  # for this many if something farther shows
SLIDE_SIGMA = const(8)  # a slide passes for a rate, on a lever of 32 pixels
MOST_DOUBT = const(64)  # in Q8, of a rate

# When a zone shows only the main surface. Slacks are in Q8, of that surface's rate.
MAIN_SLACK = const(10)
PLANE_SLACK = const(86)
CLEAN_SLACK = const(140)
LEAD_SLACK = const(8)  # a zone that is sooner frame after frame is not the main surface, even if it is close to it
LEAST_LEAD = const(200)  # cells overstate a slow flow
LEAD_SHARE = const(86)
TOO_FAST = const(22_000)


def write_sample(state: ptr32, sample: int, u: int, v: int, xx: int, xy: int, yy: int) -> None:
    """The flow is in Q8. The faster it is, the less its weight."""
    doubt = min(max(abs(u), abs(v)) + (min(abs(u), abs(v)) >> 1), 1 << 12) * FLOW_DOUBT >> 8
    share = ratio(1 << 12, (1 << 12) + 1 + ((xx + yy) * min(doubt * doubt + 32, 1 << 13) >> 8))
    state[sample + FLOW_U], state[sample + FLOW_V] = u, v
    state[sample + SURE_XX], state[sample + SURE_XY] = rounded(xx * share, 14), rounded(xy * share, 14)
    state[sample + SURE_YY] = rounded(yy * share, 14)
    state[sample + KNOWN_COST] = OUTLIER if xx + yy >= 2 << WEIGHT_BITS else -1
    state[sample + FLOOR_COST] = own_rate(state, sample) if state[sample + AT_Y] > 0 and xx + yy > 0 else 0


def gather(state: ptr32, zone: int, vectors: ptr32, count: int) -> int:
    """Make samples of a zone's cells, and then of `count` vectors. Returns where they end.

    Until `charge_floor`, each has its own rate in place of its cost as floor.
    """
    first_x = from_pivot(2 * state[zone + LEFT] + CELL - 1, state[CENTRE_X], state[PIVOT_X])
    x, y = first_x, from_pivot(2 * state[zone + TOP] + CELL - 1, state[CENTRE_Y], state[PIVOT_Y])
    sample, cell, at = state[SAMPLES], state[zone + CELLS], 0
    for index in range(-state[zone + ROWS] * state[zone + COLUMNS], count):
        if index < 0:
            state[sample + AT_X], state[sample + AT_Y] = x, y
            u, v = state[cell + CELL_U], state[cell + CELL_V]
            xx, xy, yy = state[cell + CELL_XX], state[cell + CELL_XY], state[cell + CELL_YY]
            cell, x = cell + CELL_WORDS, x + 2 * CELL
            if x == first_x + 2 * CELL * state[zone + COLUMNS]:
                x, y = first_x, y + 2 * state[zone + PITCH]
        else:
            x, y = (
                (vectors[at + X] + vectors[at + U] - state[PIVOT_X]) >> 9,
                (vectors[at + Y] + vectors[at + V] - state[PIVOT_Y]) >> 9,
            )
            state[sample + AT_X], state[sample + AT_Y] = x, y
            u, v = turn_at(state, x, y)
            u, v = vectors[at + U] - u, vectors[at + V] - v
            xx, xy = vectors[at + WEIGHT_XX] << WEIGHT_BITS, vectors[at + WEIGHT_XY] << WEIGHT_BITS
            yy, at = vectors[at + WEIGHT_YY] << WEIGHT_BITS, at + VECTOR_WORDS
            if y <= LEAST_DEPTH:
                continue
        write_sample(state, sample, rounded(u, 2), rounded(v, 2), xx, xy, yy)
        sample += SAMPLE_WORDS
    return sample


def find_floor(state: ptr32, end: int) -> None:
    """The samples below the horizon that clearly move vote for the floors that they could lie on."""
    for floor in range(FLOORS):
        state[VOTES + floor] = 0
    for sample in range(state[SAMPLES], end, SAMPLE_WORDS):
        y, rate = state[sample + AT_Y], state[sample + FLOOR_COST]
        if y > LEAST_DEPTH and rate > 0 and state[sample + KNOWN_COST] >= 0:
            say, slope, reach = (
                min(cost(state, sample, 0, 0, 0), 2 * OUTLIER) * min(y, 24),
                SLOWEST_FLOOR,
                (y >> 2) + HORIZON_SLACK,
            )
            for votes in range(VOTES, VOTES + FLOORS):
                if slope * (y + reach) > rate << 4:
                    miss, slack = abs((rate << 4) - slope * y), slope * reach
                    if miss >= slack:  # and so do all faster floors
                        break
                    state[votes] += say * (1 + int(2 * miss < slack) + int(4 * miss < slack))
                slope += slope >> 2
    most, slope, state[FLOOR] = 0, SLOWEST_FLOOR, 0
    for floor in range(FLOORS):
        if state[VOTES + floor] > most:
            most, state[FLOOR] = state[VOTES + floor], slope
        slope += slope >> 2


def charge_floor(state: ptr32, end: int) -> None:
    for sample in range(state[SAMPLES], end, SAMPLE_WORDS):
        y, as_floor = state[sample + AT_Y], MAX_COST
        if y > 0 and state[sample + KNOWN_COST] >= 0:
            slack = (y * FLOOR_SLACK >> 8) + HORIZON_SLACK
            rate = min(
                max(state[sample + FLOOR_COST], state[FLOOR] * (y - slack) >> 4), state[FLOOR] * (y + slack) >> 4
            )
            as_floor = cost(state, sample, 0, 0, clamped(rate, MAX_RATE)) + FLOOR_TOLL
            state[sample + KNOWN_COST] = min(as_floor, OUTLIER)
        state[sample + FLOOR_COST] = as_floor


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


def slide_variance(state: ptr32, surface: int) -> int:
    """In Q20: how far a surface that stands still may seem to slide, since the pivot and the rotation are not exact."""
    off = min(abs(state[surface + SURFACE_RATE]) * PIVOT_DOUBT >> 12, 1 << 12)
    return SLIDE_DOUBT * SLIDE_DOUBT + off * off


def squared_slide(state: ptr32, surface: int) -> int:
    u, v = clamped(state[surface + SLIDE_U], 1 << 13), clamped(state[surface + SLIDE_V], 1 << 13)
    return u * u + v * v


def slide_cost(state: ptr32, surface: int) -> int:
    return min(quotient(squared_slide(state, surface), slide_variance(state, surface), 4, 5), UNTIED_COST)


def refit(state: ptr32, zone: int, surface: int, variance: int, cutoff: int) -> int:
    """Fit a surface to the rectangle's cells, with Tukey's weights. Returns its rate's variance.

    `variance` is that of its slide, which is drawn toward 0.
    """
    slide_u, slide_v, rate = state[surface + SLIDE_U], state[surface + SLIDE_V], state[surface + SURFACE_RATE]
    prior, row_words = quotient(1, variance, 20 + WEIGHT_BITS, 0), state[zone + COLUMNS] * SAMPLE_WORDS
    first = state[SAMPLES] + state[FIRST_ROW] * row_words + state[FIRST_COLUMN] * SAMPLE_WORDS
    end, span = (
        first + (state[END_ROW] - state[FIRST_ROW]) * row_words,
        (state[END_COLUMN] - state[FIRST_COLUMN]) * SAMPLE_WORDS,
    )
    total, row, per_cost = prior, first, quotient(1, cutoff, 14, 0)
    while row < end:
        for sample in range(row, row + span, SAMPLE_WORDS):
            if state[sample + KNOWN_COST] >= 0 and state[sample + COST] < cutoff:
                total += state[sample + SURE_XX] + state[sample + SURE_YY]
        row += row_words
    excess, row = excess_bits(total, 11), first
    clear(state, SCRATCH, 3)
    while row < end:
        for sample in range(row, row + span, SAMPLE_WORDS):
            if state[sample + KNOWN_COST] >= 0 and state[sample + COST] < min(
                cutoff, state[sample + FLOOR_COST] + 2 * FLOOR_TOLL
            ):
                nearness = 128 - (max(state[sample + COST], 0) * per_cost >> 7)
                add_sample(state, sample, nearness * nearness >> 9, excess, slide_u, slide_v, rate)
        row += row_words
    prior = shifted(prior * LEVER, excess)
    for axis in unrolled(2):
        state[SCRATCH + axis * (FIT_ROW + 1)] += prior * LEVER
        state[SCRATCH + axis * FIT_ROW + 3] -= prior * (clamped(state[surface + axis], 1 << 13) * SLIDE_PULL >> 8)
    solve(state, SCRATCH, 3, 1)
    for axis in unrolled(2):
        state[surface + axis] = clamped(state[surface + axis] + (state[SCRATCH + axis * FIT_ROW + 3] >> 2), 1 << 15)
    state[surface + SURFACE_RATE] = clamped(rate + state[SCRATCH + 2 * FIT_ROW + 3], MAX_RATE)
    information, spare_bits = state[SCRATCH + 2 * FIT_ROW + 2], max(12 - excess, 0)
    return min(quotient(1 << (spare_bits & 31), information, 40 - excess - spare_bits, 0) + 1, UNSURE)


def add_sample(state: ptr32, sample: int, say: int, excess: int, slide_u: int, slide_v: int, rate: int) -> None:
    """`say` is in Q5."""
    x, y = state[sample + AT_X], state[sample + AT_Y]
    u, v = error(state, sample, slide_u, slide_v, rate)
    u, v = pull(state, sample, u, v)
    u, v = shifted((u >> 5) * say, excess), shifted((v >> 5) * say, excess)
    across, down = pull(state, sample, x, y)
    across, down = shifted(across * say, excess + 6), shifted(down * say, excess + 6)
    state[SCRATCH] += shifted(state[sample + SURE_XX] * say << 7, excess)
    state[SCRATCH + 1] += shifted(state[sample + SURE_XY] * say << 7, excess)
    state[SCRATCH + FIT_ROW + 1] += shifted(state[sample + SURE_YY] * say << 7, excess)
    state[SCRATCH + 2] += across * LEVER
    state[SCRATCH + FIT_ROW + 2] += down * LEVER
    state[SCRATCH + 2 * FIT_ROW + 2] += (across * x + down * y) >> 1
    state[SCRATCH + 3] += u * LEVER
    state[SCRATCH + FIT_ROW + 3] += v * LEVER
    state[SCRATCH + 2 * FIT_ROW + 3] += (u * x + v * y) >> 1


def copy_surface(state: ptr32, target: int, source: int) -> None:
    for word in unrolled(SURFACE_WORDS):
        state[target + word] = state[source + word]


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


def find_layer(state: ptr32, zone: int, end: int, layer: int, least: int, most: int, quarter: int) -> tuple[int, int]:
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
        variance = refit(state, zone, surface, slide, FIT_CUTOFF)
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
        gain, its_variance = find_layer(state, zone, end, layer, least, most, quarter)
        area = (state[END_ROW] - state[FIRST_ROW]) * (state[END_COLUMN] - state[FIRST_COLUMN])
        if gain >= (2 * needed if layers and area < LEAST_AREA else needed) and its_variance < UNSURE:
            copy_surface(state, layer, BEST)
            rate, variance, layers = state[layer + SURFACE_RATE], its_variance, layers + 1
            least = rate + (abs(rate) * SOONER >> 8)
        elif most == MAX_RATE:
            break
        most = MAX_RATE
    for layer in range(zone + BACKGROUND + layers * SURFACE_WORDS, zone + ZONE_WORDS, SURFACE_WORDS):
        state[layer + SURFACE_RATE] = NO_SURFACE
    return rate, variance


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
    rate += times(rate, min(abs(rate) * ((state[MEMORY] - 256) * LAG_SHARE >> 8) >> 12, 1 << 13)) * (
        1 - 2 * int(rate < 0)
    )
    is_sure = state[zone + IS_APART] & int(doubt > 0) & int(squared(expected) > 9 * (doubt >> 4) << 4)
    if variance and doubt and squared((rate - expected) * GATE >> 8) < doubt + variance:
        share = quotient(doubt, doubt + variance, 14, 0)
        rate, variance = expected + times(rate - expected, share), times(variance, share) + 1
        state[zone + AGE], state[zone + MISSES] = min(state[zone + AGE] + 1, ESTABLISHED), 0
    elif (
        is_sure
        and state[zone + AGE] == ESTABLISHED
        and (not variance or (rate < expected and state[zone + MISSES] < PATIENCE))
    ):
        rate, variance = expected, doubt
        state[zone + MISSES] = min(state[zone + MISSES] + 1, PATIENCE)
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
        is_borne_out = int(state[zone + AGE] == ESTABLISHED) & int(state[zone + MISSES] == 0)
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
