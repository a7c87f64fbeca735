import errno
import io
import os
import threading
from pathlib import Path

import pytest
import serial
from serial.tools.list_ports_common import ListPortInfo

from midge.board import ports, repl
from midge.board.uf2 import BootDrive
from midge.errors import BoardError
from tests.pico_fixtures import USERS_MAIN_PY, prints, repl_of, write_files

PICO, OPENMV, CP2102, PIXHAWK, DEBUG_PROBE = "2e8a:0005", "37c5:1060", "10c4:ea60", "1209:5741", "2e8a:000c"


@pytest.fixture
def plug_in(monkeypatch):
    """Pretend that these USB devices are there, as usb0, usb1 and so on. Opening any port fails the test."""

    def plug(*usb_ids, drives=(), typed=None):
        found = [ListPortInfo(f"usb{number}", skip_link_detection=True) for number in range(len(usb_ids))]
        for port, usb_id in zip(found, usb_ids, strict=True):
            port.vid, port.pid = (int(half, 16) for half in usb_id.split(":"))
        keyboard = io.StringIO(typed)
        keyboard.isatty = lambda: typed is not None
        monkeypatch.setattr(ports, "comports", lambda: [ListPortInfo("built-in", skip_link_detection=True), *found])
        monkeypatch.setattr(ports, "boot_drives", lambda: list(drives))
        monkeypatch.setattr(serial, "Serial", lambda *_, **__: pytest.fail("a port was opened"))
        monkeypatch.setattr("sys.stdin", keyboard)

    return plug


@pytest.mark.parametrize("board", [PICO, OPENMV, "1209:abd1", "f055:9800", "303a:4001"])
def test_auto_finds_the_one_board_among_other_devices(plug_in, board):
    plug_in(CP2102, PIXHAWK, board, DEBUG_PROBE)
    assert ports.find_port("auto") == "usb2"


def test_a_named_port_is_taken_as_it_is(plug_in):
    plug_in(PICO)
    assert ports.find_port("COM7") == "COM7"


def test_a_bridge_is_only_a_hint(plug_in):
    plug_in(CP2102)
    with pytest.raises(BoardError, match=r"no MicroPython board.*--uf2.*usb0.*10c4:ea60.*--board PORT"):
        ports.find_port("auto")


def test_a_pico_in_bootsel_mode_gets_instructions(plug_in):
    plug_in(drives=[BootDrive(Path("RPI-RP2"), "RP2040")])
    with pytest.raises(BoardError, match=r"RPI-RP2.*in BOOTSEL mode.*--uf2"):
        ports.find_port("auto")


def test_several_boards_are_offered_on_a_terminal(plug_in, capsys):
    plug_in(PICO, CP2102, OPENMV, typed="2\n")
    assert ports.find_port("auto") == "usb2"
    out, err = capsys.readouterr()
    assert not out
    assert "1: usb0" in err


@pytest.mark.parametrize("typed", [None, "", "0\n", "3\n", "pico\n"])
def test_several_boards_are_listed_when_none_is_chosen(plug_in, typed):
    plug_in(PICO, OPENMV, typed=typed)
    with pytest.raises(BoardError, match=r"usb0.*usb1.*--board PORT"):
        ports.find_port("auto")


def test_a_missing_port_and_a_plain_file(tmp_path):
    with pytest.raises(BoardError, match=r"there is no port .*gone"):
        ports.open_port(str(tmp_path / "gone"))
    (tmp_path / "file").touch()
    with pytest.raises(BoardError, match="does not work as a serial port"):
        ports.open_port(str(tmp_path / "file"))


def test_a_port_is_for_one_user_at_a_time(silent_port):
    with ports.open_port(silent_port[0]), pytest.raises(BoardError, match="is in use"):
        ports.open_port(silent_port[0])


def test_no_permission(silent_port, monkeypatch):
    def refuse(*_):
        raise PermissionError(errno.EACCES, "Permission denied")

    with monkeypatch.context() as patch, pytest.raises(BoardError, match=r"no permission.*dialout"):
        patch.setattr(os, "open", refuse)  # root may open anything
        ports.open_port(silent_port[0])


def test_a_device_that_never_stops_talking_is_not_micropython(silent_port, monkeypatch):
    name, far_end = silent_port
    monkeypatch.setattr(repl, "BANNER_WAITS_S", (0.2,))
    done = threading.Event()

    def chatter():
        while not done.wait(0.005):
            os.write(far_end, b"$GPGGA\r\n")

    with ports.open_port(name) as port:
        talker = threading.Thread(target=chatter)
        talker.start()
        try:
            with pytest.raises(BoardError, match="no MicroPython answers"):
                repl.start_firmware(port)
        finally:
            done.set()
            talker.join()


def test_without_firmware_the_users_program_runs_again(blank_pico):
    with repl_of(blank_pico) as board:
        write_files(board, {"/main.py": USERS_MAIN_PY})
    with ports.open_port(blank_pico.port) as port, pytest.raises(BoardError, match=r"not installed.*midge flash"):
        repl.start_firmware(port)
    assert prints(blank_pico, b"my robot")


def test_started_firmware_takes_ctrl_c_as_data_at_once_and_the_port_keeps_its_timeouts(blank_pico):
    echo = b"import sys, time\ndef serve(): time.sleep_ms(100); sys.stdout.buffer.write(sys.stdin.buffer.read(3))"
    with repl_of(blank_pico) as board:
        write_files(board, {"/main.py": USERS_MAIN_PY, "/lib/midge_board/__init__.py": echo})
        write_files(board, {"/lib/midge_board/hardware.py": b""})
    with ports.open_port(blank_pico.port) as port:
        port.timeout = 7
        repl.start_firmware(port)
        port.write(b"a\x03b")
        assert (port.read(3), port.timeout) == (b"a\x03b", 7)
