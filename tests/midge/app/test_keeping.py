"""No way of ending a run loses what it had, or replaces an earlier file with less."""

import os
import signal
import time
from pathlib import Path

import numpy as np
import pytest

import midge
from midge.events import NO_EVENTS
from tests.midge.cli.jobs import EVENT_JOBS, command, finish, plug_in, rows_in, start
from tests.midge.sources.test_live import FakeTime

EARLIER = "an earlier result"
pytestmark = pytest.mark.usefixtures("workplace")
DEFAULT_SIGNALS = {"preexec_fn": lambda: [signal.signal(n, signal.SIG_DFL) for n in (signal.SIGINT, signal.SIGHUP)]}


def wait_for(condition):
    deadline_s = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.05)


def holds(path, count):
    """Whether a program that follows the file sees that many rows by now."""
    try:
        return len(rows_in(path)) >= count
    except Exception:  # it may be in the middle of a write
        return False


@pytest.fixture
def burst_then_silence(workplace):
    """A paced run of this has all its rows after 50 ms, and then waits for an hour."""
    events = midge.read("leds.npz", end_us=50_000).events()
    np.savez("burst.npz", events=events, width=640, height=480)
    events = np.concatenate([events, events[-40:]])
    events["t"][-40:] += 3600 * 10**6
    np.savez("silence.npz", events=events, width=640, height=480)


@pytest.mark.usefixtures("burst_then_silence")
@pytest.mark.parametrize(
    ("job", "suffix", "number", "is_taken"),
    [
        ("convert", ".aedat4", signal.SIGKILL, False),
        ("convert", ".npz", signal.SIGKILL, True),
        ("convert", ".npz", signal.SIGHUP, False),
        ("convert", ".csv", signal.SIGHUP, True),
        ("markers", ".mcap", signal.SIGKILL, True),
        ("markers", ".jsonl", signal.SIGKILL, False),
    ],
)
def test_a_live_run_can_be_followed_and_outlives_any_death(midge_cli, job, suffix, number, is_taken):
    assert midge_cli(*command(job, f"whole{suffix}", "burst.npz"))[0] == 0
    whole, out = rows_in(Path(f"whole{suffix}")), Path(f"out{suffix}")
    if is_taken:
        out.write_text(EARLIER)
    before = set(Path().iterdir())
    draft = Path("out.partial.aedat4" if suffix == ".npz" else f"out.partial{suffix}" if is_taken else out)
    process = start([*command(job, out, "silence.npz"), "--realtime"], **DEFAULT_SIGNALS)
    try:
        wait_for(lambda: holds(draft, len(whole)) or process.poll() is not None)
    finally:
        process.send_signal(number)
    assert finish(process)[0] == (-number if number == signal.SIGKILL else 130)
    (left,) = set(Path().iterdir()) - before
    assert left == (out if (suffix, number) == (".npz", signal.SIGHUP) else draft)
    assert rows_in(left) == whole
    assert not is_taken or out.read_text() == EARLIER
    if job == "convert" and suffix != ".csv":
        assert (midge.read(left).width, midge.read(left).size_inferred) == (640, False)


@pytest.mark.usefixtures("burst_then_silence")
def test_nohup_is_respected():
    ignoring = {"preexec_fn": lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)}
    process = start([*command("convert", "out.csv", "silence.npz"), "--realtime", "--end", "2s"], **ignoring)
    wait_for(lambda: holds(Path("out.csv"), 1))
    process.send_signal(signal.SIGHUP)
    assert finish(process)[0] == 0


