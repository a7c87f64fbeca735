"""`camera:` and `camera:SERIAL`: an event camera on USB. A maker is one module here, with `find`."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from midge.errors import BoardError, InputError
from midge.extras import MissingExtraError
from midge.sources.base import Hints, Source

POLL_S = 0.0005


class NoCameraError(BoardError):
    """None is plugged in."""


def open_device(serial: str, hints: Hints) -> Source:
    from midge.sources.devices import inivation, prophesee_usb

    finders: tuple[Callable[[str, Hints], Source | None], ...] = (prophesee_usb.find, inivation.find)
    missing = []
    for find in finders:
        try:
            if source := find(serial, hints):
                return source
        except MissingExtraError as error:  # one maker's library is enough for that maker's camera
            missing.append(error)
    if missing:
        raise missing[0]
    raise NoCameraError(
        f"found no iniVation or Prophesee camera{serial and ' with the serial number '}{serial}. Plug it into a USB 3 "
        "port, and close other programs that use it. On Linux it also needs its udev rules: see docs/live.md"
    )


@contextmanager
def driving(name: str) -> Iterator[None]:
    """Both makers' libraries raise RuntimeError for whatever goes wrong on the bus."""
    try:
        yield
    except RuntimeError as error:
        raise BoardError(
            f"cannot use the {name} ({str(error).strip().partition(chr(10))[0]}). Check its cable, and close other "
            "programs that use it. On Linux it also needs its udev rules: see docs/live.md"
        ) from None


def checked_biases(biases: Mapping[str, int], ranges: Mapping[str, range], camera: str) -> dict[str, int]:
    """Under the names in `ranges`. Letter case, underscores and a leading bias_ do not matter."""

    def plain(name: str) -> str:
        return name.lower().removeprefix("bias_").replace("_", "")

    known = {plain(name): name for name in ranges}
    checked = {}
    for given, value in biases.items():
        if (name := known.get(plain(given))) is None:
            raise InputError(
                f"the {camera} has no bias {given}; it has {', '.join(ranges) or 'none that midge can set'}"
            )
        if value not in ranges[name]:
            raise InputError(f"the {camera}'s bias {name} is {ranges[name][0]} to {ranges[name][-1]}, not {value}")
        checked[name] = int(value)
    return checked
