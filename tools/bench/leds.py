"""How closely the emulated Pico's pins follow their patterns."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import midge
from midge.codes import code_book
from tests.pico_fixtures import WITHOUT_PIO, repl_of, worst_error_us, write_files
from tools.bench.measure import Table
from tools.emulated_pico import EmulatedPico

PERIODS = 50
CASES = (("PIO", 1, 200), ("PIO", 8, 200), ("timer", 1, 200), ("timer", 4, 200), ("timer", 4, 1200))


def measure(generator: str, count: int, unit_us: int) -> list[object]:
    leds = [midge.Led.with_id(pin, 100 * pin, code_book(unit_us=unit_us)) for pin in range(count)]
    with tempfile.TemporaryDirectory() as folder, EmulatedPico(Path(folder, "edges.txt")) as pico:
        if generator == "timer":
            with repl_of(pico) as repl:
                write_files(repl, WITHOUT_PIO)
        try:
            state = midge.led_program(leds, pico.port)
        except midge.InputError:
            return [generator, count, unit_us, "refused", ""]
        pico.power_cycle()
        worst_us = max(worst_error_us(pico, led, PERIODS) for led in leds)
    return [generator, count, unit_us, state.accuracy_us, f"{worst_us:.3f}"]


def tables() -> Iterator[Table]:
    header = ["Generator", "LEDs", "Unit, µs", "Stated accuracy, µs", "Worst edge, µs"]
    yield Table(f"A marker on the emulated Pico, over {PERIODS} periods", header, [measure(*case) for case in CASES])
