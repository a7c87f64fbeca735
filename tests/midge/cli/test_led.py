import shutil
import subprocess
import sys

import pytest

from midge import Led
from midge.codes import code_book, read_codes
from midge.led.programming import MarkerState
from tests.support import unavailable

PRINT_BOOK = r"""
#include <stdio.h>
#include "book.h"
#include "book.h"
int main(void) {
    for (int id = 0; id < MIDGE_CODE_COUNT; id++)
        for (int i = 0; i < MIDGE_CODE_LENGTH; i++) printf("%lu\n", (unsigned long)midge_codes_us[id][i]);
}
"""


@pytest.fixture
def programmed(monkeypatch):
    leds = []

    def program(given, board, library):
        leds.extend(given)
        return MarkerState(board, tuple(given), "pio", True)

    monkeypatch.setattr("midge.led.programming.led_program", program)
    return leds


@pytest.mark.parametrize(
    ("arguments", "leds"),
    [
        ("--pin 2,gp3 --id 7,8", [Led.with_id(2, 7), Led.with_id(3, 8)]),
        ("--pin p7 --pattern 300,700 --active-low", [Led("P7", (300, 700), True)]),
        ("--pin 2 --hz 500 --pin 3 --pattern 10,20", [Led(2, (1000, 1000)), Led(3, (10, 20))]),
        ("--pin 2,3 --hz 500,1000 --duty 0.3", [Led(2, (600, 1400)), Led(3, (300, 700))]),
        ("--pin 2 --hz 500 --duty 30 --pin 3 --hz 500 --duty 20%", [Led(2, (600, 1400)), Led(3, (400, 1600))]),
    ],
)
def test_pins_pair_up_with_their_patterns(midge_cli, programmed, arguments, leds):
    assert midge_cli("led", "program", *arguments.split())[0] == 0
    assert programmed == leds


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--pin 2", "needs one --id"),
        ("--pin 2 --id 1 --hz 500", "needs one --id"),
        ("--pin 2 --id 1024", "0 to 1023"),
        ("--pin 2 --pattern 300", "pairs"),
        ("--pin 2 --pattern 0.3,0.7", "whole microseconds"),
        ("--pin 2 --hz 0", "cannot blink"),
        ("--pin 2 --hz nan", "cannot blink"),
        ("--pin 2 --hz 500 --duty 1", "duty"),
        ("--pin 2 --id 1 --duty 0.3", "goes with --hz"),
        ("--pin 2);x( --id 1", "not a pin"),
        ("--pin 2,GP2 --id 1,2", "twice"),
        ("--pin 2 --id 1", "no pins"),
    ],
)
def test_bad_usage_is_refused_before_a_board_is_touched(midge_cli, arguments, cause):
    status, _, err = midge_cli("led", "program", "--board", "virtual", *arguments.split())
    assert (status, cause in err) == (2, True)


def test_a_written_book_reads_back_and_programs(midge_cli, programmed, tmp_path):
    path = tmp_path / "codes.toml"
    midge_cli("led", "codes", "--count", 16, "--unit-us", 500, "--out", path)
    assert read_codes(path) == code_book(16, 500)
    assert midge_cli("led", "codes", "--count", 16, "--unit-us", 500)[1] == path.read_text()
    midge_cli("led", "program", "--pin", 2, "--id", 15, "--codes", path)
    assert programmed == [Led(2, code_book(16, 500)[15].pattern_us, id=15)]


@pytest.mark.parametrize(("count", "unit_us"), [(1024, 200), (1, 100), (64, 20_000)])
def test_the_c_header_compiles_and_holds_the_book(midge_cli, tmp_path, count, unit_us):
    if not shutil.which("cc"):
        unavailable("no C compiler")
    (tmp_path / "book.h").write_text(
        midge_cli("led", "codes", "--count", count, "--unit-us", unit_us, "--format", "c")[1]
    )
    (tmp_path / "main.c").write_text(PRINT_BOOK)
    subprocess.run(["cc", "-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "main.c"], cwd=tmp_path, check=True)
    printed = subprocess.check_output([tmp_path / "a.out"]).split()
    assert list(map(int, printed)) == [span for marker in code_book(count, unit_us) for span in marker.pattern_us]


def test_help_imports_nothing_heavy():
    arguments = [sys.executable, "-X", "importtime", "-m", "midge", "led", "program", "--help"]
    imports = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    assert not {line.split("|")[-1].strip() for line in imports.splitlines()} & {"numpy", "serial"}
