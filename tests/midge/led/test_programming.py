import json
import shutil

import pytest

import midge
from midge import Led
from midge.board.ports import open_port
from midge.board.repl import Repl
from midge.codes import code_book
from tests.pico_fixtures import (
    USERS_MAIN_PY,
    WITHOUT_PIO,
    prints,
    read_files,
    recorded_edges,
    repl_of,
    worst_error_us,
    write_files,
)

HANGS = b"""import machine, midge_marker, time
def hang():
    time.sleep(0.1)  # for USB to come up
    machine.disable_irq()
    while True: pass
midge_marker.run(hang)"""
FIRST = Led(2, (300, 700))


@pytest.fixture(scope="module")
def marker_image(emulator, tmp_path_factory):
    with emulator(flash=tmp_path_factory.mktemp("marker") / "flash.bin") as pico:
        midge.led_program(FIRST, pico.port)
    return pico.flash


@pytest.fixture
def pico(emulator, marker_image, tmp_path):
    """A marker that blinks FIRST."""
    with emulator(tmp_path / "edges.txt", shutil.copyfile(marker_image, tmp_path / "flash.bin")) as pico:
        yield pico


def last_level(pico, pin):
    from tools.emulated_pico import read_edges

    return [edge.level for edge in read_edges(pico.edges) if edge.pin == pin][-1]


def test_a_blank_board_blinks_its_id_from_power_on_and_keeps_the_users_files(emulator, tmp_path, midge_cli):
    with emulator(tmp_path / "edges.txt") as pico:
        with repl_of(pico) as repl:
            write_files(repl, {"/main.py": USERS_MAIN_PY, "/lib/mine.py": b"mine"})
        status, out, _ = midge_cli("led", "program", "--board", pico.port, "--pin", "GP2", "--id", 777)
        assert status == 0
        assert all(text in out for text in ("PIO", "pin 2: id 777", "/main_kept_1.py"))
        pico.power_cycle()
        assert worst_error_us(pico, Led(2, code_book()[777].pattern_us), periods=50) < 0.01
        shown = json.loads(midge_cli("led", "show", "--board", pico.port, "--json")[1])
        assert shown["leds"] == [
            {"pin": 2, "pattern_us": [*code_book()[777].pattern_us], "active_low": False, "id": 777}
        ]
        with repl_of(pico) as repl:
            files = read_files(repl)
        assert (files["/main_kept_1.py"], files["/lib/mine.py"]) == (USERS_MAIN_PY, b"mine")


def test_eight_pins_keep_their_own_patterns_and_a_ninth_is_refused(pico):
    leds = [
        Led.with_id(0, 0),
        Led.with_id(5, 1023, active_low=True),
        Led.square(9, 333, 0.2),
        Led(15, (10,) * 6),
        Led(16, tuple(range(11, 75))),
        Led(22, (101, 203, 307, 409, 503, 601), active_low=True),
        Led(28, FIRST.pattern_us),
    ]
    assert midge.led_program(leds, pico.port).leds == (FIRST, *leds)
    with pytest.raises(midge.InputError, match="9 LEDs"):
        midge.led_program(Led(3, (500, 500)), pico.port)
    pico.power_cycle()
    assert max(worst_error_us(pico, led) for led in (FIRST, *leds)) < 0.01


def test_the_blinking_needs_no_processor(pico):
    with repl_of(pico) as repl:
        write_files(repl, {"/main.py": HANGS})
    pico.power_cycle()
    assert worst_error_us(pico, FIRST, periods=140) < 0.01


@pytest.mark.parametrize("boot", [{}, WITHOUT_PIO], ids=["pio", "timer"])
def test_stopping_leaves_the_leds_off(pico, boot, midge_cli):
    with repl_of(pico) as repl:
        write_files(repl, boot)
    nearly_always_lit = [Led(2, (10**7, 2000)), Led(3, (10**7, 2000), active_low=True)]
    midge.led_program(nearly_always_lit, pico.port)
    pico.power_cycle()
    for led in nearly_always_lit:
        recorded_edges(pico, led, periods=0)
    with repl_of(pico):  # Ctrl-C and a soft reset, as mpremote and Thonny send
        assert (last_level(pico, 2), last_level(pico, 3)) == (0, 1)

    assert midge.led_off(pico.port, [2]).leds == (nearly_always_lit[1],)
    assert "are off" in midge_cli("led", "off", "--board", pico.port)[1]
    pico.power_cycle()
    recorded_edges(pico, Led(3, (10, 10)), periods=0)  # until the pin is high
    assert [line.split()[:2] for line in pico.edges.read_text().splitlines()] == [["3", "1"]]


