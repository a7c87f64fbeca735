"""`board:`, with stand-ins for OpenMV's modules: quickly on the virtual board, and for real on the emulated Pico."""

import io
import sys
import time
import types
from pathlib import Path

import cv2
import numpy as np
import pytest

import midge
from midge.board import sensing
from midge.board.link import greet
from midge.board.ports import open_port
from midge.board.repl import raw_repl
from midge.board.requests import Requester, SerialStream
from midge.board.virtual import VirtualHardware
from midge.codes import code_book
from midge.events import from_columns
from midge.sources.devices.board import _Unwrapper
from midge_core import stages
from tests.midge_board.test_server import LOCKING_FIRMWARE
from tests.pico_fixtures import write_files

STAND_INS = Path(__file__).parent / "openmv"
VIRTUAL, SMALL, PERIOD_US, ZOOM_A_FRAME = "board:virtual", (80, 60), 20_000, 0.01


def clustered_events(count, start_us=2**32 - 3000):
    rng = np.random.default_rng(count)
    x, y = rng.integers(300, 320, (2, count))
    return from_columns(start_us + rng.integers(0, 7, count).cumsum(), x, y, rng.integers(0, 2, count))


def batches(events, cuts):
    """As OpenMV's rows, with a trigger and a word from off the sensor in each batch."""
    t_us = events["t"]
    rows = np.column_stack([events["p"], t_us // 10**6, t_us // 1000 % 1000, t_us % 1000, events["x"], events["y"]])
    others = [[3, 0, 0, 0, 0, 0], [1, 0, 0, 0, 2047, 5]]
    return [np.vstack([others, part]).astype("<u2").tobytes() for part in np.split(rows, cuts)]


def approach(count):
    texture = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (60, 80), np.uint8), (0, 0), 1.5)
    texture = cv2.normalize(texture, None, 0, 255, cv2.NORM_MINMAX)
    zooms = (cv2.getRotationMatrix2D((39.5, 29.5), 0, (1 + ZOOM_A_FRAME) ** index) for index in range(count))
    return [cv2.warpAffine(texture, zoom, SMALL, flags=cv2.INTER_CUBIC) for zoom in zooms]


def assert_same_events(found, expected):
    found["t"] += expected["t"][0] - found["t"][0]
    assert found.tobytes() == expected.tobytes()


def kept_on_the_host(events, window_us=50):
    labeling = midge.LabelingFilter(320, 320, window_us)
    kept = np.concatenate([labeling.process(events), labeling.flush()])
    assert 0 < len(kept) < len(events)
    return kept


def kept_on_the_board(recording, window_us=50):
    labeling, kept = midge.LabelingFilter(320, 320, window_us, recording.board), []
    for packet in recording:
        kept.append(labeling.process(packet))
        if not any(map(len, kept[-4:])) and len(kept) > 4:
            recording.stop()
    return np.concatenate(kept)


