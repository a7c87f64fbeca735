"""`board:` and `board:PORT`: an OpenMV's own frame sensor or GENX320."""

import time
import weakref
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from midge.board.link import connect
from midge.board.sensing import Sensing
from midge.errors import BoardError, InputError
from midge.events import NO_EVENTS, Events, from_columns
from midge.sources.base import Hints, Meter, Picture, Size, Source
from midge_core.protocol import ALL_EVENTS, ALL_FRAMES, FRAME_CLOCK_MASK, FRAME_SIZES

_EVENT = np.dtype([("t", "<u4"), ("x_and_p", "<u2"), ("y", "<u2")])


def open_device(port: str, hints: Hints) -> Source:
    sizes = [(width, height) for _, width, height in FRAME_SIZES]
    if hints.resize not in (None, *sizes):
        choices = ", ".join(f"{width}x{height}" for width, height in sorted(sizes))
        raise InputError(f"a board's sensor is set to a size, and not scaled; give --resize one of {choices}")
    with ExitStack() as unless_usable:
        board = unless_usable.enter_context(connect(port or "auto"))
        sensing = board.sensing = Sensing(board, sizes.index(hints.resize) if hints.resize else 0)
        event_size, frame_size = _probe(sensing, ALL_EVENTS), _probe(sensing, ALL_FRAMES)
        if not event_size and not frame_size:
            raise BoardError(
                f"the board on {board.port} ({board.info.name}) has no sensor that midge can read. That takes an "
                "OpenMV with firmware 5. To run the kernels on this board, give a recording and --board"
            )
        if frame_size and hints.resize not in (None, frame_size):
            raise InputError(f"its sensor gives {frame_size[0]}x{frame_size[1]} for that --resize; leave it out")
        unless_usable.pop_all()
    hints.meter.counts_drops = True
    source = Source(
        f"the sensor of {board.info.name}",
        event_size,
        partial(_packets, sensing, hints.meter) if event_size else None,
        partial(_pictures, sensing, hints.meter) if frame_size else None,
        board=board,
        frame_size=frame_size,
    )
    weakref.finalize(source, board.close)
    return source


def _probe(sensing: Sensing, kind: int) -> Size | None:
    sensing.start(kind)
    return sensing.size if all(sensing.size) else None


class _Unwrapper:
    """The filter may keep nothing for hours, so the host's clock tells how often the board's has wrapped."""

    def __init__(self, period_us: int) -> None:
        self._period_us = period_us
        self._ahead_us: int | None = None  # the board's clock, of the host's

    def unwrap(self, stamps_us: NDArray[Any]) -> NDArray[np.int64]:
        host_us, half_us = time.monotonic_ns() // 1000, self._period_us // 2
        expected_us = int(stamps_us[0]) if self._ahead_us is None else host_us + self._ahead_us
        t_us = (stamps_us.astype(np.int64) - expected_us + half_us) % self._period_us + expected_us - half_us
        self._ahead_us = int(t_us[-1]) - host_us
        return t_us


def _packets(sensing: Sensing, meter: Meter) -> Iterator[Events]:
    if not sensing.reads_events:
        sensing.start(ALL_EVENTS)
    clock = _Unwrapper(1 << 32)
    while True:
        step = sensing.step()
        meter.dropped += step.dropped
        if len(sent := np.frombuffer(step.output, _EVENT)):
            yield from_columns(clock.unwrap(sent["t"]), sent["x_and_p"] & 0x7FFF, sent["y"], sent["x_and_p"] >> 15)
        else:
            yield NO_EVENTS


def _pictures(sensing: Sensing, meter: Meter) -> Iterator[Picture]:
    """Once a job runs on the board, the pixels are those of the last frame that was sent."""
    if sensing.reads_events:
        sensing.start(ALL_FRAMES)
    clock, pixels = _Unwrapper(FRAME_CLOCK_MASK + 1), np.zeros(sensing.size[::-1], np.uint8)
    while True:
        step = sensing.step()
        meter.dropped += step.dropped
        if step.input is not None:
            pixels = np.frombuffer(step.input, np.uint8).reshape(pixels.shape)
        yield clock.unwrap(np.array([step.t_us])).item(), pixels
