"""`midge.led_program`, `led_show` and `led_off`: a marker's settings on a board."""

import contextlib
import dataclasses
import logging
import operator
from collections.abc import Iterable, Iterator

from midge.board.bundle import package_files
from midge.board.files import BoardFiles, Startup
from midge.board.interpreter import read_interpreter
from midge.board.ports import find_port, open_port
from midge.board.repl import BoardCodeError, Repl, raw_repl
from midge.errors import BoardError, InputError
from midge.led.leds import Led, as_pin

log = logging.getLogger(__name__)

PACKAGE = "midge_marker"
MAX_LEDS = 8
PIO_ACCURACY_US = 1
TIMER_TOLERANCE = 0.25  # of the shortest on or off time
VISIBLE_CYCLE_US = 15_000  # 65 Hz; slower flashes can set off seizures


@dataclasses.dataclass(frozen=True)
class MarkerState:
    """As read back from the board."""

    port: str
    leds: tuple[Led, ...]
    generator: str  # "pio" or "timer"
    starts_at_power_on: bool  # midge's main.py starts it; a main.py of the user's may do so too
    accuracy_us: int | None = None  # of each edge; a timer's is measured, and only when programming
    kept_main_py: str | None = None


def led_program(leds: Led | Iterable[Led], board: str = "auto", *, library: bool = False) -> MarkerState:
    """Make these pins blink, now and from power-on. Pins programmed earlier keep their patterns.

    `library` leaves main.py alone, for a program of your own that calls `midge_marker.run`.
    """
    given = [leds] if isinstance(leds, Led) else list(leds)
    _check(given)
    with _borrow(board) as (repl, files):
        package = package_files(PACKAGE, read_interpreter(repl).architecture)
        files.install(package)
        repl.reset()  # boot.py may have imported the old files
        files = BoardFiles(repl)
        _import_package(repl, files)
        wanted = list({led.pin: led for led in (*_load(repl), *given)}.values())
        _check(wanted)
        accuracy_us = _rehearse(repl, wanted)
        _save(repl, wanted)
        main_program = None if library else Startup(Startup.of(files).firmware, marker=True).program
        kept_main_py = files.install(package, main_program).kept_main_py
        state = _state(repl, files)
    for led in given:
        if max(map(operator.add, led.pattern_us[::2], led.pattern_us[1::2]), default=0) > VISIBLE_CYCLE_US:
            log.warning("pin %s flashes slowly enough to see, which can set off seizures; see docs/leds.md", led.pin)
    return dataclasses.replace(state, accuracy_us=accuracy_us, kept_main_py=kept_main_py)


def led_show(board: str = "auto") -> MarkerState:
    """The LEDs are off while the board is read."""
    with _borrow(board) as (repl, files):
        _import_package(repl, files)
        return _state(repl, files)


def led_off(board: str = "auto", pins: Iterable[int | str] | None = None) -> MarkerState:
    """Stop these pins, or all of them, for good. An active-low pin is held high at every power-on from now."""
    chosen = None if pins is None else [as_pin(pin) for pin in pins]
    with _borrow(board) as (repl, files):
        _import_package(repl, files)
        try:
            leds = _load(repl)
        except BoardError as error:
            if chosen is not None or isinstance(error, BoardCodeError):
                raise
            leds = []
        if strangers := [pin for pin in chosen or () if pin not in {led.pin for led in leds}]:
            raise InputError(f"pin {strangers[0]} of the board on {repl.port} has no pattern; see `midge led show`")
        leds = [
            led if chosen is not None and led.pin not in chosen else Led(led.pin, (), led.active_low) for led in leds
        ]
        # Left alone, a pin has a pull-down, which would light an active-low LED.
        _save(repl, [led for led in leds if led.pattern_us or led.active_low])
        return _state(repl, files)


@contextlib.contextmanager
def _borrow(board: str) -> Iterator[tuple[Repl, BoardFiles]]:
    if board == "virtual":
        raise InputError("the virtual board has no pins; `midge sim markers` simulates LEDs")
    with open_port(find_port(board)) as serial_port, raw_repl(serial_port) as repl:
        yield repl, BoardFiles(repl)


def _check(leds: list[Led]) -> None:
    if not leds or not all(isinstance(led, Led) for led in leds):
        raise InputError("give a midge.Led, or a list of them")
    if (count := sum(bool(led.pattern_us) for led in leds)) > MAX_LEDS:
        raise InputError(f"that makes {count} LEDs, and a board drives {MAX_LEDS}; `midge led off --pin P` frees one")
    pins = [led.pin for led in leds]
    if twice := [pin for pin in pins if pins.count(pin) > 1]:
        raise InputError(f"pin {twice[0]} is given twice")


def _import_package(repl: Repl, files: BoardFiles) -> None:
    if not files.has_package(PACKAGE):
        raise BoardError(f"the board on {repl.port} is not a marker. Run `midge led program`")
    repl.run(f"import {PACKAGE}")
    if not (file := repl.evaluate(f"{PACKAGE}.__file__")).startswith(f"{files.lib}/"):
        raise BoardError(f"{file} on {repl.port} hides the {PACKAGE} installed in {files.lib}. Rename or remove it")


def _load(repl: Repl) -> list[Led]:
    try:
        return [Led(**led) for led in repl.evaluate(f"{PACKAGE}.settings.load()")]
    except BoardCodeError as error:
        if not error.reason.startswith("ValueError: "):
            raise
        trouble = error.reason.removeprefix("ValueError: ")
    except InputError as error:
        trouble = f"the marker's settings are damaged ({error})"
    raise BoardError(f"on {repl.port}, {trouble}. `midge led off` clears the settings")


def _rehearse(repl: Repl, leds: list[Led]) -> int:
    """How close the board keeps each edge, in µs. Refuses what it cannot hold, before anything is saved."""
    try:
        late_us: int | None = repl.evaluate(f"{PACKAGE}.rehearse({_literal(leds)})")
    except BoardCodeError as error:
        if not error.reason.startswith(("ValueError", "TypeError")):
            raise
        raise InputError(
            f"the board on {repl.port} cannot drive pin {', '.join(str(led.pin) for led in leds)} ({error.reason}). "
            "Use GPIO numbers, not positions on the header. The settings are unchanged"
        ) from None
    if late_us is None:
        return PIO_ACCURACY_US
    shortest_us = min((span_us for led in leds for span_us in led.pattern_us), default=None)
    if shortest_us and late_us > shortest_us * TIMER_TOLERANCE:
        raise InputError(
            f"the board on {repl.port} has no PIO, and its timer was up to {late_us:,} µs late: too much for a time of "
            f"{shortest_us} µs. Use fewer LEDs, slower codes (`midge led codes --unit-us`) or a Pico. "
            "The settings are unchanged"
        )
    return late_us


def _save(repl: Repl, leds: list[Led]) -> None:
    repl.run(f"{PACKAGE}.settings.save({_literal(leds)})")
    if _load(repl) != leds:
        raise BoardError(f"the board on {repl.port} reads back other settings than it was given. Try again")


def _literal(leds: list[Led]) -> str:
    return repr([dataclasses.asdict(led) for led in leds])


def _state(repl: Repl, files: BoardFiles) -> MarkerState:
    generator = "pio" if repl.evaluate(f"{PACKAGE}.has_pio()") else "timer"
    return MarkerState(str(repl.port), tuple(_load(repl)), generator, Startup.of(files).marker)
