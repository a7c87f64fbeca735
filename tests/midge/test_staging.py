import contextlib
import io
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import midge
from midge.sinks import EVENT_FORMATS, open_events
from midge.staging import Target
from tests.midge.sources import samples

EVENTS = samples.random_events()


def write(path, error=None, events=EVENTS, **options):
    with open_events(path, 240, 180, **options) as sink:
        sink.write(events)
        if error:
            raise error


@pytest.mark.parametrize("suffix", EVENT_FORMATS)
@pytest.mark.parametrize(
    "error", [KeyboardInterrupt, midge.BoardError, midge.MismatchError, midge.InputError, KeyError]
)
def test_a_run_that_stops_or_fails_keeps_its_rows_and_the_earlier_result(tmp_path, suffix, error, caplog):
    for count, name in enumerate(["a", "a.partial", "a.partial2"], 1):
        with pytest.raises(error):
            write(tmp_path / f"a{suffix}", error, EVENTS[:count])
        assert caplog.messages[-1].endswith(f"{name}{suffix}")
    assert {path.stem: len(midge.read(path).events()) for path in tmp_path.iterdir()} == {
        "a": 1,
        "a.partial": 2,
        "a.partial2": 3,
    }


@pytest.mark.parametrize("suffix", EVENT_FORMATS)
@pytest.mark.parametrize("live", [False, True])
def test_a_run_that_fails_before_its_first_row_changes_nothing(tmp_path, suffix, live):
    path = tmp_path / f"a{suffix}"
    path.write_text("earlier")
    for out in (path, tmp_path / f"new{suffix}"):
        with pytest.raises(midge.BoardError):
            write(out, midge.BoardError, EVENTS[:0], live=live)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "earlier"


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_input_is_never_overwritten_under_any_name(tmp_path, link):
    (tmp_path / "in.csv").write_text("input")
    link(tmp_path / "in.csv", tmp_path / "out.csv")
    with pytest.raises(midge.InputError, match="also an input"):
        write(tmp_path / "out.csv", inputs=[None, tmp_path / "in.csv"])
    assert (tmp_path / "out.csv").read_text() == "input"


def test_replacing_keeps_links_and_rights(tmp_path):
    target, link = tmp_path / "a.npy", tmp_path / "link.npy"
    target.touch(0o600)
    link.symlink_to(target)
    with Target(link) as claimed, claimed.written() as staged:
        np.save(staged, [1])
        assert target.read_bytes() == b""
    assert link.is_symlink() and np.load(target) == [1] and target.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("name", "message"), [("nowhere/a.csv", "cannot be written"), ("folder.csv", "is a folder")])
def test_a_bad_place_is_named(tmp_path, name, message):
    (tmp_path / "folder.csv").mkdir()
    with pytest.raises(midge.InputError, match=f"{name}: {message}"):
        write(tmp_path / name)


def test_a_fifo_is_written_in_place(tmp_path):
    fifo = tmp_path / "pipe"
    os.mkfifo(fifo)
    with os.fdopen(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write(fifo)
        assert len(reader.readlines()) == len(EVENTS) + 1 and fifo.is_fifo()


def test_dev_stdout_is_appended_to_when_it_is_a_file(tmp_path):
    write(tmp_path / "a.csv")
    log = tmp_path / "log"
    log.write_text("before\n")
    with log.open("a") as stdout:
        command = [sys.executable, "-m", "midge", "convert", tmp_path / "a.csv", "/dev/stdout"]
        subprocess.run(command, stdout=stdout, check=True)
    assert log.read_text() == "before\n" + (tmp_path / "a.csv").read_text()


def test_an_npz_goes_down_a_fifo(tmp_path):
    os.mkfifo(fifo := tmp_path / "pipe.npz")
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(fifo.read_bytes)
        write(fifo)
        assert np.array_equal(np.load(io.BytesIO(received.result()))["x"], EVENTS["x"])
    assert list(tmp_path.iterdir()) == [fifo]


def test_files_are_written_where_standard_output_is_not_a_file_as_in_a_notebook(tmp_path):
    with contextlib.redirect_stdout(io.StringIO()):
        write(tmp_path / "a.csv")
    assert len(midge.read(tmp_path / "a.csv").events()) == len(EVENTS)


def test_a_fifo_that_nobody_reads_does_not_hold_ctrl_c_back(tmp_path):
    os.mkfifo(fifo := tmp_path / "pipe.npz")
    readers, before = [], signal.signal(signal.SIGINT, signal.default_int_handler)
    interrupt = threading.Timer(0.5, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
    rescue = threading.Timer(20, lambda: readers.append(fifo) or fifo.read_bytes())
    rescue.start()
    try:
        with pytest.raises(KeyboardInterrupt), open_events(fifo, 240, 180):
            interrupt.start()
    finally:
        rescue.cancel()
        signal.signal(signal.SIGINT, before)
    assert not readers


def test_a_live_runs_zip_is_on_the_disk_before_its_draft_goes(tmp_path, monkeypatch):
    synced, draft = [], tmp_path / "a.partial.aedat4"
    monkeypatch.setattr(os, "fsync", lambda file: synced.append((os.fstat(file).st_ino, draft.exists())))
    write(tmp_path / "a.npz", live=True)
    assert ((tmp_path / "a.npz").stat().st_ino, True) in synced


def test_a_live_csv_can_be_read_before_its_first_row(tmp_path):
    with open_events(tmp_path / "a.csv", 240, 180, live=True):
        assert (tmp_path / "a.csv").read_text() == "t,x,y,p\n"


@pytest.mark.parametrize("suffix", EVENT_FORMATS)
def test_behind_a_link_a_draft_has_the_suffix_of_its_format(tmp_path, suffix):
    (link := tmp_path / f"link{suffix}").symlink_to("stored")
    for count in (1, 2):
        with pytest.raises(KeyboardInterrupt):
            write(link, KeyboardInterrupt, EVENTS[:count])
    assert [len(midge.read(path).events()) for path in (link, tmp_path / f"stored.partial{suffix}")] == [1, 2]


def test_a_loop_of_links_is_refused(tmp_path):
    (link := tmp_path / "a.csv").symlink_to("a.csv")
    with pytest.raises(midge.InputError, match="cannot be written"):
        write(link)
