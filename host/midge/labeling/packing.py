"""The host's loops on either side of the kernel: events to words, and keep-flags back to events."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from midge.events import Events
from midge.jit import inline, kernel, step
from midge_core._kernels import RING, TICK_BITS
from midge_core.labeling import event_word

Words = NDArray[np.uint32]
_event_word: Any = inline(event_word)
TICK_MASK = (1 << TICK_BITS) - 1


@kernel
def pack(
    events: Events, words: NDArray[np.uint32], previous_us: int, tick_shift: int, window: int, width: int, height: int
) -> bool:
    """Returns whether every event is on the sensor. A small step back in time is no gap; a large one is a pause."""
    previous, outside = previous_us >> tick_shift, np.int64(0)
    for index in range(len(events)):
        event = events[index]
        x, y, now = np.int64(event["x"]), np.int64(event["y"]), event["t"] >> tick_shift
        ticks = now - previous
        if ticks < 0:
            ticks = 0 if ticks >= -window else window + 1
        words[index] = _event_word(x, y, np.int64(event["p"] != 0), ticks, window)
        outside |= (width - 1 - x) | (height - 1 - y)
        previous = now
    return bool(outside >= 0)


@kernel
def count_decided(words: NDArray[np.uint32], keep: NDArray[np.uint8], window: int) -> int:
    """How many events, from the first on, have passed or can no longer pass."""
    decided, ticks = len(words), 0
    while decided > max(len(words) - RING, 0) and ticks <= window:
        decided -= 1
        ticks += words[decided] & TICK_MASK
    while decided < len(words) and keep[decided]:
        decided += 1
    return decided


@step
def _gather(events: Events, keep: NDArray[np.uint8], kept: Events, count: int) -> int:
    for index in range(len(keep)):
        kept[count] = events[index]  # copying every event beats a branch that cannot be predicted
        count += keep[index]
    return count


@kernel
def release(held: Events, new: Events, keep: NDArray[np.uint8], decided: int, kept: Events, still_held: Events) -> None:
    """Of the held and then the new events, the first `decided` are kept or dropped. `kept` has one spare place."""
    split = min(decided, len(held))
    _gather(new, keep[split:decided], kept, _gather(held, keep[:split], kept, 0))
    for index in range(decided, len(keep)):
        still_held[index - decided] = held[index] if index < len(held) else new[index - len(held)]
