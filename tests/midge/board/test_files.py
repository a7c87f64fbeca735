import random

import pytest

from midge.board.files import BoardFiles, stamped
from midge.board.repl import Repl
from midge.errors import BoardError
from tests.pico_fixtures import read_files, repl_of, write_files

PACKAGES = {
    "one/__init__.py": b"",
    "one/deep/big.mpy": random.Random(0).randbytes(9000),
    'one/it\'s "odd".py': bytes(range(256)),
    "two/__init__.py": b"two = 2\n",
}
INSTALLED = {f"/lib/{path}": content for path, content in PACKAGES.items()}
PROGRAM = "import one\n"
FILL_FLASH = """
import os
with open('ballast', 'wb') as file:
    for _ in range(os.statvfs('/')[3] - 30):
        file.write(bytes(4088))
spare = []
while os.statvfs('/')[3] > 3:
    spare.append('log%d' % len(spare))
    with open(spare[-1], 'wb') as file:
        file.write(bytes(4000))
"""


@pytest.fixture
def repl(blank_pico):
    with repl_of(blank_pico) as repl:
        yield repl


def intercept(monkeypatch, change):
    """Pass all code through `change` on its way to the board."""
    run = Repl.run
    monkeypatch.setattr(Repl, "run", lambda repl, code: run(repl, change(code)))


def test_only_what_changed_is_written(repl):
    files = BoardFiles(repl)
    assert set(files.install(PACKAGES, PROGRAM).written) == {*INSTALLED, "/main.py"}
    assert read_files(repl) == INSTALLED | {"/main.py": stamped(PROGRAM)}
    assert files.install(PACKAGES, PROGRAM).written == ()
    same_size = {"two/__init__.py": b"two = 3\n"}
    assert files.install(PACKAGES | same_size, PROGRAM).written == ("/lib/two/__init__.py",)
    assert read_files(repl)["/lib/two/__init__.py"] == b"two = 3\n"


def test_only_stale_built_files_go_and_only_from_midges_packages(repl):
    mine = {"/data.csv": b"1", "/lib/one.mpy": b"2", "/lib/one_more/a.mpy": b"3", "/main.py": b"4", "/one/a.mpy": b"5"}
    mine |= {"/lib/one/my_weights.py": b"6", "/lib/one/logs/flight.csv": b"7"}
    stale = ["/lib/one/old.mpy", "/lib/one/gone/a.mpy", "/lib/two/a.mpy.midge-part"]
    write_files(repl, mine | dict.fromkeys(stale, b"stale"))
    BoardFiles(repl).install(PACKAGES)
    assert read_files(repl) == mine | INSTALLED


def test_a_source_file_that_would_hide_a_module_is_moved_aside(repl, caplog):
    write_files(repl, {"/lib/one/weights.py": b"mine"})
    BoardFiles(repl).install({"one/weights.mpy": b"built"})
    assert read_files(repl) == {"/lib/one/weights.mpy": b"built", "/lib/one/weights_kept_1.py": b"mine"}
    assert "weights_kept_1.py" in caplog.text


@pytest.mark.parametrize(
    "users",
    [b"print('mine')\n", b"", b"#\xff\n\xfe", b"#" * 5000, stamped(PROGRAM) + b"x = 1\n", stamped(PROGRAM)[1:]],
    ids=["plain", "empty", "not UTF-8", "long", "edited program", "edited stamp"],
)
def test_the_users_main_py_moves_to_a_free_name(repl, caplog, users):
    write_files(repl, {"/main.py": users, "/main_kept_1.py": b"earlier"})
    assert BoardFiles(repl).install({}, PROGRAM).kept_main_py == "/main_kept_2.py"
    assert read_files(repl) == {"/main.py": stamped(PROGRAM), "/main_kept_1.py": b"earlier", "/main_kept_2.py": users}
    assert "/main_kept_2.py" in caplog.text


def test_another_main_py_of_midges_is_replaced(repl):
    write_files(repl, {"/main.py": stamped("import older\n")})
    assert BoardFiles(repl).install({}, PROGRAM).kept_main_py is None
    assert read_files(repl) == {"/main.py": stamped(PROGRAM)}


def test_a_board_like_openmv_installs_under_flash_and_not_on_its_sd_card(repl, caplog):
    write_files(repl, {"/flash/main.py": b"factory", "/sdcard/main.py": b"card"})
    repl.run("import os, sys; sys.path[:] = ['', '/sdcard/lib', '/flash/lib']; os.chdir('/sdcard')")
    BoardFiles(repl).install(PACKAGES, PROGRAM)
    expected = INSTALLED | {"/main.py": stamped(PROGRAM), "/main_kept_1.py": b"factory"}
    assert read_files(repl) == {f"/flash{path}": data for path, data in expected.items()} | {"/sdcard/main.py": b"card"}
    assert "starts from /sdcard" in caplog.text


def test_a_filling_board_is_refused_before_anything_changes_and_never_runs_out_midway(repl):
    write_files(repl, {"/main.py": b"mine"})
    repl.run(FILL_FLASH)
    refusals = 0
    while True:
        before = repl.evaluate("os.listdir()")
        try:
            BoardFiles(repl).install(PACKAGES, PROGRAM)
            break
        except BoardError as error:
            assert "kB of flash free" in str(error)
        assert repl.evaluate("os.listdir()") == before
        repl.run("os.remove(spare.pop())")
        refusals += 1
    assert refusals


def test_a_damaged_upload_never_replaces_the_old_file(repl, monkeypatch):
    BoardFiles(repl).install({"one/a.py": b"old"})
    intercept(monkeypatch, lambda code: code.replace("bmV3", "bmV4"))  # "new" and "nex" in base64
    with pytest.raises(BoardError, match=r"/lib/one/a\.py reached .* damaged"):
        BoardFiles(repl).install({"one/a.py": b"new"})
    assert read_files(repl) == {"/lib/one/a.py": b"old"}


@pytest.mark.parametrize(
    "cut_before", ["os.rename('/lib/one/deep", "os.rename('/main.py',", "os.rename('/main.py.midge-part'"]
)
def test_a_power_cut_loses_nothing_and_the_next_install_finishes(blank_pico, monkeypatch, cut_before):
    def cut(code):
        if code.startswith(cut_before):
            blank_pico.power_off()
        return code

    with monkeypatch.context() as patch, pytest.raises(BoardError, match="stopped"), repl_of(blank_pico) as repl:
        write_files(repl, {"/main.py": b"mine = 1"})
        intercept(patch, cut)
        BoardFiles(repl).install(PACKAGES, PROGRAM)
    blank_pico.power_on()
    with repl_of(blank_pico) as repl:
        BoardFiles(repl).install(PACKAGES, PROGRAM)
        assert read_files(repl) == INSTALLED | {"/main.py": stamped(PROGRAM), "/main_kept_1.py": b"mine = 1"}
