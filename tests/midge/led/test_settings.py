"""The board's settings module under CPython, on a file system that renames as FAT does."""

import itertools
import json
import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from midge_marker import settings

OLD, NEW, NEWER = ([{"pin": pin, "pattern_us": [300, 700], "active_low": False, "id": None}] for pin in (1, 2, 3))


class PowerCutError(Exception):
    pass


@pytest.fixture(autouse=True)
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(settings, "PATH", str(tmp_path / "midge_marker.json"))
    return Path(settings.PATH)


def save_with_cut(leds, steps_before_cut):
    steps = itertools.count()

    def step():
        if next(steps) == steps_before_cut:
            raise PowerCutError

    def rename(old, new):
        step()
        Path(new).unlink(missing_ok=True)
        step()
        Path(old).rename(new)
        step()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(settings, "os", SimpleNamespace(stat=os.stat, rename=rename))
        patch.setattr(
            settings, "json", SimpleNamespace(load=json.load, dumps=lambda value: step() or json.dumps(value))
        )
        with pytest.raises(PowerCutError):
            settings.save(leds)


@pytest.mark.parametrize("before", [[], OLD])
@pytest.mark.parametrize("cuts", list(itertools.product(range(4), repeat=2)))
def test_two_power_cuts_in_a_row_leave_whole_settings(before, cuts):
    if before:
        settings.save(before)
    save_with_cut(NEW, cuts[0])
    save_with_cut(NEWER, cuts[1])
    assert settings.load() in (before, NEW, NEWER)


def test_format_1_stays_readable(path):
    path.write_text('{"format": 1, "leds": [{"pin": 1, "pattern_us": [300, 700], "active_low": false, "id": null}]}')
    assert settings.load() == OLD


@pytest.mark.parametrize(("text", "cause"), [("{", "damaged"), ("[]", "damaged"), ('{"format": 2}', "later version")])
def test_settings_that_cannot_be_followed_are_refused(path, text, cause):
    path.write_text(text)
    with pytest.raises(ValueError, match=cause):
        settings.load()
