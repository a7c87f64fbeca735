"""The labeling filter, on events packed into words."""

import struct

from midge_core import _kernels
from midge_core._kernels import HELD, LABELING_WORDS, ROW, TICK_BITS, WINDOW

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from typing import Any

MAX_WINDOW_TICKS = (1 << TICK_BITS) - 2


def event_word(x: int, y: int, polarity: int, ticks: int, window_ticks: int) -> int:
    """`ticks` is the time since the last event. Any gap longer than the window ends all groups, so it is cut short."""
    key = (2 * (y + 2) + polarity) * ROW + x  # two spare rows keep a neighbour's tag apart from an empty bucket's
    return key << TICK_BITS | min(ticks, window_ticks + 1)


class LabelingFilter:
    """Its state has one size for every sensor up to 2048×2048. A tick is a microsecond unless you choose otherwise."""

    def __init__(self, window_ticks: int = 50, kernels: "Any" = _kernels) -> None:
        if not 0 <= window_ticks <= MAX_WINDOW_TICKS:
            raise ValueError(f"the window is 0 to {MAX_WINDOW_TICKS} ticks, not {window_ticks}")
        self.state = bytearray(4 * LABELING_WORDS)
        struct.pack_into("<i", self.state, 4 * WINDOW, window_ticks)
        self._label_events = kernels.label_events

    def mark(self, words: "Any", count: int, keep: "Any", held: int = 0) -> None:
        """Set keep[held + i] to 1 if event i of `words` passes, else to 0. Allocates nothing.

        An event can still pass until the window has gone by. Put the flags of such earlier events at the front of
        `keep` and their number in `held`, and they are raised here.
        """
        if count < 0 or held < 0:
            raise ValueError("a count of events is negative")
        # These raise unless both are buffers with that many bytes. Native code would take even a list for one.
        struct.unpack_from("", words, 4 * count)
        struct.pack_into("", keep, held + count)
        struct.pack_into("<i", self.state, 4 * HELD, held)
        self._label_events(words, count, self.state, keep)
