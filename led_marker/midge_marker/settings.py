"""The marker's settings: a JSON file beside main.py, which a power cut leaves either old or new."""

import json
import os

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from typing import Any

    Led = dict[str, Any]  # pin, pattern_us (empty: held off), active_low, id

FORMAT = 1
PATH = __file__.rsplit("/", 3)[0] + "/midge_marker.json"  # this file is lib/midge_marker/settings.mpy
NEW_SUFFIX = ".new"


def load() -> "list[Led]":
    """Raises ValueError for settings that this version cannot follow."""
    _finish_saving()
    if not _exists(PATH):
        return []
    try:
        saved = _read(PATH)
        if saved["format"] == FORMAT:
            return [{key: led[key] for key in ("pin", "pattern_us", "active_low", "id")} for led in saved["leds"]]
    except (ValueError, KeyError, TypeError):
        pass
    else:
        raise ValueError(PATH + " is from a later version of midge")
    raise ValueError(PATH + " is damaged")


def save(leds: "list[Led]") -> None:
    _finish_saving()
    with open(PATH + NEW_SUFFIX, "w") as file:
        file.write(json.dumps({"format": FORMAT, "leds": leds}))
    _replace()


def _finish_saving() -> None:
    """littlefs renames in one step, but FAT first removes the old file. The new one is whole by then."""
    if _exists(PATH) or not _exists(PATH + NEW_SUFFIX):
        return
    try:
        _read(PATH + NEW_SUFFIX)
    except ValueError:  # the first save ever, cut short
        return
    _replace()


def _replace() -> None:
    sync = getattr(os, "sync", lambda: None)  # an STM32 keeps written blocks in RAM for a while
    sync()
    os.rename(PATH + NEW_SUFFIX, PATH)
    sync()


def _read(path: str) -> "Any":
    with open(path) as file:
        return json.load(file)


def _exists(path: str) -> bool:
    try:
        os.stat(path)
    except OSError:
        return False
    return True