@pytest.fixture
def scene(monkeypatch):
    """The virtual board's sensor. Its clock moves only while it waits for a frame, or when a test moves it."""
    scene = types.SimpleNamespace(BATCHES=[], FRAMES=[], BACKLOG=(0, 0), PERIOD_US=PERIOD_US, now_us=2**30 - 200_000)

    def wait():
        scene.now_us += PERIOD_US
        time.sleep(0.001)

    scene.wait = wait
    monkeypatch.setitem(sys.modules, "scene", scene)
    monkeypatch.syspath_prepend(STAND_INS)
    monkeypatch.setattr("csi.ticks_us", lambda: scene.now_us)
    monkeypatch.setattr(VirtualHardware, "ticks_us", lambda self: scene.now_us)
    monkeypatch.setattr(sensing, "CHECK_INTERVAL_S", 0)
    yield scene
    for name in ("csi", "image", "ulab"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize("window_us", [50, 600])
def test_the_board_keeps_the_events_that_the_host_would(scene, window_us):
    events = clustered_events(5000)
    scene.BATCHES = batches(events, [300, 301, 303, 1300, 2322, 3000, 4000])
    recording = midge.read(VIRTUAL)
    assert_same_events(kept_on_the_board(recording, window_us), kept_on_the_host(events, window_us))
    assert recording.live and not recording.has_frames and recording.board.compared > 4700


def test_commands_need_no_flag_and_a_recording_gets_every_event(scene, midge_cli, tmp_path):
    events = clustered_events(2000)
    scene.BATCHES = batches(events, [1000])
    assert midge_cli("convert", VIRTUAL, tmp_path / "a.npz", "--end", "100ms")[0] == 0
    assert_same_events(midge.read(tmp_path / "a.npz").events(), events)
    status, out, _ = midge_cli("filter", VIRTUAL, "--end", "100ms")
    assert status == 0 and f"kept {len(kept_on_the_host(events)):,} of 2,004" in out and "of the 1,002 checked" in out
    assert '"compared": 1002' in midge_cli("verify", VIRTUAL, "--end", "100ms", "--json")[1]
    assert midge_cli("filter", VIRTUAL, "--board", "virtual")[0] == 2
    assert "2,000 events in 0.3 s" in midge_cli("doctor", VIRTUAL)[1]


def test_markers_are_tracked_from_the_boards_events(scene, midge_cli):
    edges_us = np.cumsum(code_book()[7].pattern_us * 20)
    edge, spot = np.divmod(np.arange(16 * len(edges_us)), 16)
    events = from_columns(edges_us[edge] + spot, 100 + spot % 4, 50 + spot // 4, edge % 2)
    scene.BATCHES = batches(events, range(500, len(events), 500))
    status, out, _ = midge_cli("markers", VIRTUAL, "--end", "400ms", "--out", "-")
    rows = np.genfromtxt(io.StringIO(out), delimiter=",", names=True)
    assert status == 0 and len(rows) > 20 and set(rows["id"]) == {7}
    assert rows["x"] == pytest.approx(101.5, abs=0.5)


def test_a_backlog_is_dropped_and_counted(scene, midge_cli):
    scene.BATCHES, scene.BACKLOG = batches(clustered_events(400), range(10, 400, 10)), (1, 25)
    _, out, error = midge_cli("info", VIRTUAL, "--end", "300ms", "--json")
    assert '"events": 320' in out and "96 dropped" in error


def test_a_wrong_board_and_a_failing_sensor_end_the_run(scene, midge_cli, monkeypatch):
    scene.BATCHES = [*batches(clustered_events(900), [300, 600]), None]
    status, _, error = midge_cli("filter", VIRTUAL)
    assert status == 3 and "capture has timed out" in error
    mark = stages.FilteredEvents._mark

    def mark_wrongly(self, added, waiting):
        mark(self, added, waiting)
        self._keep[5] ^= self._kernels.BUILD == "native"

    monkeypatch.setattr(stages.FilteredEvents, "_mark", mark_wrongly)
    status, _, error = midge_cli("filter", VIRTUAL)
    assert status == 1 and "sensor's batch 1" in error


@pytest.mark.parametrize(
    "change",
    [lambda reply: reply[:3], lambda reply: reply[:19], lambda reply: reply[:16] + b"\x09\0\0\0" + reply[20:]],
    ids=["short size", "short step", "part of an event"],
)
def test_a_senseless_reply_ends_the_run(scene, midge_cli, monkeypatch, change):
    scene.BATCHES, request = batches(clustered_events(2000), [1000]), Requester.request
    monkeypatch.setattr(Requester, "request", lambda *arguments: change(request(*arguments)))
    status, _, error = midge_cli("filter", VIRTUAL, "--end", "100ms")
    assert status == 3 and "makes no sense" in error


def test_a_board_without_a_sensor_says_so(midge_cli):
    status, _, error = midge_cli("filter", VIRTUAL)
    assert status == 3 and "no sensor that midge can read" in error


def test_corners_come_from_the_board_and_late_frames_are_counted(scene, monkeypatch):
    monkeypatch.setattr(sensing, "CHECK_INTERVAL_S", 1000)
    frames = approach(30)
    scene.FRAMES = [frame.tobytes() for frame in frames]
    recording = midge.read(VIRTUAL, resize=SMALL)
    finder, seen = midge.CornerFinder(board=recording.board), []
    for frame in recording.frames():
        seen.append((frame.t_us, finder.process(frame.pixels).tolist()))
        scene.now_us += 2 * PERIOD_US * (frame.index == 4)
        if frame.index == 7:
            recording.stop()
    assert np.diff([t_us for t_us, _ in seen[1:]]).tolist() == [PERIOD_US * step for step in (1, 1, 1, 3, 1, 1)]
    assert [corners for _, corners in seen[1:]] == [
        midge.find_corners(frames[index]).tolist() for index in (2, 3, 4, 5, 8, 9, 10)
    ]
    assert (recording.dropped, recording.board.compared) == (2, 1)


def test_time_to_contact_from_the_boards_flow(scene, midge_cli):
    scene.FRAMES = [frame.tobytes() for frame in approach(30)]
    status, out, error = midge_cli("ttc", VIRTUAL, "--resize", "80x60", "--end", "450ms", "--out", "-")
    ttc_s = np.genfromtxt(io.StringIO(out), delimiter=",", names=True)["ttc_s"]
    assert status == 0 and "agrees in every bit of the" in error
    assert ttc_s[-8:] == pytest.approx(PERIOD_US / 1e6 / ZOOM_A_FRAME, rel=0.15)


def test_hours_without_an_event_lose_no_time(monkeypatch):
    clock = _Unwrapper(2**32)
    for t_us in (5, 3 * 3600 * 10**6, 3 * 3600 * 10**6 + 7):
        monkeypatch.setattr(time, "monotonic_ns", lambda: 10**12 + t_us * 1000 + t_us // 10)  # noqa: B023
        assert clock.unwrap(np.array([t_us % 2**32], np.uint32)).tolist() == [t_us]


def openmv(pico, **scene):
    """Its heap is locked while a job runs, so any allocation would end the run."""
    files = {f"/lib/{file.name}": file.read_bytes() for file in STAND_INS.glob("*.py")}
    lines = ["import time", "wait = lambda: time.sleep_us(200)", "BACKLOG = 0, 0", "PERIOD_US = 40_000"]
    for name in ("BATCHES", "FRAMES"):
        files |= {f"/{name}{index}": data for index, data in enumerate(scene.get(name, []))}
        lines.append(f"{name} = [open('/{name}%d' % i, 'rb').read() for i in range({len(scene.get(name, []))})]")
    with open_port(pico.port) as port, pytest.MonkeyPatch.context() as patch:
        patch.setattr("midge.board.repl.Repl.restart", lambda repl: None)
        with raw_repl(port) as repl:
            write_files(repl, files | {"/lib/scene.py": "\n".join(lines).encode()})
            repl.launch(LOCKING_FIRMWARE)
        greet(Requester(SerialStream(port), pico.port))  # or a slow start would be taken for none, and replaced
    return f"board:{pico.port}"


def test_events_on_the_emulated_pico_allocate_nothing(flashed_pico):
    events = clustered_events(400)
    recording = midge.read(openmv(flashed_pico("native"), BATCHES=batches(events, [150, 300])))
    assert_same_events(kept_on_the_board(recording), kept_on_the_host(events))
    assert recording.board.info.name == "locking" and recording.board.compared >= 152


def test_frames_on_the_emulated_pico_allocate_nothing(flashed_pico):
    source = openmv(flashed_pico("native"), FRAMES=[frame.tobytes() for frame in approach(2)])
    recording = midge.read(source, resize=SMALL)
    finder, estimator = midge.CornerFinder(board=recording.board), midge.TimeToContact(board=recording.board)
    for frame in recording.frames():
        if frame.index < 3:
            finder.process(frame.pixels)
        else:
            estimator.update(frame.pixels, frame.t_us)
        if frame.index == 6:
            recording.stop()
    assert finder.found and len(estimator.vectors) > 5
    assert recording.board.info.name == "locking" and recording.board.compared >= 2
