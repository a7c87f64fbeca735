"""Cycles on the emulated Pico, for both board builds, each checked against the host."""

from collections.abc import Iterator

import midge
from midge.app.verify import Verification
from tools.bench.inputs import recording, scene, unseen_photos
from tools.bench.measure import Table
from tools.emulated_pico import EmulatedPico

EVENT_COUNT = 50_000


def cycles_each(board: "midge.Board") -> str:
    cycles = Verification.of(board, "inputs").cycles_each
    board.kernel_us = board.compared = 0
    return f"{cycles:,.0f}"


def column(build: str) -> dict[str, str]:
    figures = {}
    with EmulatedPico() as pico:
        midge.flash(pico.port, build=build)
        with midge.connect(pico.port) as board:
            finder = midge.CornerFinder(board=board)
            for frame in unseen_photos(160, 120):
                finder.process(frame)
            figures["corners, a frame of the unseen photos at 160×120"] = cycles_each(board)
            for name, path in (
                ("rpg_slider_depth", recording("rpg_slider")),
                ("markers_clutter", scene("markers_clutter")),
            ):
                source = midge.read(path)
                midge.LabelingFilter(source.width, source.height, board=board).process(source.events()[:EVENT_COUNT])
                figures[f"filter, an event of {name}"] = cycles_each(board)
    return figures


def tables() -> Iterator[Table]:
    native, viper = column("native"), column("viper")
    rows = [[name, native[name], viper[name]] for name in native]
    yield Table("Emulated Pico, cycles", ["Kernel", "native", "viper"], rows)
