"""The layout of the obstacle finder's state, and what its kernels share.

A zone is a grid of cells in the middle of the working frame's height: the one ahead, and one for each sector. A rate
is the share of its distance that a surface loses in one interval between frames, in Q18. Flow is in Q8 pixels.
A cost is a squared error in variances, in Q4.
"""

from midge_core.kernels.fixed_point import clamped, excess_bits, ratio, shifted
from midge_core.viper import const, ptr32, uint

__all__ = [
    "BACKGROUND",
    "BAND_ROWS",
    "CELL",
    "CELLS",
    "CELL_WORDS",
    "CENTRE_X",
    "CENTRE_Y",
    "COLUMNS",
    "CURVE",
    "FIRST_PIXEL",
    "FRAME_WIDTH",
    "HEADER_WORDS",
    "HOME_X",
    "HOME_Y",
    "IMAGE_HEIGHT",
    "IMAGE_WIDTH",
    "INTERVAL",
    "LEFT",
    "MAIN_SURFACE",
    "MAX_PIVOT_PX",
    "NEW_IMAGE",
    "NO_SURFACE",
    "OBSTACLE",
    "OLD_IMAGE",
    "PITCH",
    "PIVOT_X",
    "PIVOT_Y",
    "RATE",
    "RATE_BITS",
    "RATE_VARIANCE",
    "ROWS",
    "SAMPLES",
    "SAMPLE_WORDS",
    "SURFACE_RATE",
    "TOP",
    "VERDICT_WORDS",
    "ZONES_END",
    "ZONE_WORDS",
]

RATE_BITS = const(18)
FLOW_BITS = const(8)
MAX_RATE = const(1 << (RATE_BITS - 1))
WEIGHT_BITS = const(4)  # a weight is the inverse of a flow's covariance in px², with a trace under 2^11
MAX_ERROR = const(8 << FLOW_BITS)  # a product with a larger one could overflow
MAX_COST = const(1 << 20)
MAX_PIVOT_PX = const(64)
CELL = const(4)  # pixels a side
KEEP = const(150)  # in Q8: the share of its past that a cell keeps from one frame to the next

# Offsets into a surface, whose flow is its slide plus its rate times the way from the pivot.
SLIDE_U = const(0)  # in Q10
SLIDE_V = const(1)
SURFACE_RATE = const(2)
SURFACE_WORDS = const(3)
NO_SURFACE = const(-1 << 20)  # in place of a rate

# Offsets into the state. Python sets those up to INTERVAL.
FRAME_WIDTH = const(0)
FIRST_PIXEL = const(1)  # where the images are cut from the working frame
IMAGE_WIDTH = const(2)
IMAGE_HEIGHT = const(3)
CENTRE_X = const(4)  # of the working frame, in half pixels of the images
CENTRE_Y = const(5)
HOME_X = const(6)  # the optical axis, from that centre, in Q10
HOME_Y = const(7)
CURVE = const(8)  # 2^24 over the square of the focal length
ZONES_END = const(9)
SAMPLES = const(10)  # an offset: room for the largest zone's cells, and for the vectors
OLD_IMAGE = const(11)
NEW_IMAGE = const(12)
INTERVAL = const(13)  # this one over the last, in Q14
GAIN = const(14)  # the change of exposure, in Q14
PIVOT_X = const(15)  # where the camera is heading, from the centre, in Q10
PIVOT_Y = const(16)
PIVOT_AGE = const(17)  # in frames
TURN_U = const(18)  # the flow at the pivot, which is the camera's rotation, in Q10
TURN_V = const(19)
TURN_ROLL = const(20)  # in Q18
FLOOR = const(21)  # the floor's rate for each half pixel below the pivot, in Q22
MAIN_RATE = const(22)  # of the main surface, as slow to change as the cells are
IS_PLANE = const(23)  # whether the vectors all lie on the main surface
MEMORY = const(24)  # how many frames' worth the cells hold, in Q8
IS_FACING = const(25)  # and whether that faces the camera, as a floor does not
HAS_FIT = const(26)
BEND = const(27)  # CURVE, or as much of it as a plane shows: a slide that is no turn has none
CHORD = const(28)  # the rate that the roll seems to give
KEPT = const(29)  # KEEP, or 0 around a frame with no fit, which may be a cut
SHAPE = const(30)  # how much such a plane has stretched of late, as a rolling shutter makes it
IS_CLEAN = const(31)  # a plane that leaves no vector any doubt
TRIAL = const(32)  # a surface
SCRATCH = const(TRIAL + SURFACE_WORDS)
HEADER_WORDS = const(SCRATCH + 64)

