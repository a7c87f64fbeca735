"""`midge.MarkerTracker`."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from midge.codes import Codes, as_markers, prophesee_book
from midge.copying import Copyable
from midge.errors import InputError
from midge.events import Events, as_events
from midge.labeling.filter import LabelingFilter
from midge.markers import pipeline
from midge.markers.classification import register
from midge.markers.flashes import EARLINESS_US
from midge.markers.state import MAX_WINDOW_US, NONE, ROW_DTYPE, STATE, TRACKS

if TYPE_CHECKING:
    from midge.board.link import Board

__all__ = ["ROW_DTYPE", "TRACK_DTYPE", "MarkerTracker"]

TRACK_DTYPE = np.dtype([*ROW_DTYPE.descr, ("age_us", "<i8"), ("lost", "?")])
LOST_AFTER_US, LOST_AFTER_GAPS = 10_000, 3
_LEAST_WINDOW_US, _NEVER_US = 40, 2**61


class MarkerTracker(Copyable):
    """Says which LED is where, with a row for each blink seen.

    `codes` is a codes file or a list of markers, and replaces the built-in book; so does `prophesee`. Patterns that are
    in neither get ids from -1 down, unless `learn` is off. With `mains="none"`, lamps are learned too. With a `board`,
    the labeling filter also runs there, and a difference raises MismatchError.
    """

    def __init__(
        self,
        width: int,
        height: int,
        codes: Codes = None,
        *,
        mains: str = "auto",
        learn: bool = True,
        prophesee: bool = False,
        window_us: int = 75,
        board: "Board | None" = None,
    ) -> None:
        if mains not in ("auto", "none"):
            raise InputError(f'mains is "auto" or "none", not {mains!r}')
        if prophesee and codes is not None:
            raise InputError("give either codes or Prophesee's code, not both")
        self.markers = prophesee_book() if prophesee else as_markers(codes)
        if not self.markers:
            raise InputError("the list of codes is empty; leave it out to use the built-in book")
        self._registered_us = {marker.id: marker.pattern_us for marker in self.markers}
        self._filter = LabelingFilter(width, height, window_us, board)
        self.width, self.height = self._filter.width, self._filter.height
        self._make_state(STATE)
        state = self._state
        state["width"], state["height"], state["learn"], state["reject_mains"] = width, height, learn, mains == "auto"
        register(state, self.markers, periods=2 if prophesee else 1)  # Prophesee's words carry no check
        gaps_us = state["patterns"]["gaps_us"][: len(self.markers)]
        state["window_us"] = np.clip(0.7 * gaps_us[gaps_us > 0].min(), _LEAST_WINDOW_US, MAX_WINDOW_US)
        state["earliness"] = np.exp(-np.arange(len(state["earliness"])) / EARLINESS_US)
        state["oldest"] = state["newest"] = 1  # an unused cell names flash 0
        state["districts"] = state["tracks"]["district"] = state["tracks"]["pattern"] = NONE
        state["tracks"]["slot"] = np.arange(TRACKS)
        self._now_us = self._last_event_us = 0

    def _make_state(self, dtype: np.dtype[Any]) -> None:
        self._states = np.zeros(1, dtype)
        self._state = self._states[0]
        self._rows, self._row_count = self._state["rows"], self._states["row_count"]

    def __getstate__(self) -> tuple[Any, ...]:
        """Views of the state would come apart from it. Its tens of megabytes of zeros are left out."""
        views = ("_states", "_state", "_rows", "_row_count")
        words = self._states.view(np.uint64)
        places = np.flatnonzero(words != 0).astype(np.uint32)
        others = {name: value for name, value in vars(self).items() if name not in views}
        return others, self._states.dtype, places, words[places]

    def __setstate__(self, saved: tuple[Any, ...]) -> None:
        others, dtype, places, words = saved
        vars(self).update(others)
        self._make_state(dtype)
        self._states.view(np.uint64)[places] = words

    @property
    def events_in(self) -> int:
        return self._filter.events_in

    def process(self, packet: Events, *, until_us: int | None = None) -> NDArray[Any]:
        """The rows of the blinks that are now complete, in order of time. A blink takes up to 0.5 ms of events.

        A live source may also say that no more events will come before `until_us`.
        """
        events = as_events(packet)
        kept = self._filter.process(events)
        if len(events):
            self._now_us = self._last_event_us = events["t"].item(-1)
        if until_us is not None:
            self._now_us = max(self._now_us, int(until_us))
        held_us = self._filter.window_us * 65 // 64 + 1  # the filter holds nothing older
        if self._now_us - self._last_event_us > held_us:
            return self._run(np.concatenate([kept, self._filter.flush()]), self._now_us)
        return self._run(kept, self._last_event_us - held_us)

    def flush(self) -> NDArray[Any]:
        """At the end of the stream: the rows of its last 0.5 ms."""
        return self._run(self._filter.flush(), self._now_us + _NEVER_US)

    def tracks(self, t_us: int | None = None) -> NDArray[Any]:
        """Each marker seen so far, by id, as it is at `t_us`; by default, at the last event or `until_us`.

        `age_us` is the time since its last row. Until it is `lost` it moves on at its velocity; then it stays where it
        was last seen.
        """
        t_us = self._now_us if t_us is None else t_us
        patterns = self._state["patterns"][: self._state["registered"] + self._state["learned"]]
        patterns = patterns[["latest", "longest_gap_us"]][patterns["latest"]["period_us"] > 0]
        patterns = patterns[np.argsort(patterns["latest"]["id"])]
        tracks = np.zeros(len(patterns), TRACK_DTYPE)
        tracks[list(ROW_DTYPE.names or ())] = patterns["latest"]
        tracks["age_us"] = t_us - tracks["t_us"]
        tracks["t_us"] = t_us
        tracks["lost"] = tracks["age_us"] > np.maximum(LOST_AFTER_US, LOST_AFTER_GAPS * patterns["longest_gap_us"])
        ahead_s = np.where(tracks["lost"], 0, tracks["age_us"] / 1e6)
        tracks["x"] += ahead_s * tracks["vx"]
        tracks["y"] += ahead_s * tracks["vy"]
        return tracks

    def pattern_us(self, marker_id: int) -> tuple[int, ...]:
        """On, off, on, off: as registered, or as learned. Empty for an id that is not known."""
        if marker_id >= 0:
            return self._registered_us.get(marker_id, ())
        learned = self._state["patterns"][self._state["registered"] :][: self._state["learned"]]
        for pattern in learned[learned["id"] == marker_id]:
            widths_us, gaps_us = (pattern[name][: pattern["pulses"]] for name in ("widths_us", "gaps_us"))
            widths_us = widths_us.clip(0, gaps_us)
            return tuple(np.rint([widths_us, gaps_us - widths_us]).T.astype(int).ravel().tolist())
        return ()

    def _run(self, events: Events, until_us: int) -> NDArray[Any]:
        index, parts = 0, []
        while index >= 0:
            index = pipeline.run(self._states, events, index, until_us)
            parts.append(self._rows[: self._row_count.item()].copy())
        return parts[0] if len(parts) == 1 else np.concatenate(parts)
