"""`midge.LabelingFilter`."""

import operator
import struct
from typing import TYPE_CHECKING

import numpy as np

from midge.board.stage import connected, most_input_bytes, open_stage
from midge.copying import Copyable
from midge.errors import InputError
from midge.events import EVENT_DTYPE, NO_EVENTS, Events, as_events, check_sensor
from midge.labeling import packing
from midge_core import protocol
from midge_core.labeling import MAX_WINDOW_TICKS
from midge_core.stages import COUNT_BITS

if TYPE_CHECKING:
    from midge.board.link import Board

MAX_WINDOW_US = 100_000


class LabelingFilter(Copyable):
    """Keeps events that have a neighbour of their polarity whose group's mean time is within `window_us`.

    An event can wait up to one window for its neighbour, so it may come out with a later packet, or from `flush`.
    With a `board`, each packet also runs there, and a difference raises MismatchError.
    """

    def __init__(self, width: int, height: int, window_us: int = 50, board: "Board | None" = None) -> None:
        check_sensor(width, height)
        if not 0 <= window_us <= MAX_WINDOW_US or window_us % 1:
            raise InputError(f"the window is a whole number of µs from 0 to {MAX_WINDOW_US}, not {window_us}")
        self.width, self.height, self.window_us = operator.index(width), operator.index(height), int(window_us)
        self._tick_shift = (self.window_us // (MAX_WINDOW_TICKS + 1)).bit_length()
        self._window = self.window_us >> self._tick_shift
        self._step = most_input_bytes(connected(board)) // 4
        self._events_seen = self._previous_us = self._decided = 0
        self._held, self._held_words, self._new = NO_EVENTS, np.empty(0, np.uint32), NO_EVENTS
        settings = struct.pack(protocol.FILTER_SETTINGS, self._window, self._tick_shift, self._step)
        self._stage = open_stage(protocol.FILTER, settings, board, self._describe)

    @property
    def events_in(self) -> int:
        return self._events_seen + self._stage.unsent

    def process(self, packet: Events) -> Events:
        """The events that are now known to pass, in their order."""
        if not len(events := as_events(packet)):
            return events
        words, step = np.empty(len(events), np.uint32), self._step
        if not packing.pack(events, words, self._previous_us, self._tick_shift, self._window, self.width, self.height):
            t_us, x, y, _ = events[(events["x"] >= self.width) | (events["y"] >= self.height)][0]
            raise InputError(f"the event at t={t_us} µs, x={x}, y={y} is outside the {self.width}x{self.height} sensor")
        self._previous_us = events["t"].item(-1)
        if len(events) <= step:
            return self._filter(events, words)
        kept, count = np.empty(len(self._held) + len(events), EVENT_DTYPE), 0
        for start in range(0, len(events), step):
            piece = self._filter(events[start : start + step], words[start : start + step])
            kept[count : (count := count + len(piece))].view(np.uint8)[:] = piece.view(np.uint8)  # faster than by field
        kept.resize(count, refcheck=False)
        return kept

    def flush(self) -> Events:
        """At the end of the stream: those of the waiting events that pass."""
        held, self._held, self._held_words = self._held, NO_EVENTS, self._held_words[:0]
        return held.compress(np.frombuffer(self._stage.kernel.keep, np.bool_, len(held), self._decided))

    def _filter(self, events: Events, words: packing.Words) -> Events:
        held, self._new = self._held, events
        self._stage.run(words, len(held) << COUNT_BITS | len(events))
        keep = np.frombuffer(self._stage.kernel.keep, np.uint8, len(held) + len(events))
        words = np.concatenate((self._held_words, words))
        self._decided = decided = packing.count_decided(words, keep, self._window)
        self._held, self._held_words, self._new = np.empty(len(keep) - decided, EVENT_DTYPE), words[decided:], NO_EVENTS
        self._events_seen += len(events)
        kept = np.empty(np.count_nonzero(keep[:decided]) + 1, EVENT_DTYPE)
        packing.release(held, events, keep, decided, kept, self._held)
        return kept[:-1]

    def _describe(self, ours: bytes, theirs: bytes) -> tuple[int, str]:
        keeps, their_keeps = (
            np.unpackbits(np.frombuffer(bits, np.uint8), bitorder="little") for bits in (ours, theirs)
        )
        wrong, events = np.flatnonzero(keeps != their_keeps), np.concatenate([self._held, self._new])
        t_us, x, y, polarity = events[min(wrong[0], len(events) - 1)]  # the last byte has spare bits
        return len(wrong), (
            f"event {self._events_seen - len(self._held) + wrong[0]} (t={t_us} µs, x={x}, y={y}, p={polarity}): "
            f"the board {'drops' if keeps[wrong[0]] else 'keeps'} it, and the host does not"
        )