# Offsets into a zone. The first is the one ahead.
RATE = const(0)
RATE_VARIANCE = const(1)  # in Q36; 0 if the rate is unknown
LEFT = const(2)  # of its first cell, in the images
TOP = const(3)
COLUMNS = const(4)
ROWS = const(5)
BAND_ROWS = const(6)  # those in the middle third of the height; the rest only add to what stands in these
PITCH = const(7)  # from row to row, in pixels
CELLS = const(8)  # an offset
AGE = const(9)  # frames for which the rate has been borne out
MISSES = const(10)  # frames since then
LEAD = const(11)  # of its rate over the main surface's, on average
IS_APART = const(12)  # from a main surface that is a plane, so that it is worth expecting when it is lost
BACKGROUND = const(13)  # the surface that most cells lie on
OBSTACLE = const(BACKGROUND + SURFACE_WORDS)  # a sooner one
ZONE_WORDS = const(OBSTACLE + SURFACE_WORDS)

# A zone's verdict is its rate and that rate's variance, or else this in place of the variance.
VERDICT_WORDS = const(2)
MAIN_SURFACE = const(-1)  # there is nothing here but the surface that the tracker has fitted, and its fit is better

# Offsets into a cell: its flow less the camera's rotation, in Q10, and its weight, both over the last few frames.
CELL_U = const(0)
CELL_V = const(1)
CELL_XX = const(2)
CELL_XY = const(3)
CELL_YY = const(4)
CELL_WORDS = const(5)

# Offsets into a sample: a cell or a vector, made ready for fitting.
AT_X = const(0)  # half pixels from the pivot
AT_Y = const(1)
FLOW_U = const(2)
FLOW_V = const(3)
SURE_XX = const(4)
SURE_XY = const(5)
SURE_YY = const(6)
FLOOR_COST = const(7)
KNOWN_COST = const(8)  # under the best of the surfaces so far; -1 if the cell shows nothing
COST = const(9)  # under the trial
SAMPLE_WORDS = const(10)


def from_pivot(half_pixels: int, centre: int, pivot: int) -> int:
    return half_pixels - centre - ((pivot + 256) >> 9)


def turn_at(state: ptr32, x: int, y: int) -> tuple[int, int]:
    """The flow that the camera's rotation gives at x, y half pixels from the pivot, in Q10."""
    along = ((state[TURN_U] >> 3) * x + (state[TURN_V] >> 3) * y) >> 6
    spread = clamped((along * state[BEND]) >> 8, MAX_RATE) + state[CHORD]  # the side that it turns from expands
    roll = state[TURN_ROLL]
    return state[TURN_U] + ((spread * x - roll * y) >> 9), state[TURN_V] + ((spread * y + roll * x) >> 9)


def pull(state: ptr32, sample: int, u: int, v: int) -> tuple[int, int]:
    """A sample's weight times u, v."""
    across = state[sample + SURE_XX] * u + state[sample + SURE_XY] * v
    return across, state[sample + SURE_XY] * u + state[sample + SURE_YY] * v


def error(state: ptr32, sample: int, slide_u: int, slide_v: int, rate: int) -> tuple[int, int]:
    u = state[sample + FLOW_U] - (((slide_u << 9) + rate * state[sample + AT_X]) >> 11)
    v = state[sample + FLOW_V] - (((slide_v << 9) + rate * state[sample + AT_Y]) >> 11)
    return u, v


def cost(state: ptr32, sample: int, slide_u: int, slide_v: int, rate: int) -> int:
    u, v = error(state, sample, slide_u, slide_v, rate)
    if uint((u + MAX_ERROR) | (v + MAX_ERROR)) >= uint(2 * MAX_ERROR):
        return MAX_COST
    across, down = pull(state, sample, u, v)
    return ((across >> FLOW_BITS) * u + (down >> FLOW_BITS) * v) >> FLOW_BITS


def own_rate(state: ptr32, sample: int) -> int:
    """The rate that best explains a sample, if it flows straight from the pivot."""
    x, y = state[sample + AT_X], state[sample + AT_Y]
    across, down = pull(state, sample, x, y)
    excess = excess_bits(abs(across) | abs(down), 10)
    across, down = shifted(across, excess), shifted(down, excess)
    along = across * state[sample + FLOW_U] + down * state[sample + FLOW_V]
    return ratio(along, max(across * x + down * y, 1) << 6) << 3
