"""`midge led program | show | off | codes`."""

import argparse
import dataclasses
import json
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from midge.errors import InputError

if TYPE_CHECKING:
    from midge.led.leds import Led
    from midge.led.programming import MarkerState

_EXAMPLES = """examples:
  midge led program --pin 2 --id 7
  midge led program --pin 2,3,4,5 --id 10,11,12,13 --codes drone.toml
  midge led program --pin 2 --pattern 300,700 --pin 3 --hz 500 --duty 0.3"""


def add_led(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)

    def action(name: str, summary: str, function: Any, *, board: bool = True) -> argparse.ArgumentParser:
        added = actions.add_parser(
            name, help=summary, description=summary, formatter_class=argparse.RawDescriptionHelpFormatter
        )
        added.set_defaults(run=function)
        if board:
            added.add_argument("--board", default="auto", metavar="auto|PORT", help="auto finds it by USB id")
            added.add_argument("--json", action="store_true", help="print the board's settings as one JSON object")
        return added

    program = action("program", "make pins blink, now and from power-on; other pins keep their patterns", _program)
    program.epilog = _EXAMPLES
    pins: dict[str, Any] = {"action": "extend", "type": _items, "metavar": "P"}
    program.add_argument("--pin", required=True, help="a GPIO number or a pin's name; up to 8, with commas", **pins)
    group = program.add_argument_group("one of these for each pin, in the same order")
    blinks: dict[str, Any] = {"action": "extend", "dest": "blinks", "default": []}
    group.add_argument("--id", type=_ids, metavar="N", help="an id of the code book", **blinks)
    group.add_argument("--pattern", type=_pattern, metavar="ON,OFF,...", help="microseconds; it repeats", **blinks)
    group.add_argument("--hz", type=_frequencies, metavar="F", help="a square wave", **blinks)
    program.add_argument("--codes", metavar="FILE", help="take --id from this codes file, not the built-in book")
    program.add_argument(
        "--duty", type=_duty, action="append", metavar="D", help="of --hz: 0.3, 30 or 30%% (default: 50%%)"
    )
    program.add_argument("--active-low", action="store_true", help="these LEDs are lit when the pin is low")
    program.add_argument("--library", action="store_true", help="leave main.py alone; yours calls midge_marker.run")

    action("show", "read a marker's settings", _show)
    off = action("off", "stop blinking, also after the next power-on", _off)
    off.add_argument("--pin", help="only these pins", **pins)

    codes = action("codes", "write a code book; by default, the built-in one", _codes, board=False)
    codes.add_argument("--count", type=int, metavar="N", help="fewer ids have shorter codes (default: 1024)")
    codes.add_argument("--unit-us", type=int, metavar="U", help="raise it for a slow sensor (default: 200)")
    codes.add_argument("--format", choices=["toml", "c"], help="default: c if --out ends in .h, else toml")
    codes.add_argument("--out", default="-", metavar="FILE", help="default: standard output")


def _items(text: str) -> list[str]:
    return re.split(r"\s*,\s*|\s+", text.strip("[] "))


def _numbers(text: str, kind: type, example: str) -> list[Any]:
    try:
        return [kind(item) for item in _items(text)]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not {example}") from None


def _ids(text: str) -> list[tuple[str, Any]]:
    return [("id", number) for number in _numbers(text, int, "an id, such as 7")]


def _pattern(text: str) -> list[tuple[str, Any]]:
    return [("pattern", _numbers(text, int, "whole microseconds on and off, such as 300,700"))]


def _frequencies(text: str) -> list[tuple[str, Any]]:
    return [("hz", hz) for hz in _numbers(text, float, "a frequency in Hz, such as 500")]


def _duty(text: str) -> float:
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a duty, such as 0.3 or 30%") from None
    return number / 100 if text.endswith("%") or number > 1 else number


def _leds(arguments: argparse.Namespace) -> "list[Led]":
    from midge.led.leds import Led

    kinds = [kind for kind, _ in arguments.blinks]
    if len(kinds) != len(arguments.pin):
        raise InputError(
            f"each pin needs one --id, --pattern or --hz, but there are {len(arguments.pin)} of --pin "
            f"and {len(kinds)} of those"
        )
    if arguments.codes and "id" not in kinds:
        raise InputError("--codes goes with --id")
    duties = arguments.duty or [0.5]
    if arguments.duty and ("hz" not in kinds or len(duties) not in (1, kinds.count("hz"))):
        raise InputError("--duty goes with --hz: give it once for all of them, or once for each")
    each_duty = iter(duties * len(kinds))

    def led(pin: str, kind: str, value: Any) -> Led:
        if kind == "id":
            return Led.with_id(pin, value, arguments.codes, active_low=arguments.active_low)
        if kind == "hz":
            return Led.square(pin, value, next(each_duty), active_low=arguments.active_low)
        return Led(pin, value, arguments.active_low)

    return [led(pin, *blink) for pin, blink in zip(arguments.pin, arguments.blinks, strict=True)]


def _program(arguments: argparse.Namespace) -> None:
    from midge.led.programming import led_program

    _print(arguments, led_program(_leds(arguments), arguments.board, library=arguments.library))


def _show(arguments: argparse.Namespace) -> None:
    from midge.led.programming import led_show

    _print(arguments, led_show(arguments.board))


def _off(arguments: argparse.Namespace) -> None:
    from midge.led.programming import led_off

    _print(arguments, led_off(arguments.board, arguments.pin))


def _print(arguments: argparse.Namespace, state: "MarkerState") -> None:
    if arguments.json:
        print(json.dumps(dataclasses.asdict(state)))
        return
    if not any(led.pattern_us for led in state.leds):
        print(f"The LEDs on {state.port} are off")
    else:
        when = "from power-on" if state.starts_at_power_on else "once your main.py calls midge_marker.run()"
        how = "PIO and DMA" if state.generator == "pio" else "a timer"
        if state.accuracy_us is not None:
            how += f", each edge within {state.accuracy_us} µs" + " as just measured" * (state.generator == "timer")
        print(f"{state.port} blinks {when}, by {how}")
    for led in state.leds:
        print(f"  {led}")
    if state.kept_main_py:
        print(f"Your main.py is kept as {state.kept_main_py}")


def _codes(arguments: argparse.Namespace) -> None:
    from midge.led.book_files import led_codes
    from midge.staging import Target

    given = {name: value for name in ("count", "unit_us") if (value := getattr(arguments, name)) is not None}
    text = led_codes(**given, format=arguments.format or ("c" if Path(arguments.out).suffix == ".h" else "toml"))
    if arguments.out == "-":
        sys.stdout.write(text)
        return
    with Target(arguments.out) as target, target.written() as path:
        path.write_text(text, encoding="utf-8")
