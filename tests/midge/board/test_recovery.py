"""What goes wrong on a bench, on the emulated Pico. Each is explained, and the next command needs no power cycle."""

import contextlib
import errno
import json
import os
import signal
import subprocess
import sys

import cv2
import numpy as np
import pytest

import midge
from midge.board import bundle, link, repl, requests
from midge.board.link import Board
from midge.board.ports import open_port
from midge.board.repl import Repl
from tests.pico_fixtures import USERS_MAIN_PY, prints, read_files, repl_of, write_files

FRAMES, ROWS_PER_FRAME = 5, 25
CATCHING = "import time\nwhile True:\n try: print('my robot'); time.sleep_ms(50)\n except KeyboardInterrupt: {}\n"
PROGRAMS = {
    "prints endlessly": ("/main.py", "while True: print('my robot' * 20)\n"),
    "prints frame starts": ("/main.py", "import sys\nwhile True: sys.stdout.buffer.write(b'\\xa5Hmy robot\\x04>')\n"),
    "reads its input": ("/main.py", "while True: print('my robot'); input()\n"),
    "catches Ctrl-C and carries on": ("/main.py", CATCHING.format("time.sleep_ms(30)")),
    "lives in boot.py": ("/boot.py", USERS_MAIN_PY.decode()),
}
# A host that is killed as its third frame goes out: `share` of that request reaches the board.
KILLED_HOST = """
import os, sys, serial
from midge.cli import main
write, frames = serial.Serial.write, []
def dying(port, data):
    frames.extend([data] * (len(data) > 900))
    if len(frames) < 3:
        return write(port, data)
    write(port, data[: int(len(data) * {share})])
    os.kill(os.getpid(), {number})
serial.Serial.write = dying
sys.exit(main())
"""


@pytest.fixture
def pico(flashed_pico):
    return flashed_pico("native")


