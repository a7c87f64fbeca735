"""All that the tracker remembers, as one record of fixed size, so that compiled functions pass one pointer.

The record is sized for the largest sensor and book. Pages that are never written take no memory. Times are µs on the
tracker's own clock, which starts at its first event.
"""

from typing import Any, TypeAlias

import numpy as np

from midge.codes import MAX_MARKERS, MAX_PULSES
from midge.events import MAX_SENSOR_SIDE_PX

# Records of the types below.
State: TypeAlias = Any
Flash: TypeAlias = Any
Track: TypeAlias = Any
Pattern: TypeAlias = Any

ROW_DTYPE = np.dtype(
    [("t_us", "<i8"), ("id", "<i8")] + [(name, "<f4") for name in ("x", "y", "vx", "vy", "radius", "period_us")]
)
NONE = -1
RISES, FLASHES, TRACKS, HISTORY, ROWS, NEAR = 1024, 4096, 4096, 128, 4096, 64
MAX_LEARNED = 512
MAX_WINDOW_US = 300
CELL_SHIFT, DISTRICT_SHIFT = 1, 4  # flashes are joined on a grid of 2 px, and tracks are found on one of 16 px
SKIP_DEPTH = 8


def _record(floats: str = "", integers: str = "", **others: Any) -> np.dtype[Any]:
    fields = [(name, "f8") for name in floats.split()] + [(name, "i4") for name in integers.split()]
    return np.dtype(fields + list(others.items()), align=True)


# Its last ON event, and the start of its last two dark spells: a short pulse is over before its flash closes.
PIXEL = _record(on_us="u4", fall_us="u4", earlier_fall_us="u4")
RISE = _record(t_us="i8", x="u2", y="u2", on_age_us="u4", fall_age_us="u4")
FLASH = _record(
    # The sums of eq. 3.37 while it is open; then its features.
    floats="first_us m00 m10 m01 m20 m02 m11 early early_x early_y again still_lit onset_us x y radius_px",
    integers="first_pixel disc relit",
    parent="u4",
    deadline_us="i8",
)
TRACK = _record(
    floats="expires_us t_us x y vx vy ax ay radius_px size "
    "p00 p01 p02 p11 p12 p22 jerk drift_x drift_y "  # see motion.py
    "blink_us blink_x blink_y glow_us solidity "  # of its last blink, and of any flash since
    "due_us rate strays",  # see phase.py
    integers="slot district previous next blinks first_pixel pattern pulse doubt guesses misses silences was_odd "
    "reflection relearning",
)
BLINK = _record(gap_us="f4", width_us="f4")  # the time since the blink before, and how long that one lasted
PATTERN = _record(
    floats="period_us longest_gap_us",
    integers="id pulses needed plain_pair owner",
    latest=ROW_DTYPE,
    gaps_us=("f4", MAX_PULSES),  # from each rising edge to the next
    widths_us=("f4", MAX_PULSES),
)
READING = _record(integers="pattern pulse", skips=("i4", SKIP_DEPTH))
STATE = _record(
    floats="tolerance_us longest_gap_us",
    integers="width height window_us started learn reject_mains registered learned next_id reading_count "
    "least_needed deepest row_count next_slot",
    origin_us="i8",
    now_us="i8",
    oldest="u4",  # the open flashes are numbered from `oldest` up to `newest`, which is not one of them
    newest="u4",
    earliness=("f8", 2 * MAX_WINDOW_US),
    near=("i4", NEAR),
    rises=(RISE, RISES),
    rows=(ROW_DTYPE, ROWS),
    flashes=(FLASH, FLASHES),
    tracks=(TRACK, TRACKS),
    districts=("i4", (MAX_SENSOR_SIDE_PX >> DISTRICT_SHIFT) ** 2),
    patterns=(PATTERN, MAX_MARKERS + MAX_LEARNED),
    history=(BLINK, TRACKS * HISTORY),
    readings=(READING, MAX_MARKERS * MAX_PULSES),
    cells=("u4", ((MAX_SENSOR_SIDE_PX >> CELL_SHIFT) + 3) ** 2),
    pixels=(PIXEL, MAX_SENSOR_SIDE_PX**2),
)
