"""Makes time monotonic. This is the only place that does; docs/files.md gives the rules in words."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from midge._packets import is_ordered
from midge.errors import InputError, MidgeError
from midge.events import MAX_TIME_US

JITTER_US = 50_000  # a longer step, either way, is a leap
LOOKAHEAD = 16  # a leap is judged by the stamp this many places later, so up to this many wild stamps are caught
RETURN_US = 1_000_000  # that stamp is back on the old clock if it is at most this much later


def _with_failure(packets: Iterable[NDArray[Any]], failures: list[MidgeError]) -> Iterator[NDArray[Any]]:
    """An error only ends the packets, so that the rows held over still come before it."""
    try:
        yield from packets
    except MidgeError as error:
        failures.append(error)


class Clock:
    """One pass over one stream of structured arrays with a field `t`, which is mended in place."""

    def __init__(self, wrap_us: int | None = None) -> None:
        self.steps_back = 0
        self._wrap_us = wrap_us
        self._started = False
        self._offset_us = 0  # from stamps to mended time; grows at each wrap and reset
        self._highest = 0  # the stamp that stands for the latest mended time
        self._previous = 0

    def mend(self, packets: Iterable[NDArray[Any]], *, live: bool = False) -> Iterator[NDArray[Any]]:
        """Rows whose time depends on stamps yet to come are held over to the next packet.

        If `live`, an empty packet says that none is coming soon: it releases them, or is passed on.
        """
        held = None
        for packet in _with_failure(packets, failures := list[MidgeError]()):
            rows = packet if held is None else np.concatenate((held, packet))
            quiet = live and not len(packet)
            done = self._checked_advance(rows["t"], final=quiet) if len(rows) else 0
            held = rows[done:] if done < len(rows) else None
            if done or quiet:
                yield rows[:done]
        if held is not None:
            self._checked_advance(held["t"], final=True)
            yield held
        if failures:
            raise failures[0]

    def _checked_advance(self, t: NDArray[np.int64], final: bool) -> int:
        try:
            done = self._advance(t, final)
            if not done or -MAX_TIME_US < t.item(0) <= t.item(done - 1) < MAX_TIME_US:
                return done
        except OverflowError:
            pass
        raise InputError("has a time past 2^62 µs; check that the copy is whole, or give --time-unit")

    def _advance(self, t: NDArray[np.int64], final: bool) -> int:
        """Mend as many leading stamps as can be judged, and return how many."""
        if not self._started:
            if len(t) <= 2 * LOOKAHEAD and not final:
                return 0
            self._start(t[: 2 * LOOKAHEAD + 1].tolist())
        ordered = is_ordered(t, self._highest)
        stamps = t if ordered and not self._offset_us else t.copy()  # `t` is about to change
        highest = stamps if ordered else np.maximum(np.maximum.accumulate(stamps), self._highest)
        if not ordered and (highest - stamps).max() > JITTER_US:
            return self._advance_through_leaps(t, final)

        before_tail = highest.item(-LOOKAHEAD - 1) if len(t) > LOOKAHEAD else self._highest
        done = len(t) if final or highest.item(-1) - before_tail <= JITTER_US else max(len(t) - LOOKAHEAD, 0)
        if done:
            if not ordered:
                self.steps_back += int(np.count_nonzero(np.diff(stamps[:done], prepend=self._previous) < 0))
            elif stamps.item(0) < self._previous:  # the stamp before was wild
                self.steps_back += 1
            if self._offset_us or not ordered:
                t[:done] = highest[:done] + self._offset_us
            self._highest, self._previous = highest.item(done - 1), stamps.item(done - 1)
        return done

    def _start(self, head: list[int]) -> None:
        """Start at the first stamp that is not far ahead of the ones that follow it."""
        middle = head[len(head) // 2]
        self._highest = next(
            stamp
            for stamp in head
            if stamp <= middle + JITTER_US or (self._wrap_us and 0 <= middle + self._wrap_us - stamp <= RETURN_US)
        )
        self._previous = head[0]
        self._started = True

    def _advance_through_leaps(self, t: NDArray[np.int64], final: bool) -> int:
        stamps: list[int] = t.tolist()
        mended = []
        for index, stamp in enumerate(stamps):
            if abs(stamp - self._highest) <= JITTER_US:
                self._highest = max(self._highest, stamp)
            elif final or index + LOOKAHEAD < len(stamps):
                self._leap(stamp, later=stamps[min(index + LOOKAHEAD, len(stamps) - 1)])
            else:
                break
            self.steps_back += stamp < self._previous
            self._previous = stamp
            mended.append(self._highest + self._offset_us)
        t[: len(mended)] = mended
        return len(mended)

    def _leap(self, stamp: int, later: int) -> None:
        drop_us = self._highest - stamp
        comes_back = -JITTER_US <= later - self._highest <= RETURN_US
        if comes_back and (drop_us > 0 or stamp - later > JITTER_US):
            return  # a wild stamp: the clock stays where it is
        if self._wrap_us and self._wrap_us // 2 < drop_us <= self._wrap_us:
            self._offset_us += self._wrap_us
            self.steps_back -= stamp < self._previous  # a wrap is no fault
        elif drop_us > 0:
            self._offset_us += drop_us  # a reset: carry on from the latest time
        self._highest = stamp