def test_a_timer_holds_its_stated_accuracy_or_refuses(pico):
    with repl_of(pico) as repl:
        write_files(repl, WITHOUT_PIO)
    leds = [Led(2, (600, 900, 600, 1500)), Led(3, (1000, 1003), active_low=True)]
    state = midge.led_program(leds, pico.port)
    assert state.generator == "timer"
    with pytest.raises(midge.InputError, match="µs late"):
        midge.led_program(Led(2, (10, 10)), pico.port)
    pico.power_cycle()
    assert max(worst_error_us(pico, led, periods=60) for led in leds) <= state.accuracy_us


def test_a_pin_that_the_board_lacks_changes_nothing(pico):
    with pytest.raises(midge.InputError, match="cannot drive pin 2, 99"):
        midge.led_program(Led(99, (500, 500)), pico.port)
    assert midge.led_show(pico.port).leds == (FIRST,)


@pytest.mark.parametrize("cut_before", ["file.write", "os.rename", "none"])
def test_a_power_cut_while_saving_leaves_the_old_or_the_new_settings(pico, cut_before):
    """The board's file system is wrapped so that it halts at the chosen step, and then loses power."""
    new = Led(2, (400, 900))
    halt = {
        "file.write": "def cut(path, mode='r'):\n file = open(path, mode)\n"
        " if mode == 'w': file.write('{\"form'); file.flush(); halt()\n return file\nsettings.open = cut",
        "os.rename": "class Os:\n stat, rename = os.stat, lambda *_: halt()\nsettings.os = Os",
        "none": "",
    }[cut_before]
    with open_port(pico.port) as port:
        repl = Repl(port)
        repl.reset()
        repl.run(
            "import os, time\nfrom midge_marker import settings\ndef halt(): print('halted'); time.sleep(99)\n" + halt
        )
        repl.launch(f"settings.save([{vars(new)!r}]); halt()")
        assert port.read_until(b"halted").endswith(b"halted")
    pico.power_cycle()
    assert worst_error_us(pico, new if cut_before == "none" else FIRST) < 0.01


def test_unreadable_settings_are_named_and_can_be_cleared(pico, midge_cli):
    with repl_of(pico) as repl:
        write_files(repl, {"/midge_marker.json": b'{"format": 2}'})
    status, _, err = midge_cli("led", "program", "--board", pico.port, "--pin", 2, "--hz", 500)
    assert (status, "later version" in err) == (3, True)
    assert midge.led_off(pico.port).leds == ()


def test_the_library_leaves_the_users_program_running(pico):
    with repl_of(pico) as repl:
        write_files(repl, {"/main.py": USERS_MAIN_PY})
    assert not midge.led_program(FIRST, pico.port, library=True).starts_at_power_on
    assert prints(pico, b"my robot")


def test_flash_and_program_in_either_order_give_a_board_that_does_both(pico, flashed_pico, tmp_path, monkeypatch):
    midge.flash(pico.port)
    flashed_first = flashed_pico()
    flashed_first.edges = tmp_path / "more_edges.txt"
    midge.led_program(FIRST, flashed_first.port)
    monkeypatch.setattr("midge.board.repl.Repl.reset", lambda _: pytest.fail("the firmware had to be started"))
    monkeypatch.setattr("midge.board.link.RUNNING_TIMEOUT_S", 10)
    for board in (pico, flashed_first):
        board.power_cycle()
        with midge.connect(board.port) as connected:
            assert connected.info.build == "native"
        assert worst_error_us(board, FIRST) < 0.01


def test_a_board_that_is_no_marker_says_so(blank_pico, midge_cli):
    status, _, err = midge_cli("led", "show", "--board", blank_pico.port)
    assert (status, "not a marker" in err) == (3, True)
