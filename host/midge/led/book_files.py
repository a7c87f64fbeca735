"""`midge.led_codes`: a code book as a codes file, or as a C header for other firmware."""

from midge.codes import BOOK_COUNT, BOOK_UNIT_US, Marker, code_book, codes_toml
from midge.errors import InputError

_UINT16_MAX = 0xFFFF


def led_codes(count: int = BOOK_COUNT, unit_us: int = BOOK_UNIT_US, format: str = "toml") -> str:
    """The file's text. `format` is "toml" or "c"."""
    if format not in ("toml", "c"):
        raise InputError(f"a code book is written as toml or c, not {format!r}")
    markers = code_book(count, unit_us)
    origin = f"Written by: midge led codes --count {count} --unit-us {unit_us}"
    return f"# {origin}\n\n{codes_toml(markers)}" if format == "toml" else _header(markers, origin)


def _header(markers: list[Marker], origin: str) -> str:
    (length,) = {len(marker.pattern_us) for marker in markers}
    kind = "uint16_t" if max(max(marker.pattern_us) for marker in markers) <= _UINT16_MAX else "uint32_t"
    rows = "\n".join(f"    {{{', '.join(map(str, marker.pattern_us))}}}, /* {marker.id} */" for marker in markers)
    return f"""\
/* {origin} --format c
 *
 * midge_codes_us[id] is the pattern of an id: microseconds on, off, on, off. Repeat it with no pause, and time each
 * edge from when the last was due, not from when it happened.
 */
#ifndef MIDGE_CODES_H
#define MIDGE_CODES_H

#include <stdint.h>

#define MIDGE_CODE_COUNT {len(markers)}
#define MIDGE_CODE_LENGTH {length}

static const {kind} midge_codes_us[MIDGE_CODE_COUNT][MIDGE_CODE_LENGTH] = {{
{rows}
}};

#endif
"""
