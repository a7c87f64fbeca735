import sys

import mpy_cross
import pytest

import midge
from midge.app import doctor as diagnosis
from midge.board import ports
from tests.pico_fixtures import USERS_MAIN_PY, prints, read_files, repl_of, write_files


@pytest.fixture(autouse=True)
def nothing_on_usb(monkeypatch):
    monkeypatch.setattr(ports, "comports", list)
    monkeypatch.setattr("midge.app.doctor._event_camera", lambda: "none")
    monkeypatch.setattr("psutil.disk_partitions", list)


def failure(board):
    *passed, last = midge.doctor(board)
    assert [check.name for check in [*passed, last] if not check.ok] == [last.name]
    return f"{last.name}: {last.detail}"


def test_a_healthy_board_keeps_its_files_and_its_program(flashed_pico, midge_cli):
    pico = flashed_pico("native")
    with repl_of(pico) as repl:
        write_files(repl, {"/main.py": USERS_MAIN_PY})
        before = read_files(repl)
    status, out, _ = midge_cli("doctor", "--board", pico.port)
    assert status == 0
    assert "MicroPython 1.25" in out
    assert "native build, 125 MHz" in out
    assert prints(pico, b"my robot")
    with repl_of(pico) as repl:
        assert read_files(repl) == before


def test_the_virtual_board():
    assert [(check.name, check.ok) for check in midge.doctor("virtual")][-1] == ("link", True)


def test_no_board(midge_cli):
    status, out, _ = midge_cli("doctor")
    assert status == 3
    assert "FAILED  board        no MicroPython board" in out


def test_a_busy_port(silent_port):
    with ports.open_port(silent_port[0]):
        assert failure(silent_port[0]).startswith(f"access: {silent_port[0]} is in use")


def test_no_micropython(silent_port, monkeypatch):
    monkeypatch.setattr("midge.board.repl.BANNER_WAITS_S", (0.1,))
    assert failure(silent_port[0]).startswith("MicroPython: no MicroPython answers")


def test_no_firmware(blank_pico):
    assert failure(blank_pico.port).startswith("firmware: midge's firmware is not installed")


def test_a_flash_cut_short_is_found_and_mended(flashed_pico):
    pico = flashed_pico("native")
    with repl_of(pico) as repl:
        repl.run("import os; os.remove('/lib/midge_core/_kernels.mpy')")
    assert "does not load" in failure(pico.port)
    midge.flash(pico.port)
    assert all(check.ok for check in midge.doctor(pico.port))


def test_outdated_firmware(flashed_pico):
    pico = flashed_pico("native")
    with repl_of(pico) as repl:
        write_files(repl, {"/boot.py": b"import midge_core._kernels as kernels; kernels.KERNEL_HASH = 'older'"})
    found = failure(pico.port)
    assert found.startswith("link: ")
    assert "midge flash" in found


def test_a_host_build_that_does_not_load(monkeypatch):
    monkeypatch.setitem(sys.modules, "midge_core._kernels", None)
    assert failure("virtual").startswith("host build: ")


def test_an_mpy_cross_that_is_missing_or_writes_another_format(monkeypatch, tmp_path):
    monkeypatch.setattr(diagnosis, "MPY_FORMAT", (7, 0))
    assert failure("virtual").startswith("mpy-cross: ")
    monkeypatch.setattr(mpy_cross, "mpy_cross", str(tmp_path / "gone"))
    assert "gone" in failure("virtual")