@pytest.fixture
def photos(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for index, frame in enumerate(np.random.default_rng(0).integers(0, 256, (FRAMES, 30, 32), np.uint8)):
        cv2.imwrite(str(folder / f"{index}.png"), frame)
    return folder


@pytest.fixture
def corners(pico, photos, midge_cli, tmp_path):
    """Runs `midge corners` on the board: (status, messages, frames written). Any row must be the host's."""
    expected = midge_cli("corners", photos, "--out", "-")[1].splitlines()

    def run():
        (out := tmp_path / "corners.csv").unlink(missing_ok=True)
        status, _, messages = midge_cli("corners", photos, "--board", pico.port, "--out", out)
        lines = out.read_text().splitlines() if out.exists() else []
        assert lines == expected[: len(lines)]
        return status, messages, len(lines) // ROWS_PER_FRAME

    return run


def assert_works(corners):
    status, messages, frames = corners()
    assert (status, frames) == (0, FRAMES), messages


def assert_refused(corners, port, check, advice):
    """By a job, which writes nothing, and by doctor."""
    status, messages, frames = corners()
    assert (status, frames) == (3, 0) and advice in messages
    last = midge.doctor(port)[-1]
    assert (last.name, last.ok) == (check, False) and advice in last.detail


@contextlib.contextmanager
def before_the_third_frame(fault):
    feed = Board.feed

    def faulty(board, *arguments):
        if board.compared == 2:
            fault(board)
        return feed(board, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Board, "feed", faulty)
        yield


def test_an_unplugged_cable(pico, corners):
    with before_the_third_frame(lambda _: pico.power_off()):
        status, messages, frames = corners()
    assert (status, frames) == (3, 2) and "Plug it in again" in messages
    assert_refused(corners, pico.port, "access", "Plug the board in")
    pico.power_on()
    assert_works(corners)


@pytest.mark.parametrize(
    ("main_py", "advice"), [(None, "Run the command again"), (b"#", "try again")], ids=["midge", "REPL"]
)
def test_a_reset_that_leaves_the_port_open(pico, corners, monkeypatch, main_py, advice):
    """As behind a USB-UART bridge. On native USB a reset is an unplugged cable."""
    monkeypatch.setattr(requests, "GIVE_UP_S", 1.5)
    if main_py:
        with repl_of(pico) as board:
            write_files(board, {"/main.py": main_py})

    def reset(board):
        with repl.raw_repl(board.requester._stream._port):
            pass

    with before_the_third_frame(reset):
        status, messages, frames = corners()
    assert (status, frames) == (3, 2) and advice in messages
    assert_works(corners)


@pytest.mark.parametrize(("number", "share"), [(signal.SIGKILL, 1), (signal.SIGKILL, 0.5), (signal.SIGTERM, 0.005)])
def test_a_killed_host(pico, corners, photos, tmp_path, number, share):
    code, out = KILLED_HOST.format(share=share, number=int(number)), tmp_path / "killed.csv"
    command = [sys.executable, "-c", code, "corners", photos, "--board", pico.port, "--out", out]
    killed = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert killed.returncode and "Traceback" not in killed.stderr
    [rows] = [out] if number == signal.SIGTERM else tmp_path.glob("killed.partial.csv")
    assert len(rows.read_text().splitlines()) == 1 + 2 * ROWS_PER_FRAME
    assert_works(corners)


def test_a_port_that_another_program_has_locked(pico, corners):
    with open_port(pico.port):
        assert_refused(corners, pico.port, "access", "Close the program that holds it")
    assert_works(corners)


def test_a_terminal_that_reads_the_port_without_a_lock(pico, corners, monkeypatch):
    """The terminal wins every race for the board's bytes."""
    for name, value in {"BANNER_WAITS_S": (0.2,), "BOOT_WAIT_S": 0.2, "ANSWER_TIMEOUT_S": 0.5}.items():
        monkeypatch.setattr(repl, name, value)
    descriptor, read = os.open(pico.port, os.O_RDONLY | os.O_NOCTTY), os.read

    def after_the_terminal(source, count):
        data = read(source, count)
        return b"" if os.path.sameopenfile(source, descriptor) else data

    monkeypatch.setattr(os, "read", after_the_terminal)
    assert_refused(corners, pico.port, "MicroPython", "close any terminal on that port")
    monkeypatch.undo()
    os.close(descriptor)
    assert_works(corners)


def test_no_permission(pico, corners, monkeypatch):
    real_open = os.open

    def guarded(path, *arguments, **options):  # root may open anything, so a mode would not do
        if path == pico.port:
            raise PermissionError(errno.EACCES, "Permission denied")
        return real_open(path, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", guarded)
        assert_refused(corners, pico.port, "access", "usermod -aG dialout")
    assert_works(corners)


def test_firmware_that_differs_only_in_its_python(pico, corners, monkeypatch, request):
    sources = bundle._sources
    request.addfinalizer(bundle.firmware_hash.cache_clear)
    bundle.firmware_hash.cache_clear()
    monkeypatch.setattr(
        bundle, "_sources", lambda p: {n: text + "\nNEW = 1" * ("jobs" in n) for n, text in sources(p).items()}
    )
    assert_refused(corners, pico.port, "link", "another version of midge. Run `midge flash`")
    assert midge.flash(pico.port).changes.written == ("/lib/midge_board/jobs.mpy", f"/lib/{bundle.SEAL}")
    assert_works(corners)


@pytest.mark.parametrize("program", PROGRAMS)
def test_someone_elses_program(pico, corners, monkeypatch, program):
    monkeypatch.setattr(repl, "BOOT_WAIT_S", 1.0)
    monkeypatch.setattr(link, "START_TRIES", 1)
    path, text = PROGRAMS[program]
    with repl_of(pico) as board:
        write_files(board, {"/main.py": b"", path: text.encode()})
    assert prints(pico, b"my robot") or program == "reads its input"  # its prompt may have gone by
    status, messages, frames = corners()
    assert (status, frames) == (0, FRAMES) and "To run a program of your own there, reset it" in messages


def test_doctor_tells_of_someone_elses_program_and_starts_it_once(pico):
    with repl_of(pico) as board:
        write_files(board, {"/main.py": b"with open('starts', 'a') as f: f.write('|')\n" + USERS_MAIN_PY})
    assert prints(pico, b"my robot")
    checks = {check.name: check for check in midge.doctor(pico.port)}
    assert checks["link"].ok and "main.py does not start it" in checks["firmware"].detail
    assert prints(pico, b"my robot")
    with repl_of(pico) as board:
        assert read_files(board)["/starts"] == b"||"


def test_a_program_that_ignores_ctrl_c(pico, corners, monkeypatch):
    with repl_of(pico) as board:
        write_files(board, {"/main.py": b"import micropython; micropython.kbd_intr(-1)\n" + USERS_MAIN_PY})
    assert prints(pico, b"my robot")
    monkeypatch.setattr(repl, "BANNER_WAITS_S", (0.1, 0.1))
    assert_refused(corners, pico.port, "MicroPython", "ignores Ctrl-C must be removed")


def test_a_flash_whose_host_dies_while_it_sends_a_file(pico, corners, monkeypatch):
    """Every module that is left imports, and the kernels are right. Only the seal tells."""
    run = Repl.run

    def dying(board, code):
        if code.startswith("file.write"):
            board._serial.write(b"\x05A\x01" + code[:100].encode())  # MicroPython's raw paste, never finished
            board._serial.close()
        return run(board, code)

    with monkeypatch.context() as patch, pytest.raises(midge.BoardError):
        patch.setattr(Repl, "run", dying)
        midge.flash(pico.port, build="viper")
    assert_refused(corners, pico.port, "firmware", "as after a flash cut short")
    midge.flash(pico.port)
    assert_works(corners)


@pytest.mark.parametrize(("arguments", "status"), [(["--board", "/no/port"], 3), (["no_file.raw"], 2)])
def test_verify_gives_json_whatever_fails(midge_cli, arguments, status):
    actual, out, error = midge_cli("verify", "--json", *arguments)
    report = json.loads(out)
    assert (actual, report["compared"], report["mismatches"]) == (status, None, None)
    assert report["error"] and report["error"] in error
