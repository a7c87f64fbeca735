"""`midge filter`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from midge import options
from midge.job import EVENTS, EdgeCase, Job, Now, Results, Setup

if TYPE_CHECKING:
    from midge.events import Events

HOUR_US = 3600 * 10**6


class Filter(Job):
    takes, tables, on_board, kernel = "events", (EVENTS,), True, "filter"
    options = options.window(50)

    def __init__(self, setup: Setup, **window: int) -> None:
        from midge.labeling.filter import LabelingFilter

        self._filter = LabelingFilter(setup.source.width, setup.source.height, board=setup.board, **window)
        self._kept = 0

    def process(self, packet: "Events", now: Now) -> Results:
        return self._counted(self._filter.process(packet))

    def flush(self) -> Results:
        return self._counted(self._filter.flush())

    def _counted(self, kept: "Events") -> Results:
        self._kept += len(kept)
        return {EVENTS.name: kept}

    def summary(self) -> list[str]:
        events_in = self._filter.events_in
        return [f"kept {self._kept:,} of {events_in:,} events ({self._kept / max(events_in, 1):.1%})"]

    @classmethod
    def edge_cases(cls) -> Iterator[EdgeCase]:
        import numpy as np

        from midge.events import MAX_SENSOR_SIDE_PX, from_columns
        from midge_core._kernels import RING
        from midge_core.labeling import MAX_WINDOW_TICKS

        random, side = np.random.default_rng(0), MAX_SENSOR_SIDE_PX

        def case(name: str, gaps_us: Any, x: Any, y: Any, window_us: int = 50, start_us: int = 0) -> EdgeCase:
            x, y = (np.resize(axis, len(gaps_us)) for axis in (x, y))
            events = from_columns(start_us + np.cumsum(gaps_us), x, y, draw([0, 1], len(gaps_us)))
            return EdgeCase(name, events, {"window_us": window_us})

        def draw(choices: Any, count: int = 600) -> Any:
            return random.choice(choices, count)

        patch, rim, flash = np.arange(100, 106), [0, 1, side - 2, side - 1], np.arange(RING + 1000)
        yield case("bursts", draw([0, 1, 2, 3, 20]), draw(patch), draw(patch))
        yield case("the sensor's corners", draw([0, 5, 25]), draw(rim), draw(rim))
        yield case("gaps of one window", draw([0, 49, 50, 51]), draw([7, 8]), 9)
        yield case("no window", draw([0, 0, 1]), draw([7, 8]), 9, 0)
        yield case("the longest exact window", draw([0, 30, 254, 255]), draw([7, 8, 9]), draw([1, 2]), MAX_WINDOW_TICKS)
        for bits in (31, 32):
            yield case(f"time passing 2^{bits}", draw([0, 4, 9], 200), draw(patch), draw(patch), start_us=2**bits - 400)
        yield case("hours of silence", draw([0, 1, 10, HOUR_US], 200), draw([7, 8]), 9)
        yield case("a hot pixel", draw([1], 200), 5, 5)
        yield case("a flash that overfills the ring", flash // RING, flash % 64, flash // 64)
        yield case("noise everywhere", draw([0] * 20 + [1], 1500), *random.integers(0, side, (2, 1500)))


JOB = Filter
