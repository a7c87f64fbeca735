"""Ctrl-C, a closed pipe and a full disk, in real processes: a clean end, and valid output so far."""

import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import midge
from midge.sinks import aedat4, mcap_file
from tests.midge.cli.jobs import COMMANDS, command, finish, rows_in, start

resource = pytest.importorskip("resource")
EARLIER = "an earlier result"
RUNS = [("markers", ".mcap"), ("intruders", ".csv"), ("ttc", ".jsonl"), ("filter", ".aedat4"), ("convert", ".npz")]
pytestmark = pytest.mark.usefixtures("workplace")


def check_partial(suffix, kept_as=None):
    """Call after a whole run into whole.SUFFIX."""
    kept, whole = rows_in(Path(f"out.partial{kept_as or suffix}")), rows_in(Path(f"whole{suffix}"))
    assert 0 < len(kept) <= len(whole) and kept[:-1] == whole[: len(kept) - 1]  # the last cloud may lack rows
    assert Path(f"out{suffix}").read_text() == EARLIER and len(list(Path().glob("out.*"))) == 2
    return len(kept) / len(whole)


@pytest.mark.parametrize(("job", "suffix"), [*RUNS, ("corners", ".csv")])
def test_a_full_disk(midge_cli, job, suffix):
    """A limit on a file's size fails writes in the same way."""
    midge_cli(*command(job, f"whole{suffix}"))
    Path(f"out{suffix}").write_text(EARLIER)
    room = Path(f"whole{suffix}").stat().st_size * 2 // 3
    limited = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))}
    status, error = finish(start(command(job, f"out{suffix}"), **limited))
    assert status == 2 and f"out{suffix}: cannot be written" in error and f"out.partial{suffix}" in error
    assert 0.3 < check_partial(suffix) < 0.8
    if suffix == ".aedat4":
        assert "cut short" not in midge_cli("info", "out.partial.aedat4")[2]


@pytest.mark.parametrize("words", ["info leds.npz --plot out.png", "corners frames --report out.html"])
def test_a_full_disk_leaves_no_half_picture(midge_cli, words):
    midge_cli(*words.split())  # fills the caches while there is room
    out = Path(words.split()[-1])
    out.write_text(EARLIER)
    before = set(Path().iterdir())
    process = start(words.split(), preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)))
    error, status = process.communicate()[1], process.returncode
    assert status == 2 and f"{out}: cannot be written" in error and "Traceback" not in error
    assert out.read_text() == EARLIER and set(Path().iterdir()) == before


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("job", ["info", "convert"])
def test_a_full_disk_behind_standard_output(job):
    with Path("/dev/full").open("w") as full:
        status, error = finish(start(command(job, "-"), stdout=full))
    assert status == 2 and "No space left" in error and error.count("\n") == 1


@pytest.mark.parametrize("job", COMMANDS)
def test_a_closed_pipe(job):
    reader, writer = os.pipe()
    os.close(reader)
    process = start(command(job, "-"), stdout=writer, stderr=writer)  # a complaint would change the status
    os.close(writer)
    assert process.wait() == 0


def test_a_closed_pipe_keeps_the_other_outputs():
    process = start([*command("markers", "-"), "--poses", "poses.jsonl", "--report", "report.html"])
    process.stdout.read(300_000)
    process.stdout.close()
    assert finish(process)[0] == 0
    assert 100 < len(rows_in(Path("poses.jsonl"))) < 900 and rows_in(Path("report.html"))


def test_rows_are_not_appended_to_their_own_source(midge_cli):
    midge_cli(*command("convert", "a.csv"), "--end", "5ms")
    before = Path("a.csv").read_bytes()
    with Path("a.csv").open("a") as source:
        status, error = finish(start(["convert", "a.csv", "-"], stdout=source))
    assert status == 2 and "also an input" in error and Path("a.csv").read_bytes() == before


