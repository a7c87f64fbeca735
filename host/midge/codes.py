"""Markers and their blink patterns: the built-in book, codes files, and which patterns can be told apart."""

import functools
import json
import numbers
import os
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from midge.errors import InputError
from midge_core import codes as book

if TYPE_CHECKING:  # `midge led` starts without NumPy
    import numpy as np
    from numpy.typing import NDArray

BOOK_COUNT, BOOK_UNIT_US = 1024, 200
MAX_MARKERS, MAX_ID, MAX_PULSES = 4096, 2**31 - 1, 32
MIN_UNIT_US, MAX_UNIT_US = 100, 20_000
SHORTEST_US, LONGEST_US = 10, 10_000_000
MAX_FILE_BYTES = 4 << 20
_KEYS = ("id", "pattern_us", "body", "position_m")
_HUGE = 1e30

CLOCK_ERROR = 0.005
GAP_RESOLUTION_US = 20
WIDTH_RESOLUTION_US = 200  # falling edges are the less reliable ones


@dataclass(frozen=True)
class Marker:
    """`pattern_us` is on, off, on, off, and repeats. `position_m` is the LED's place on `body`.

    `mavlink` is where that body's position may be sent.
    """

    id: int
    pattern_us: tuple[int, ...]
    body: str | None = None
    position_m: tuple[float, float, float] | None = None
    mavlink: str | None = None


Codes = str | os.PathLike[str] | Iterable[Marker] | None


def code_book(count: int = BOOK_COUNT, unit_us: int = BOOK_UNIT_US) -> list[Marker]:
    """Ids 0 to count - 1, with the shortest codes that there are enough of."""
    if not _is_whole(count) or not 1 <= count <= MAX_MARKERS:
        raise InputError(f"a code book holds 1 to {MAX_MARKERS} ids, not {count}")
    if not _is_whole(unit_us) or not MIN_UNIT_US <= unit_us <= MAX_UNIT_US:
        raise InputError(f"the unit is a whole number of µs from {MIN_UNIT_US} to {MAX_UNIT_US}, not {unit_us}")
    return list(_book(int(count), int(unit_us)))


@functools.lru_cache(maxsize=4)
def _book(count: int, unit_us: int) -> tuple[Marker, ...]:
    codes = next(codes for shape in book.SHAPES if len(codes := list(book.codes(*shape))) >= count)
    codes.sort(key=max)  # even gaps first: they are the easiest to follow
    return tuple(Marker(number, book.pattern_us(gaps, unit_us)) for number, gaps in enumerate(codes[:count]))


def prophesee_book(unit_us: int = BOOK_UNIT_US) -> list[Marker]:
    """Gaps of 4 units for the start, then of 2 for a 0 and 3 for a 1, least significant bit first."""
    words = ([4] + [2 + (number >> bit & 1) for bit in range(8)] for number in range(256))
    on_us = unit_us // 2
    return [
        Marker(number, tuple(time_us for gap in gaps for time_us in (on_us, gap * unit_us - on_us)))
        for number, gaps in enumerate(words)
    ]


def check_pattern(pattern_us: Sequence[int]) -> None:
    if not isinstance(pattern_us, list | tuple) or not all(map(_is_whole, pattern_us)):
        raise InputError(f"a pattern is a list of whole microseconds, such as [300, 700], not {pattern_us!r:.60}")
    if len(pattern_us) % 2 or not 0 < len(pattern_us) <= 2 * MAX_PULSES:
        raise InputError(f"a pattern is 1 to {MAX_PULSES} pairs of on and off times, not {len(pattern_us)} times")
    if wrong := [time_us for time_us in pattern_us if not SHORTEST_US <= time_us <= LONGEST_US]:
        raise InputError(f"each on or off time is {SHORTEST_US} to {LONGEST_US:,} µs, not {wrong[0]}")


