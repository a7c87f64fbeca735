"""Blink the LEDs that `midge led program` saved on this board. It is MicroPython, and needs no host."""

import time

from midge_marker import settings

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from midge_marker.settings import Led


def run(program: "Callable[[], object] | None" = None) -> None:
    """Blink until Ctrl-C, or until `program` ends; either way the LEDs are left off.

    `program` runs meanwhile only on a board with PIO. Elsewhere the blinking takes the whole processor.
    """
    try:
        leds = settings.load()
    except ValueError as error:
        print("midge_marker:", error)
        leds = []
    pins = darken(leds)
    blinking = [(pin, led) for pin, led in zip(pins, leds) if led["pattern_us"]]
    try:
        if blinking and not has_pio():
            from midge_marker import timer

            timer.blink(blinking)
        elif blinking:
            from midge_marker.pio import Generator

            with Generator(blinking) as generator:
                generator.start()
                (program or _sleep)()
        elif program:
            program()
    finally:
        darken(leds)  # a soft reset would freeze each pin as it is, perhaps on


def rehearse(leds: "list[Led]") -> "int | None":
    """Raise what `run` would. Returns how many µs late the timer's worst edge was, or None with PIO."""
    pins = darken(leds)
    if len({id(pin) for pin in pins}) < len(pins):
        raise ValueError("two of the names are the same pin")
    blinking = [(pin, led) for pin, led in zip(pins, leds) if led["pattern_us"]]
    try:
        if has_pio():
            from midge_marker.pio import Generator

            with Generator(blinking):
                return None
        from midge_marker import timer

        return timer.blink(blinking, timer.REHEARSAL_US)
    finally:
        darken(leds)


def darken(leds: "list[Led]") -> "list[Any]":
    """Take each pin back from whatever drives it, and hold its LED off."""
    from machine import Pin

    return [Pin(led["pin"], Pin.OUT, value=int(led["active_low"])) for led in leds]


def has_pio() -> bool:
    try:
        import rp2
    except ImportError:
        return False
    return hasattr(rp2, "DMA")


def _sleep() -> None:
    while True:
        time.sleep(60)
