import subprocess
import sys
from types import SimpleNamespace

import pytest

import midge
from midge.board.bundle import SEAL
from midge.board.interpreter import read_interpreter
from midge.board.link import connect
from midge.board.ports import open_port
from midge_core.protocol import FEED, Channel
from tests.pico_fixtures import USERS_MAIN_PY, prints, read_files, repl_of, write_files


def mpremote_answer(pico):
    command = [sys.executable, "-m", "mpremote", "connect", pico.port, "exec", "print(6 * 7)"]
    return subprocess.run(command, capture_output=True, text=True, timeout=60).stdout.strip()


def board_with(mpy, name="micropython"):
    return SimpleNamespace(port="usb0", run=lambda _: "", evaluate=lambda _: (name, (1, 2, 3), "a board", mpy))


def mpy(architecture, version=6, sub_version=3):
    return architecture << 10 | sub_version << 8 | version


def test_flash_keeps_the_users_main_py_and_a_second_flash_writes_nothing(blank_pico, midge_cli):
    with repl_of(blank_pico) as repl:
        write_files(repl, {"/main.py": USERS_MAIN_PY})
    status, out, _ = midge_cli("flash", "--board", blank_pico.port)
    assert status == 0
    assert "native build" in out
    assert "/main_kept_1.py" in out
    again = midge.flash(blank_pico.port).changes
    assert (again.written, again.removed, again.kept_main_py) == ((), (), None)
    with repl_of(blank_pico) as repl:
        assert read_files(repl)["/main_kept_1.py"] == USERS_MAIN_PY


def test_the_firmware_starts_at_power_on_without_the_repl(flashed_pico, monkeypatch):
    pico = flashed_pico("native")
    monkeypatch.setattr("midge.board.repl.Repl.reset", lambda _: pytest.fail("the firmware had to be started"))
    monkeypatch.setattr("midge.board.link.RUNNING_TIMEOUT_S", 30)  # the emulator boots slowly on a busy machine
    with connect(pico.port) as board:
        assert (board.info.build, board.info.architecture) == ("native", "armv6m")


def test_a_flashed_board_answers_mpremote_from_power_on_and_after_a_session(flashed_pico):
    pico = flashed_pico("native")
    assert mpremote_answer(pico) == "42"
    with connect(pico.port):
        pass
    assert mpremote_answer(pico) == "42"


def test_a_board_stalled_in_mid_frame_can_be_flashed(flashed_pico):
    pico = flashed_pico("native")
    with connect(pico.port):
        pass
    sent = []
    Channel(SimpleNamespace(write=lambda data, count: sent.append(data[:count])), 1000).send(FEED, 9, 1000)
    with open_port(pico.port) as port:
        port.write(b"".join(sent)[:100])
    assert midge.flash(pico.port).changes.written == ()


def test_changing_the_build_rewrites_the_kernels(flashed_pico):
    pico = flashed_pico("native")
    kernels = {"/lib/midge_core/_kernels.mpy", "/lib/midge_core/_flow_kernels.mpy"}
    *written, last = midge.flash(pico.port, build="viper").changes.written
    assert (set(written), last) == (kernels, f"/lib/{SEAL}")
    with connect(pico.port) as board:
        assert board.info.build == "viper"
    assert midge.verify(board=pico.port).compared


def test_the_library_leaves_the_users_program_running(blank_pico):
    with repl_of(blank_pico) as repl:
        write_files(repl, {"/main.py": USERS_MAIN_PY})
    assert midge.flash(blank_pico.port, library=True).library
    assert prints(blank_pico, b"my robot")
    with repl_of(blank_pico) as repl:
        others = {path: data for path, data in read_files(repl).items() if not path.startswith("/lib/midge_core/")}
        assert others == {"/main.py": USERS_MAIN_PY}
        repl.run("import midge_core._kernels")


def test_the_library_over_the_firmware_keeps_the_two_in_step(flashed_pico):
    pico = flashed_pico("native")
    with repl_of(pico) as repl:
        write_files(repl, {"/main.py": USERS_MAIN_PY, "/lib/midge_board/__init__.mpy": b"of an older midge"})
    midge.flash(pico.port, library=True)
    assert prints(pico, b"my robot")
    with connect(pico.port) as board:
        assert board.info.build == "native"


def test_a_file_that_hides_the_library_is_named_and_kept(blank_pico):
    with repl_of(blank_pico) as repl:
        write_files(repl, {"/midge_core.py": b"mine = 1"})
    with pytest.raises(midge.BoardError, match=r"midge_core\.py on .* hides"):
        midge.flash(blank_pico.port, library=True)


def test_a_build_that_the_board_cannot_run_is_refused(blank_pico):
    with pytest.raises(midge.InputError, match="Choose native or viper"):
        midge.flash(blank_pico.port, build="cython")


def test_a_port_without_micropython_gets_instructions(silent_port, midge_cli):
    status, _, err = midge_cli("flash", "--board", silent_port[0])
    assert status == 3
    assert "no MicroPython answers" in err
    assert "--uf2" in err


def test_the_virtual_board_has_nothing_to_flash(midge_cli):
    status, _, err = midge_cli("flash", "--board", "virtual")
    assert status == 2
    assert "nothing to flash" in err


@pytest.mark.parametrize(("number", "name"), [(4, "armv6m"), (7, "armv7emsp"), (10, "xtensawin"), (11, "rv32imc")])
def test_the_architecture_is_read_from_the_board(number, name):
    flags = 1 << 16  # later versions add these above the architecture
    assert read_interpreter(board_with(mpy(number) | flags)).architecture == name


@pytest.mark.parametrize(
    ("board", "message"),
    [
        (board_with(0), "too old"),
        (board_with(mpy(4, sub_version=2)), "too old"),
        (board_with(mpy(4, version=7, sub_version=0)), "Update midge"),
        (board_with(mpy(0)), "no native code emitter"),
        (board_with(mpy(2)), "x64, which midge has no build for"),
        (board_with(mpy(4), "circuitpython"), "runs circuitpython"),
    ],
)
def test_an_unfit_interpreter_gets_instructions(board, message):
    with pytest.raises(midge.BoardError, match=message):
        read_interpreter(board)


@pytest.mark.parametrize("command", ["flash", "doctor"])
def test_help_imports_nothing_heavy(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "midge", command, "--help"]
    imports = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    assert not {line.split("|")[-1].strip() for line in imports.splitlines()} & {"numpy", "serial", "midge.board"}