def as_markers(codes: Codes) -> list[Marker]:
    """The built-in book for None, else a codes file's markers or those given, checked."""
    if codes is None:
        return code_book()
    if isinstance(codes, str | os.PathLike):
        return read_codes(codes)
    markers = list(codes)
    if not all(isinstance(marker, Marker) for marker in markers):
        raise InputError("codes are the path of a codes file, or a list of midge.Marker")
    checked = _checked([{key: getattr(marker, key) for key in _KEYS} for marker in markers])
    return [replace(marker, mavlink=given.mavlink) for marker, given in zip(checked, markers, strict=True)]


def read_codes(path: str | os.PathLike[str]) -> list[Marker]:
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise InputError(f"is over {MAX_FILE_BYTES >> 20} MB, too large for a codes file")
        document = tomllib.loads(content.decode("utf-8-sig"))
        tables, bodies = document.pop("marker", None), document.pop("body", {})
        if document:
            raise InputError(f"has the unknown key {next(iter(document))!r}; start each marker with a line [[marker]]")
        if not tables or not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
            raise InputError("lists no markers; start each with a line [[marker]]")
        return _with_urls(_checked(tables), bodies)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text; save it as UTF-8") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is not valid TOML: {error}") from None


def codes_toml(markers: Iterable[Marker]) -> str:
    markers = list(markers)
    urls = {marker.body: marker.mavlink for marker in markers if marker.mavlink}
    bodies = [f"[body.{_quoted(body)}]\nmavlink = {_quoted(url)}\n" for body, url in urls.items()]
    return "\n".join([*map(_table, markers), *bodies])


def _quoted(text: str | None) -> str:
    return json.dumps(text, ensure_ascii=False)


def _with_urls(markers: list[Marker], bodies: Any) -> list[Marker]:
    if not isinstance(bodies, dict):
        raise InputError("has a body outside any marker; start each marker with a line [[marker]]")
    owners: dict[str, str] = {}
    for name, table in bodies.items():
        if name not in {marker.body for marker in markers}:
            raise InputError(f"has a table for the body {name!r}, which no marker is on")
        if not isinstance(table, dict) or list(table) != ["mavlink"] or not isinstance(table["mavlink"], str):
            raise InputError(f'the table of body {name!r} holds one line, such as mavlink = "udpout:HOST:PORT"')
        if (other := owners.setdefault(table["mavlink"], name)) != name:
            raise InputError(f"the bodies {other!r} and {name!r} have one URL, so a vehicle would get both positions")
    return [replace(marker, mavlink=bodies.get(marker.body, {}).get("mavlink")) for marker in markers]


def _table(marker: Marker) -> str:
    text = f"[[marker]]\nid = {marker.id}\npattern_us = {list(map(int, marker.pattern_us))}\n"
    if marker.body is not None:
        text += f"body = {_quoted(marker.body)}\n"
    if marker.position_m is not None:
        text += f"position_m = {list(map(float, marker.position_m))}\n"
    return text


def _checked(tables: list[dict[str, Any]]) -> list[Marker]:
    if len(tables) > MAX_MARKERS:
        raise InputError(f"there are {len(tables):,} markers, and the limit is {MAX_MARKERS:,}")
    markers: dict[int, Marker] = {}
    for number, table in enumerate(tables, 1):
        try:
            marker = _marker(table)
        except InputError as error:
            name = f"id {table['id']}" if _is_whole(table.get("id")) else f"marker number {number}"
            raise InputError(f"{name}: {error}") from None
        if markers.setdefault(marker.id, marker) is not marker:
            raise InputError(f"id {marker.id} is listed twice; give each marker its own id")
    refuse_lookalikes({marker.id: marker.pattern_us for marker in markers.values()})
    return list(markers.values())


