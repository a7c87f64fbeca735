import subprocess
import sys

import numpy as np
import pytest

import midge
from tests.midge.sources import samples

EVENTS = samples.random_events(30_000)


@pytest.fixture
def source(tmp_path):
    np.save(tmp_path / "a.npy", EVENTS)
    return tmp_path / "a.npy"


def test_a_chain_of_formats_keeps_events_and_size(midge_cli, source, tmp_path):
    assert midge_cli("convert", source, tmp_path / "b.aedat4", "--size", "346x260")[0] == 0
    assert midge.convert(tmp_path / "b.aedat4", tmp_path / "c.npz") == len(EVENTS)
    recording = midge.read(tmp_path / "c.npz")
    assert np.array_equal(recording.events(), EVENTS) and (recording.width, recording.height) == (346, 260)


def test_standard_output_holds_only_the_csv(midge_cli, source):
    status, out, _ = midge_cli("convert", source, "-", "--end", "1us")
    assert (status, out) == (0, "t,x,y,p\n{},{},{},{}\n".format(*EVENTS[0].tolist()))


def test_onto_itself(midge_cli, source, tmp_path):
    midge.convert(source, path := tmp_path / "b.npz")
    status, _, err = midge_cli("convert", path, path, "--end", "1us")
    assert status == 2 and "also an input" in err and len(midge.read(path).events()) == len(EVENTS)


def test_frames_are_refused(midge_cli, shared, tmp_path):
    status, _, err = midge_cli("convert", shared / "photos/moon", tmp_path / "a.npz")
    assert status == 2 and "frames, not events" in err and not list(tmp_path.iterdir())


def test_a_closed_pipe_ends_quietly(source):
    command = [sys.executable, "-m", "midge", "convert", source, "-", "--size", "240x180"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"t,x,y,p\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
