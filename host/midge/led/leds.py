"""One LED of a marker: its pin and how it blinks."""

import numbers
import re
from collections.abc import Sequence
from dataclasses import dataclass

from midge.codes import Codes, as_markers, check_pattern
from midge.errors import InputError


def as_pin(pin: int | str) -> int | str:
    """A GPIO number, however it is spelled (2, "2", "GP2"), or a name that machine.Pin knows ("LED", "P7")."""
    text = str(pin).strip().upper() if isinstance(pin, numbers.Integral | str) and not isinstance(pin, bool) else ""
    if number := re.fullmatch(r"(?:GP|GPIO)?([0-9]{1,4})", text):
        return int(number[1])
    if not re.fullmatch(r"[A-Z][A-Z0-9_]{0,31}", text):
        raise InputError(f"{pin!r:.40} is not a pin; give its GPIO number, such as 2, or its name, such as P7")
    return text


@dataclass(frozen=True)
class Led:
    """`pattern_us` is on, off, on, off, and repeats; an empty one holds the LED off. `id` is only a record."""

    pin: int | str
    pattern_us: Sequence[int]
    active_low: bool = False
    id: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.pattern_us, list | tuple) or self.pattern_us:
            check_pattern(self.pattern_us)
        object.__setattr__(self, "pin", as_pin(self.pin))
        object.__setattr__(self, "pattern_us", tuple(map(int, self.pattern_us)))
        object.__setattr__(self, "active_low", bool(self.active_low))
        object.__setattr__(self, "id", None if self.id is None else int(self.id))

    @classmethod
    def with_id(cls, pin: int | str, id: int, codes: Codes = None, *, active_low: bool = False) -> "Led":
        """The pattern of an id in the built-in book, or in `codes`."""
        patterns = {marker.id: marker.pattern_us for marker in as_markers(codes)}
        if id not in patterns:
            book = "the built-in book" if codes is None else "the codes file"
            span = f", whose ids run from {min(patterns)} to {max(patterns)}" if patterns else ""
            raise InputError(f"id {id} is not in {book}{span}")
        return cls(pin, patterns[id], active_low, id)

    @classmethod
    def square(cls, pin: int | str, hz: float, duty: float = 0.5, *, active_low: bool = False) -> "Led":
        """One pulse a period, on for the fraction `duty` of it, to the nearest microsecond."""
        if not 1e-3 < hz < 1e6:
            raise InputError(f"an LED cannot blink at {hz:g} Hz; the tracker follows 50 to 2,000 Hz")
        if not 0 < duty < 1:
            raise InputError(f"the duty is between 0 and 1 (0 % and 100 %), not {duty:g}")
        period_us = round(1e6 / hz)
        on_us = round(period_us * duty)
        try:
            return cls(as_pin(pin), (on_us, period_us - on_us), active_low)
        except InputError as error:
            raise InputError(f"{hz:g} Hz at a duty of {duty:g}: {error}") from None

    def __str__(self) -> str:
        parts = [] if self.id is None else [f"id {self.id}"]
        if self.pattern_us:
            parts += [f"{','.join(map(str, self.pattern_us))} µs", f"repeats at {1e6 / sum(self.pattern_us):.5g} Hz"]
        return f"pin {self.pin}: {'; '.join((parts or ['off']) + ['active low'] * self.active_low)}"
