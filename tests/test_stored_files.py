"""What release 0.1.0 stored, on disks and on boards, means the same today."""

import hashlib
import json
import shutil

import pytest

import midge
from midge import Led, Marker
from midge_marker import settings
from tests.pico_fixtures import repl_of, worst_error_us, write_files
from tests.support import ROOT

STORED = ROOT / "tests/stored"
ID_7_US = (150, 150, 150, 250, 150, 450, 150, 450, 150, 350, 150, 450, 150, 350, 150, 350)


def test_weights():
    dx, dy = [*range(-2047, 1874, 80), -1_048_576], [*range(2047, -404, -50), 70_000]
    assert midge.CornerFinder(STORED / "weights.json").weights == (*dx, *dy, 10, -3)


def test_codes():
    url = "udpout:127.0.0.1:14550"
    assert midge.read_codes(STORED / "codes.toml") == [
        Marker(0, (300, 700), "drone", (0.05, 0.0, 0.0), url),
        Marker(1, (400, 1100), "drone", (-0.05, 0.025, -0.01), url),
        Marker(7, (200, 300, 200, 1500), "wand µ 2", (0.0, 0.24, 0.0)),
        Marker(2_147_483_647, (1000, 4000)),
    ]


def test_the_book_that_programmed_markers_blink():
    book = {marker.id: marker.pattern_us for marker in midge.code_book()}
    assert list(book) == list(range(1024))
    assert book[0] == (150, 150, 150, 150, 150, 350, 150, 450, 150, 450, 150, 450, 150, 350, 150, 450)
    assert book[7] == ID_7_US
    assert book[1023] == (150, 150, 150, 250, 150, 150, 150, 550, 150, 150, 150, 550, 150, 250, 150, 750)
    digest = hashlib.sha256(json.dumps(list(book.items())).encode()).hexdigest()
    assert digest == "72e594ab75abbdea6879734ad17586365d191441a5ecf6984a9cb542c7af649c"


def test_a_markers_settings(tmp_path, monkeypatch):
    monkeypatch.setattr(settings, "PATH", shutil.copy(STORED / "midge_marker.json", tmp_path))
    assert settings.load() == [
        {"pin": 2, "pattern_us": list(ID_7_US), "active_low": False, "id": 7},
        {"pin": 3, "pattern_us": [300, 700], "active_low": True, "id": None},
        {"pin": "LED", "pattern_us": [], "active_low": True, "id": None},
    ]


def test_a_marker_keeps_its_settings_and_blinks_them_when_its_code_is_updated(emulator, tmp_path):
    stored, added = (Led(2, ID_7_US, False, 7), Led(3, (300, 700), True), Led("LED", (), True)), Led(4, (500, 500))
    with emulator(tmp_path / "edges.txt") as pico:
        with repl_of(pico) as repl:
            write_files(repl, {"/midge_marker.json": (STORED / "midge_marker.json").read_bytes()})
        assert midge.led_program(added, pico.port).leds == (*stored, added)
        pico.power_cycle()
        assert max(worst_error_us(pico, led) for led in stored[:2]) < 0.01


@pytest.mark.parametrize("suffix", ["aedat4", "npz", "csv"])
def test_recordings(suffix):
    recording = midge.read(STORED / f"events.{suffix}")
    assert recording.events().tolist() == [
        (1_700_000_000_000_000, 0, 0, 1),
        (1_700_000_000_000_001, 345, 259, 0),
        (1_700_000_000_000_001, 20, 31, 1),
        (1_700_000_004_294_968, 300, 2, 0),
        (1_700_005_000_000_000, 7, 200, 1),
    ]
    assert (recording.width, recording.height, recording.size_inferred) == (346, 260, suffix == "csv")