@pytest.mark.parametrize("pacing", ["--view", "--realtime"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_interrupts_a_paced_file_and_replaces_nothing(midge_cli, monkeypatch, pacing, number):
    assert midge_cli(*command("ttc", "t.csv"))[0] == 0
    whole, update = Path("t.csv").read_text(), midge.TimeToContact.update

    def interrupted(estimator, *frame, index):
        if index == 5:
            signal.raise_signal(number)
        return update(estimator, *frame, index=index)

    monkeypatch.setattr(midge.TimeToContact, "update", interrupted)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        status, _, error = midge_cli(*command("ttc", "t.csv"), pacing)
    finally:
        signal.signal(signal.SIGINT, before)
    assert status == 130 and "t.partial.csv" in error and Path("t.csv").read_text() == whole
    assert Path("t.partial.csv").read_text().splitlines() == whole.splitlines()[:5]


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 0), (signal.SIGTERM, 0), (signal.SIGHUP, 130)])
def test_ctrl_c_is_how_a_device_ends_but_a_hang_up_is_not(midge_cli, monkeypatch, number, status):
    def then():
        os.kill(os.getpid(), number)
        while True:
            yield NO_EVENTS

    events, before = midge.read("leds.npz").events()[:5000], signal.signal(signal.SIGHUP, signal.SIG_DFL)
    handler = signal.getsignal(number)
    plug_in(monkeypatch, [events], then=then)
    Path("out.npz").write_text(EARLIER)
    try:
        assert midge_cli("convert", "camera:", "out.npz")[0] == status
        assert signal.getsignal(number) == handler
    finally:
        signal.signal(signal.SIGHUP, before)
    assert len(rows_in(Path("out.partial.npz" if status else "out.npz"))) == len(events)
    assert len(list(Path().glob("out.*"))) == 1 + bool(status)


@pytest.mark.parametrize("job", EVENT_JOBS)
def test_a_device_drops_and_counts_events_off_its_sensor(midge_cli, monkeypatch, job):
    events = midge.read("yard.npz" if job == "intruders" else "leds.npz").events()
    faulty = events[[100, 5000, 5000]]
    faulty["x"][:2], faulty["y"][2] = (640, 65535), 480
    monkeypatch.setattr("midge.intruders.monitor.Pacer", lambda: None)  # a busy test machine must not shed
    monkeypatch.setattr("midge.sources.live.time", FakeTime())  # so that both runs have one clock
    plug_in(monkeypatch, [events[:1000], events[1000:]])
    assert midge_cli(*command(job, "clean.csv", "camera:"))[0] == 0
    plug_in(monkeypatch, [np.insert(events[:1000], 100, faulty[0]), faulty[1:], events[1000:]])
    status, _, error = midge_cli(*command(job, "out.csv", "camera:"))
    assert status == 0 and "3 events lay outside the sensor" in error
    assert rows_in(Path("out.csv")) == rows_in(Path("clean.csv")) != []


@pytest.mark.parametrize("pacing", [(), ("--realtime",)])
@pytest.mark.parametrize("job", EVENT_JOBS)
def test_a_file_with_a_bad_event_keeps_every_row_before_it(midge_cli, job, pacing):
    source = midge.read("yard.npz" if job == "intruders" else "leds.npz", end_us=600_000)
    events, size = source.events(), {"width": source.width, "height": source.height}
    np.savez("good.npz", events=events[:-50], **size)
    events["x"][-50] |= 1024
    np.savez("bad.npz", events=events, **size)
    assert midge_cli(*command(job, "good.csv", "good.npz"))[0] == 0
    Path("out.csv").write_text(EARLIER)
    status, _, error = midge_cli(*command(job, "out.csv", "bad.npz"), *pacing)
    assert status == 2 and "outside the" in error and "out.partial.csv" in error
    assert rows_in(Path("out.partial.csv")) == rows_in(Path("good.csv")) != []
    assert Path("out.csv").read_text() == EARLIER


def test_a_draft_is_as_private_as_the_file_that_it_will_replace(midge_cli, monkeypatch):
    def then():
        modes.extend(path.stat().st_mode & 0o777 for path in Path().glob("out.*"))
        return ()

    modes = []
    Path("out.csv").touch(0o600)
    plug_in(monkeypatch, [], then=then)
    assert midge_cli("convert", "camera:", "out.csv")[0] == 0
    assert modes == [0o600, 0o600]
