"""Optic flow and time to contact on the emulated Pico."""

import base64
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

import midge
from midge.board.ports import open_port
from midge.board.repl import Repl, raw_repl
from midge.sim.obstacles import SECTORS, Drive
from midge.sim.zoom import Approach
from tools.bench.inputs import unseen_photos
from tools.bench.measure import Table
from tools.emulated_pico import EmulatedPico

Frame = NDArray[np.uint8]
PERIOD_US = 33_333
PIECE_BYTES = 4800
SET_UP = """
import binascii, machine, time, midge_core
frame, contact = bytearray(160 * 120), midge_core.TimeToContact(160, 120)
def timed(t_us):
    start_us = time.ticks_us()
    ttc_s = contact.update(frame, t_us).ttc_s
    return str(ttc_s), time.ticks_diff(time.ticks_us(), start_us) * (machine.freq() // 1000000)
"""
HEAP = """
import gc
def free():
    gc.collect()
    return gc.mem_free()
frame = bytearray(160 * 120)
empty = free()
from midge_core import TimeToContact, _kernels
_kernels.track
loaded = free()
contact = TimeToContact(160, 120, sectors={sectors})
contact.update(frame, 0)
"""


def send_frame(repl: Repl, frame: Frame) -> None:
    """Into the board's variable `frame`."""
    pixels = frame.tobytes()
    for start in range(0, len(pixels), PIECE_BYTES):
        piece = pixels[start : start + PIECE_BYTES]
        repl.run(f"frame[{start}:{start + len(piece)}] = binascii.a2b_base64({base64.b64encode(piece)!r})")


def whole_estimates(repl: Repl, frames: Iterable[Frame], first_us: int = 0) -> tuple[list[float], list[int]]:
    """The times to contact that `midge_core` gives on a board with no host, and the cycles of each."""
    repl.run(SET_UP)
    ttcs_s, cycles = [], []
    for index, frame in enumerate(frames):
        send_frame(repl, frame)
        ttc_s, spent = repl.evaluate(f"timed({(first_us + index * PERIOD_US) % 2**30})")
        ttcs_s.append(float(ttc_s))
        cycles.append(spent)
    return ttcs_s, cycles


def flow_cycles(board: "midge.Board", frames: Iterable[Frame], sectors: int = 0) -> list[int]:
    """Every frame is also checked against the host."""
    estimator, totals_us = midge.TimeToContact(fps=30, sectors=sectors, board=board), [board.kernel_us]
    for frame in frames:
        estimator.update(frame)
        totals_us.append(board.kernel_us)
    return [round(spent_us * board.info.clock_hz / 1e6) for spent_us in np.diff(totals_us)]


def heap_bytes(repl: Repl, sectors: int) -> tuple[int, int]:
    """What time to contact takes on a board with no host: its code, and then its buffers and objects."""
    repl.reset()
    repl.run(HEAP.format(sectors=sectors))
    code, data = repl.evaluate("(empty - loaded, loaded - free())")
    return code, data


def row(name: str, cycles: list[int], agreement: str) -> list[str]:
    return [name, f"{np.mean(cycles):,.0f}", f"{max(cycles):,}", f"{125e6 / np.mean(cycles):.0f}", agreement]


def tables() -> Iterator[Table]:
    rough = list(Approach(first_ttc=50, rough=True).frames(unseen_photos(640, 480)[60]))
    runs = {"a rough approach": rough, "scene cuts": unseen_photos(160, 120)[::9]}
    room, rows = list(Drive("pole", 0).frames()), []
    with EmulatedPico() as pico:
        midge.flash(pico.port, build="native")
        with midge.connect(pico.port) as board:
            rows += [row(f"flow vectors, {name}", flow_cycles(board, runs[name]), "every bit") for name in runs]
            for sectors in (0, SECTORS):
                rows.append(
                    row(f"flow vectors, a room, {sectors} sectors", flow_cycles(board, room, sectors), "every bit")
                )
        with open_port(pico.port) as port, raw_repl(port) as repl:
            theirs, cycles = whole_estimates(repl, rough[:10])
            heaps = [[str(sectors), *(f"{size:,}" for size in heap_bytes(repl, sectors))] for sectors in (0, SECTORS)]
        host = midge.TimeToContact()
        ours = [host.update(frame, index * PERIOD_US).ttc_s for index, frame in enumerate(rough[:10])]
        difference = np.abs(np.divide(theirs[1:], ours[1:]) - 1).max()
        rows.append(row("whole estimate, its first 10 frames", cycles, f"within {difference * 1e6:.1f} ppm"))
        midge.flash(pico.port, build="viper")
        with midge.connect(pico.port) as board:
            rows.append(
                row("flow vectors, viper build, its first 6 frames", flow_cycles(board, rough[:6]), "every bit")
            )
    header = ["From a 160×120 frame to", "Mean cycles", "Most cycles", "Frames a second", "Agrees with the host"]
    yield Table("Time to contact on the emulated Pico at 125 MHz", header, rows)
    header = ["Sectors", "Code", "Buffers and objects, without the frame"]
    yield Table("Time to contact at 160×120 on the emulated Pico: bytes of heap", header, heaps)
