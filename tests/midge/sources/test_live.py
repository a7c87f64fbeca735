import time

import cv2
import numpy as np
import pytest

import midge
from midge import extras, sources
from midge.cli.progress import progress
from midge.events import from_columns
from midge.sources import live
from midge.sources.base import Meter, Source
from midge.sources.devices import webcam


class FakeTime:
    """Stands in for the time module, so that pacing is checked exactly and without waiting."""

    now_s = 1000.0

    def perf_counter(self):
        return self.now_s

    def sleep(self, seconds):
        self.now_s += seconds + 20e-6


@pytest.fixture
def clock(monkeypatch):
    fake = FakeTime()
    monkeypatch.setattr(live, "time", fake)
    return fake


def events_at(t_us):
    t_us = np.asarray(t_us, np.int64)
    return from_columns(t_us, t_us % 64, t_us % 48, t_us % 2)


def saved(tmp_path, t_us):
    events = events_at(t_us)
    np.savez(tmp_path / "a.npz", **{name: events[name] for name in "txyp"}, width=64, height=48)
    return tmp_path / "a.npz"


def test_a_replay_gives_every_event_on_time_and_never_early(tmp_path, clock):
    path = saved(tmp_path, 2**33 + np.arange(200_000) * 3)
    recording, packets = midge.read(path, realtime=True), []
    for packet in recording:
        packets.append(packet)
        assert recording.lag_s(packet["t"][-1]) > -1e-6
        assert recording.lag_s(packet["t"][0]) < 600e-6
    assert np.array_equal(np.concatenate(packets), midge.read(path).events())
    assert clock.now_s - FakeTime.now_s == pytest.approx(0.6, abs=0.001)
    assert recording.live and not midge.read(path).live


def test_a_slow_consumer_catches_up_and_a_slow_start_costs_nothing(tmp_path, clock):
    recording, sizes = midge.read(saved(tmp_path, np.arange(50_000)), realtime=True), []
    for index, packet in enumerate(recording):
        sizes.append(len(packet))
        clock.sleep({0: 3.0, 5: 0.02}.get(index, 0))
    assert max(sizes[:6]) < 600 and sizes[6] > 19_000 and max(sizes[7:]) < 600


def test_a_quiet_scene_gives_empty_packets_with_the_time(tmp_path, clock):
    recording = midge.read(saved(tmp_path, [*range(100), *range(1_000_000, 1_000_100)]), realtime=True)
    quiet_us = [recording.now_us for packet in recording if not len(packet)]
    assert quiet_us[0] < 700 and quiet_us[-1] > 994_000
    assert 0 < min(np.diff(quiet_us)) < max(np.diff(quiet_us)) < 5100 and len(quiet_us) < 250


def test_frames_come_at_their_rate(tmp_path, clock):
    for index in range(4):
        cv2.imwrite(str(tmp_path / f"{index}.png"), np.zeros((8, 8), np.uint8))
    seen = [(frame.t_us, clock.now_s - 1000) for frame in midge.read(tmp_path, fps=20, realtime=True).frames()]
    assert np.allclose(seen, [(50_000 * index, 0.05 * index) for index in range(4)], atol=1e-3)
    with pytest.raises(midge.InputError, match="--fps"):
        list(midge.read(tmp_path, realtime=True).frames())


def device(packets):
    return live.DeviceRecording("stand-in:", Source("stand-in", (64, 48), packets))


def test_a_device_counts_time_from_its_start_and_tells_its_lag(clock):
    def packets():
        for ms in range(300):
            clock.now_s = 1002 + ms / 1000 + (0.004 if ms == 150 else 0)
            yield events_at(10**15 + 1000 * ms + np.arange(-40, 1) if 100 <= ms < 200 else [])

    recording = device(packets)
    seen = [(packet, recording.now_us, recording.lag_s(recording.now_us)) for packet in recording]
    busy = [(packet["t"][-1], lag_s) for packet, _, lag_s in seen if len(packet)]
    assert [t_us for t_us, _ in busy] == list(range(100_000, 200_000, 1000))
    assert busy[50][1] == pytest.approx(0.004, abs=1e-5) and busy[60][1] == pytest.approx(0, abs=1e-5)
    assert seen[-1][1] == 299_000 - live.TRANSIT_US
    assert sum(map(len, device(packets).between(110_001, 120_001))) == 410


def test_a_device_holds_nothing_back_in_a_pause_and_mends_a_reset(clock):
    stamps = [[5_000_000, 5_000_010], [], [9_000_000], [], list(range(50)), []]
    recording = device(lambda: map(events_at, stamps))
    packets = list(recording)
    assert [len(packet) for packet in packets if len(packet)][:2] == [2, 1]
    assert np.diff(np.concatenate(packets)["t"]).tolist() == [10, 3_999_990, 0] + [1] * 49


def test_a_replayed_command_gives_the_files_rows(tmp_path, midge_cli):
    path = saved(tmp_path, np.arange(3000).repeat(2) * 10)
    assert midge_cli("filter", path, "--out", "-", "--realtime") == midge_cli("filter", path, "--out", "-")
    assert midge_cli("info", path, "--realtime") == midge_cli("info", path)


def test_the_terminal_shows_a_total_or_a_status_line(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setattr("midge.cli.progress._DELAY_S", 0)
    path = saved(tmp_path, np.arange(200_000) * 2)
    for _ in progress(sources.read(path), "events"):
        time.sleep(0.11)
    assert "131k/200k events" in capsys.readouterr().err
    list(progress(sources.read(path, realtime=True), "events"))
    assert " ms, 0 dropped" in capsys.readouterr().err


def test_a_missing_extra_is_named():
    with pytest.raises(midge.InputError, match=r"a thing needs .* pip install 'midge\[things\]'"):
        extras.require("no_such_module", "things", "a thing")


def test_warming_up_feeds_a_spare_job_only_when_live(tmp_path):
    path, fed = saved(tmp_path, range(100)), []
    midge.read(path).warm_up(lambda: fed.append)
    assert not fed
    midge.read(path, realtime=True).warm_up(lambda: fed.append)
    assert len(midge.LabelingFilter(64, 48).process(np.concatenate(fed))) > 500
    midge.read(path, realtime=True).warm_up(lambda: fed.append, frames=True)
    assert fed[-1].shape == (48, 64)


def test_gaps_in_a_webcams_stamps_count_as_drops():
    meter, stamps_us = Meter(), [0, 33_000, 67_000, 100_000, 200_000, 234_000]
    assert len(list(webcam._counting_gaps(((t_us, None) for t_us in stamps_us), meter))) == 6
    assert meter.dropped == 2
