"""The tracker's loop. Flashes close at times that depend on the events alone, so packets may be cut anywhere.

It is apart from tracker.py so that a change to the filter or the board, which that imports, does not recompile it.
"""

from typing import Any

from numpy.typing import NDArray

from midge.events import Events
from midge.jit import kernel, step
from midge.markers import flashes
from midge.markers.assignment import MOST_RADIUS_PX, assign
from midge.markers.state import NEAR, ROWS, State

START_US = 2**30  # on the tracker's clock, so that a pixel's zeros lie long ago
RESTART_PAUSE_US = 2**27


@step
def _close_flashes(state: State, until_us: int) -> bool:
    """Returns False if it stopped because the rows are full."""
    while state.oldest != state.newest:
        flash = flashes.numbered(state, state.oldest)
        if flash.deadline_us > until_us:
            break
        if state.row_count > ROWS - NEAR - 1:
            return False
        if flash.parent == state.oldest and flashes.is_transition(flash):
            flashes.measure(flash)
            if flash.radius_px <= MOST_RADIUS_PX:
                assign(state, flash)
        state.oldest += 1
    return True


@step
def _run(state: State, events: Events, index: int, until_us: int) -> int:
    state.row_count = 0
    if len(events) and not state.started:
        state.started, state.origin_us, state.now_us = True, events[0]["t"] - START_US, START_US
    while True:
        done = index == len(events)
        next_us = (until_us if done else events[index]["t"]) - state.origin_us
        restart = not done and next_us < state.now_us - flashes.STEP_BACK_US
        if not _close_flashes(state, state.now_us + RESTART_PAUSE_US if restart else next_us):
            return index
        if done:
            return -1
        if restart:
            state.origin_us += next_us - state.now_us - RESTART_PAUSE_US
            continue
        end_us = max(next_us, state.now_us) + state.window_us
        if state.oldest != state.newest:
            end_us = flashes.numbered(state, state.oldest).deadline_us
        index, rises = flashes.find_rises(state, events, index, end_us)
        flashes.cluster_rises(state, rises)


@kernel
def run(states: NDArray[Any], events: Events, index: int, until_us: int) -> int:
    """Take the events from `index` on, then wait until `until_us`. Returns -1, or where to resume if rows fill."""
    return _run(states[0], events, index, until_us)