@pytest.mark.parametrize(("suffix", "number"), [(".mcap", signal.SIGINT), (".jsonl", signal.SIGTERM)])
def test_a_signal_keeps_every_output(midge_cli, suffix, number):
    """The pipe that nobody reads holds the run in the middle."""
    midge_cli(*command("markers"), "--poses", f"whole{suffix}")
    Path(f"out{suffix}").write_text(EARLIER)
    words = [*command("markers", "-"), "--poses", f"out{suffix}", "--report", "report.html"]
    process = start(words, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    process.stdout.read(300_000)
    process.send_signal(number)
    assert finish(process)[0] == 130
    assert check_partial(suffix) < 0.9 and rows_in(Path("report.html"))


def test_ctrl_c_in_the_middle_of_a_write(midge_cli, monkeypatch):
    midge_cli(*command("ttc", "whole.mcap"))
    Path("out.mcap").write_text(EARLIER)
    original, calls = mcap_file.messages, iter(range(10**6))
    monkeypatch.setattr(
        mcap_file, "messages", lambda *a: (next(calls) == 2 and signal.raise_signal(signal.SIGTERM)) or original(*a)
    )
    assert midge_cli(*command("ttc", "out.mcap"))[0] == 130
    check_partial(".mcap")


def test_ctrl_c_waits_for_a_whole_runs_zip(midge_cli, monkeypatch):
    store = aedat4.Npz._store_column
    monkeypatch.setattr(aedat4.Npz, "_store_column", lambda *a: signal.raise_signal(signal.SIGTERM) or store(*a))
    assert midge_cli(*command("convert", "out.npz"))[0] == 130
    assert rows_in(Path("out.npz")) == rows_in(Path("leds.npz")) and len(list(Path().glob("out.*"))) == 1


def test_with_no_room_for_the_zip_its_draft_is_kept_whole(midge_cli, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    midge_cli(*command("convert", "whole.npz"))
    Path("out.npz").write_text(EARLIER)
    monkeypatch.setattr(aedat4.Npz, "_store_column", full)
    status, _, error = midge_cli(*command("convert", "out.npz"))
    assert status == 2 and "No space left" in error and "out.partial.aedat4" in error
    assert check_partial(".npz", ".aedat4") == 1


@pytest.mark.parametrize(("job", "suffix"), RUNS)
def test_ctrl_c_that_compiled_code_turns_into_another_error(midge_cli, monkeypatch, job, suffix):
    midge_cli(*command(job, f"whole{suffix}"))
    Path(f"out{suffix}").write_text(EARLIER)
    write = midge.sinks.Sink.write

    def interrupted(sink, rows):
        if sink.count > 5:
            raise SystemError from KeyboardInterrupt()
        write(sink, rows)

    monkeypatch.setattr(midge.sinks.Sink, "write", interrupted)
    assert midge_cli(*command(job, f"out{suffix}"))[0] == 130
    check_partial(suffix)


@pytest.mark.parametrize("sequel", ["time.sleep(0.5)", "1 / 0"])
def test_ctrl_c_in_a_finaliser_is_not_lost(sequel):
    script = f"""
import sys, time, midge.cli.recordings
class Doomed:
    def __del__(self): raise KeyboardInterrupt
midge.cli.recordings._info = lambda arguments: Doomed() is None or {sequel}
sys.exit(midge.cli.main(["info", "leds.npz"]))
"""
    default = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, **default)
    assert (run.returncode, run.stderr) == (130, b"")


def test_only_a_run_that_must_compile_says_so_and_once():
    fresh = {"env": os.environ | {"NUMBA_CACHE_DIR": "cache"}}
    assert [finish(start(command("filter"), **fresh))[1].count("compiling") for _ in range(2)] == [1, 0]


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_waits_until_llvm_has_let_go(name):
    """Linking frees a module, and llvmlite notes that afterwards. Cut off in between, it frees the module again."""
    script = f"""
import signal, sys, time, llvmlite.binding as llvm, midge.cli.recordings
detach = llvm.ModuleRef.detach
def signalled(module):
    llvm.ModuleRef.detach = detach
    signal.raise_signal(signal.{name})
    detach(module)
def link(arguments):
    first, second = llvm.parse_assembly(""), llvm.parse_assembly("")
    llvm.ModuleRef.detach = signalled
    first.link_in(second)
    print("linked")
    time.sleep(30)
midge.cli.recordings._info = link
sys.exit(midge.cli.main(["info", "leds.npz"]))
"""
    default = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, **default)
    assert (run.returncode, run.stdout, run.stderr) == (130, b"linked\n", b"")


def test_ctrl_c_while_a_command_loads(midge_cli, monkeypatch):
    def interrupted(name):
        raise KeyboardInterrupt

    monkeypatch.setattr("midge.cli.job_named", interrupted)
    assert midge_cli(*command("markers")) == (130, "", "")