def _marker(table: dict[str, Any]) -> Marker:
    if unknown := [key for key in table if key not in _KEYS]:
        raise InputError(f"the key {unknown[0]!r} is unknown; the keys are {', '.join(_KEYS)}")
    number, pattern_us, body, position_m = map(table.get, _KEYS)
    if number is None or pattern_us is None:
        raise InputError("needs both an id and a pattern_us")
    if not _is_whole(number) or not 0 <= number <= MAX_ID:
        raise InputError(f"an id is a whole number from 0 to {MAX_ID}, not {number!r:.60}")
    check_pattern(pattern_us)
    if body is None and position_m is None:
        return Marker(int(number), tuple(map(int, pattern_us)))
    if not isinstance(body, str) or not body.strip() or not body.isprintable():
        raise InputError('a position_m needs the name of its body, such as body = "drone"')
    if not isinstance(position_m, list | tuple) or len(position_m) != 3 or not all(map(_is_finite, position_m)):
        raise InputError("a body needs the LED's place on it in metres, such as position_m = [0.05, 0.0, 0.0]")
    x, y, z = map(float, position_m)
    return Marker(int(number), tuple(map(int, pattern_us)), body, (x, y, z))


def _is_finite(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and bool(abs(cast(float, value)) < _HUGE)


def _is_whole(value: Any) -> bool:
    return _is_finite(value) and value % 1 == 0


def shortest_cycle(pattern_us: Sequence[int]) -> Sequence[int]:
    for length in range(2, len(pattern_us) // 2 + 1, 2):
        if len(pattern_us) % length == 0 and pattern_us[length:] == pattern_us[:-length]:
            return pattern_us[:length]
    return pattern_us


def pulses_of(times_us: Iterable[int]) -> "NDArray[np.int64]":
    """On and off times as rows of gap and width: the time to the next rising edge, and the time on."""
    import numpy as np

    return np.fromiter(times_us, np.int64).reshape(-1, 2).cumsum(1)[:, ::-1]


def refuse_lookalikes(patterns_us: Mapping[int, Sequence[int]]) -> None:
    """Raise InputError if two patterns, started anywhere, stay within clock error and timing noise of each other."""
    import numpy as np

    pulses = {number: pulses_of(shortest_cycle(pattern_us)) for number, pattern_us in patterns_us.items()}
    for group in _with_like_gaps(pulses):
        length = 2 * max(len(pulses[number]) for number in group)  # two cycles that agree for so long always do
        repeated = np.array([np.resize(pulses[number], (length, 2)) for number in group])
        for place, number in enumerate(group):
            others = np.arange(place)
            for shift in range(len(pulses[number])):
                mine, alike = np.resize(np.roll(pulses[number], shift, 0), (length, 2)), others
                for pulse in range(length):
                    if not len(alike := alike[_close(repeated[alike, pulse], mine[pulse])]):
                        break
                else:
                    raise InputError(
                        f"ids {group[alike[0]]} and {number} blink too much alike to be told apart; "
                        "give one of them other times between its rising edges"
                    )


def gap_resolution_us(gap_us: "NDArray[np.int64]") -> "NDArray[np.float64]":
    return GAP_RESOLUTION_US + 2 * CLOCK_ERROR * gap_us


def _close(pulses: "NDArray[np.int64]", pulse: "NDArray[np.int64]") -> "NDArray[np.bool_]":
    gap_error_us, width_error_us = abs(pulses - pulse).T
    close: NDArray[np.bool_] = (gap_error_us <= gap_resolution_us(pulse[:1])) & (width_error_us < WIDTH_RESOLUTION_US)
    return close


def _with_like_gaps(pulses: Mapping[int, "NDArray[np.int64]"]) -> list[list[int]]:
    """Groups of ids, such that lookalikes share a group. It spares a large book the comparison of every pair."""
    import numpy as np

    gaps_us = np.unique([gap_us for rows in pulses.values() for gap_us in rows[:, 0].tolist()])
    starts_kind = np.diff(gaps_us, prepend=0) > gap_resolution_us(gaps_us)
    kind_of = dict(zip(gaps_us.tolist(), np.cumsum(starts_kind).tolist(), strict=True))
    groups = defaultdict(list)
    for number, rows in pulses.items():
        kinds = [kind_of[gap_us] for gap_us in rows[:, 0].tolist()]
        rotations = {tuple(kinds[shift:] + kinds[:shift]) for shift in range(len(kinds))}
        groups[min(rotations)[: len(rotations)]].append(number)
    return [group for group in groups.values() if len(group) > 1]
