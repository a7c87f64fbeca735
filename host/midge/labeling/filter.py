"""Filter packets of events with the host build, and check a board against it."""

import operator
import struct
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

import midge_core
from midge.board import connected
from midge.errors import BoardError, InputError
from midge.events import EVENT_DTYPE, Events, as_events, check_sensor
from midge.labeling import packing
from midge_core import protocol, sensing
from midge_core.labeling import MAX_WINDOW_TICKS

if TYPE_CHECKING:
    from midge.board.link import Board

MAX_WINDOW_US = 100_000


class LabelingFilter:
    """Keeps events that have a neighbour of their polarity whose group's mean time is within `window_us`.

    An event can wait up to one window for its neighbour, so it may come out with a later packet, or from `flush`.
    With a `board`, each packet also runs there, and a difference raises MismatchError.
    """

    def __init__(self, width: int, height: int, window_us: int = 50, board: "Board | None" = None) -> None:
        check_sensor(width, height)
        if not 0 <= window_us <= MAX_WINDOW_US or window_us % 1:
            raise InputError(f"the window is a whole number of µs from 0 to {MAX_WINDOW_US}, not {window_us}")
        self.width, self.height, self.window_us = operator.index(width), operator.index(height), int(window_us)
        self.events_in = 0
        self._tick_shift = (self.window_us // (MAX_WINDOW_TICKS + 1)).bit_length()
        self._window = self.window_us >> self._tick_shift
        self._kernel = midge_core.LabelingFilter(self._window)
        self._previous_us = 0
        self._held = np.empty(0, EVENT_DTYPE)
        self._held_words, self._held_keep = np.empty(0, np.uint32), np.empty(0, np.uint8)
        self._board = connected(board)
        if board and board.sensing:
            board.start(
                self, protocol.START_FILTER, struct.pack(sensing.FILTER_SETTINGS, self._window, self._tick_shift)
            )
        elif board:
            board.start(self, protocol.START_FILTER, struct.pack(protocol.FILTER_SETTINGS, self._window))

    def process(self, packet: Events) -> Events:
        """The events that are now known to pass, in their order."""
        events, held = as_events(packet), len(self._held)
        if self._board and self._board.sensing:  # the board has filtered them
            self.events_in = self._board.sensing.events_in
            return events
        if not len(events):
            return events
        words, keep = np.empty(held + len(events), np.uint32), np.empty(held + len(events), np.uint8)
        words[:held], keep[:held] = self._held_words, self._held_keep
        new_words = words[held:]
        if not packing.pack(
            events, new_words, self._previous_us, self._tick_shift, self._window, self.width, self.height
        ):
            t_us, x, y, _ = events[(events["x"] >= self.width) | (events["y"] >= self.height)][0]
            raise InputError(f"the event at t={t_us} µs, x={x}, y={y} is outside the {self.width}x{self.height} sensor")
        self._kernel.mark(new_words, len(events), keep, held)
        if self._board:
            self._check(self._board, events, words, keep)
        self._previous_us = events["t"].item(-1)
        self.events_in += len(events)
        return self._release(events, words, keep, packing.count_decided(words, keep, self._window))

    def flush(self) -> Events:
        """At the end of the stream: those of the waiting events that pass."""
        return self._release(self._held[:0], self._held_words, self._held_keep, len(self._held))

    def _release(self, events: Events, words: NDArray[np.uint32], keep: NDArray[np.uint8], decided: int) -> Events:
        kept = np.empty(np.count_nonzero(keep[:decided]) + 1, EVENT_DTYPE)
        still_held = np.empty(len(keep) - decided, EVENT_DTYPE)
        packing.release(self._held, events, keep, decided, kept, still_held)
        self._held, self._held_words, self._held_keep = still_held, words[decided:], keep[decided:]
        return kept[:-1]

    def _check(self, board: "Board", events: Events, words: NDArray[np.uint32], keep: NDArray[np.uint8]) -> None:
        if board.job is not self:
            raise BoardError(f"the board on {board.port} was interrupted or given another job; make a new filter")
        theirs = np.zeros_like(keep)
        theirs[: len(self._held)] = self._held_keep
        step = (board.info.max_payload_bytes - 2) // 4
        for start in range(len(self._held), len(words), step):
            end = min(start + step, len(words))
            first = packing.count_decided(words[:start], theirs[:start], self._window)
            request = words[start:end].tobytes() + struct.pack("<H", start - first)
            bits = board.feed(request, [(end - first + 7) // 8])
            theirs[first:end] |= np.unpackbits(np.frombuffer(bits, np.uint8), count=end - first, bitorder="little")
        board.compared += len(events)
        if len(wrong := np.flatnonzero(theirs != keep)):
            t_us, x, y, polarity = np.concatenate([self._held, events])[wrong[0]]
            raise board.mismatch(
                len(wrong),
                f"event {self.events_in - len(self._held) + wrong[0]} (t={t_us} µs, x={x}, y={y}, p={polarity}): "
                f"the board {'drops' if keep[wrong[0]] else 'keeps'} it, and the host does not",
            )
