"""Which column of a table is t, x, y and p, and the unit of t. Shared by text files and arrays."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from midge.errors import InputError
from midge.events import MAX_SENSOR_SIDE_PX, MAX_TIME_US, Events, from_columns
from midge.tables import TIME_NAME, TIME_UNITS_NS, is_whole, time_unit_in, usual_time_unit, words

_PIXELS = " ?(?:s|pos|position|coord|coordinate|addr|address)? ?(?:px|pixels?)?"
_NAMES = {  # matched against a name's words
    "t": TIME_NAME,
    "x": f"(?:pixel|pos)? ?x{_PIXELS}|col|column",
    "y": f"(?:pixel|pos)? ?y{_PIXELS}|row",
    "p": "(?:p|ps|pol|polarity|polarities|on|on off|sign)(?: [01])*",
}
_ORDERS = ("txyp", "xypt", "xytp", "tpxy", "ptxy", "pxyt")
_IMPLAUSIBLE_US = 10**17  # 3,000 years; nanoseconds since 1970 are past it


class Roles(NamedTuple):
    positions: tuple[int, ...]  # of t, x, y and p
    time_unit: str | None = None  # if t's name carries one


def match_names(names: Sequence[str]) -> dict[str, list[int]]:
    """For each of t, x, y and p that is there, the positions of the names that mean it."""
    found = {role: [i for i, name in enumerate(names) if re.fullmatch(_NAMES[role], words(name))] for role in _NAMES}
    return {role: positions for role, positions in found.items() if positions}


def roles_by_name(names: Sequence[str]) -> Roles:
    found = match_names(names)
    for role in _NAMES:
        if len(found.get(role, ())) != 1:
            raise InputError(
                f"{'more than one' if role in found else 'none'} of the columns {', '.join(names)} is {role}; "
                "name them in order with --columns, such as --columns t,x,y,p, with _ for one to skip"
            )
    positions = tuple(found[role][0] for role in _NAMES)
    return Roles(positions, time_unit_in(names[positions[0]]))


def roles_by_hint(names: Sequence[str], count: int) -> Roles:
    if len(names) != count:
        raise InputError(f"has {count} columns, but --columns names {len(names)}; use _ for one to skip")
    return roles_by_name(names)


def roles_by_value(sample: NDArray[Any], usual: Sequence[str]) -> Roles:
    """The order that the first rows allow. One in which time rises is preferred, and then a `usual` one."""
    if sample.shape[1] != 4:
        raise InputError(f"has {sample.shape[1]} unnamed columns; name them with --columns, such as t,x,y,p,_")
    polar = [np.isin(column, (-1, 0, 1)).all() for column in sample.T]
    pixel = ((sample >= 0) & (sample < MAX_SENSOR_SIDE_PX) & (sample == np.floor(sample))).all(axis=0)
    rises = np.count_nonzero(sample[1:] < sample[:-1], axis=0) <= max(3, len(sample) // 20)
    orders = [o for o in _ORDERS if polar[o.index("p")] and pixel[o.index("x")] and pixel[o.index("y")]]
    orders = [order for order in orders if rises[order.index("t")]] or orders
    orders = [order for order in orders if order in usual] or orders
    if not orders:
        raise InputError(
            f"its columns are not a time, whole pixels from 0 to {MAX_SENSOR_SIDE_PX - 1} and a polarity of 0, 1 or -1;"
            " if they are events, name them with --columns, such as --columns t,x,y,p"
        )
    if len(orders) > 1:
        choices = " or ".join(f"--columns {','.join(order)}" for order in orders)
        raise InputError(f"the order of its columns is ambiguous; give {choices}")
    return roles_by_name(orders[0])


class Timescale:
    """Turns a table's columns into events. Unless a unit is stated, the first rows decide it."""

    def __init__(self, stated_unit: str | None, first_times: NDArray[Any]) -> None:
        if stated_unit is not None and stated_unit not in TIME_UNITS_NS:
            raise InputError(f"{stated_unit!r} is not a time unit; use one of {', '.join(TIME_UNITS_NS)}")
        unit = stated_unit or usual_time_unit(first_times)
        self._whole, self._unit_ns = stated_unit is None and unit == "us", TIME_UNITS_NS[unit]
        if stated_unit is None and len(first_times) and np.median(first_times) * self._unit_ns > _IMPLAUSIBLE_US * 1000:
            raise InputError(
                f"its times, such as {first_times[0]}, are too large for {'µs' if self._whole else 'seconds'}; "
                f"give their unit, such as --time-unit {'ns' if self._whole else 'us'}"
            )

    def events(
        self, t: NDArray[Any], x: NDArray[Any], y: NDArray[Any], polarity: NDArray[Any], *, offset_us: int = 0
    ) -> Events:
        if not all(map(is_whole, (x, y, polarity))):
            raise InputError("x, y and polarity must be whole numbers; round them, or check the order with --columns")
        return from_columns(self._to_us(t) + np.int64(offset_us) if offset_us else self._to_us(t), x, y, polarity)

    def _to_us(self, t: NDArray[Any]) -> NDArray[Any]:
        if t.dtype.kind in "iu" and np.can_cast(t.dtype, np.int64) and self._unit_ns == 1000:
            return t
        if len(t) and not max(float(t.max()), -float(t.min())) * self._unit_ns < MAX_TIME_US * 1000:
            raise InputError("has a time that is not a number, or is too large; remove that row, or check --time-unit")
        if self._whole and not is_whole(t):
            raise InputError("its times start whole and turn fractional; give their unit with --time-unit s or us")
        whole = t.astype(np.int64)
        if self._unit_ns < 1000:
            return (whole + 500) // 1000
        unit_us = self._unit_ns // 1000
        if t.dtype.kind != "f":
            return whole * unit_us
        # Scaling the fraction alone keeps seconds since 1970 exact to the µs.
        fraction_us: NDArray[np.int64] = np.rint((t - whole) * unit_us).astype(np.int64)
        return whole * unit_us + fraction_us
