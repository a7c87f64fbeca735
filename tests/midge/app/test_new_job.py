"""A new job is one folder and one line in JOBS. This one counts the ON events in each millisecond, and says where."""

import json
import sys

import numpy as np
import pytest

import midge
from midge.events import from_columns
from midge.job import JOBS
from midge.sinks import open_events
from tests.midge.autopilot.vehicle import Vehicle
from tests.midge.sinks.test_row_formats import ros_messages
from tests.midge.viewer.test_viewer import snapshots_in

TOY = """
import numpy as np

from midge.camera import Camera
from midge.job import Drawing, Job, Table, Topic

SPOTS = Table(
    "spots", "--out", topics=[Topic("/toy/spots", "cloud"), Topic("/toy/count", "number", ("count",))],
    drawing=Drawing("rings", "Spots", "Spots/s"), sends=["landing"],
)
ROW = [("t_us", "i8"), ("id", "i8"), *((name, "f4") for name in ("x", "y", "radius", "period_us", "count"))]


class Toy(Job):
    takes, tables, dtypes = "events", [SPOTS], {"spots": ROW}
    options = {"--least": {"type": int, "help": "events for a spot"}}

    def __init__(self, setup, least=1):
        self.least, self.held, self.spots = least, np.empty(0, [("t", "i8"), ("x", "u2"), ("y", "u2"), ("p", "u1")]), 0
        self.camera = Camera.from_fov(90, setup.source.width, setup.source.height)

    def process(self, packet, now):
        self.held = np.concatenate([self.held, packet[packet["p"] > 0]])
        return self.until(self.held["t"].max(initial=0) // 1000)

    def flush(self):
        return self.until(np.inf)

    def until(self, end_ms):
        ms = self.held["t"] // 1000
        parts = [self.held[ms == each] for each in np.unique(ms[ms < end_ms])]
        rows = [(p["t"][-1], 5, p["x"].mean(), p["y"].mean(), 2, 1000, len(p)) for p in parts if len(p) >= self.least]
        self.held, self.spots = self.held[ms >= end_ms], self.spots + len(rows)
        return {"spots": np.array(rows, ROW)}

    def routes(self, send, target, url):
        return [(int(target), url)]

    def summary(self):
        return [f"{self.spots} spots"]


JOB = Toy
"""


@pytest.fixture(autouse=True)
def toy(tmp_path, monkeypatch):
    (tmp_path / "toy").mkdir()
    (tmp_path / "toy/job.py").write_text(TOY)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(JOBS, "spots", ("toy.job", "find the middle of the ON events"))
    monkeypatch.chdir(tmp_path)
    t_us = np.arange(0, 100_000, 125)
    with open_events("in.npz", 100, 80) as sink:
        sink.write(from_columns(t_us, np.full(800, 75), np.full(800, 40), np.arange(800) % 2))
    yield
    for name in ("toy", "toy.job"):
        sys.modules.pop(name, None)


def test_it_is_a_command_with_its_options_and_summary(midge_cli):
    assert "find the middle of the ON events" in midge_cli("--help")[1]
    assert all(flag in midge_cli("spots", "--help")[1] for flag in ("--least", "--out", "--report", "--mavlink"))
    assert midge_cli("spots", "in.npz")[:2] == (0, "100 spots\n")
    assert midge_cli("spots", "in.npz", "--least", 5)[:2] == (0, "0 spots\n")
    assert midge_cli("spots", "in.npz", "--board", "virtual")[0] == 2


def test_it_gets_every_kind_of_file(midge_cli, tmp_path):
    for name in ("s.csv", "s.jsonl", "s.mcap"):
        assert midge_cli("spots", "in.npz", "--out", name, "--report", "s.html")[0] == 0
    assert (tmp_path / "s.csv").read_text().splitlines()[-1] == "99875,5,75.0,40.0,2.0,1000.0,4.0"
    assert json.loads((tmp_path / "s.jsonl").read_text().splitlines()[0])["t_us"] == 875
    messages = ros_messages(tmp_path / "s.mcap")
    assert [content.data for topic, *_, content in messages if topic == "/toy/count"] == [4] * 100
    assert sum(content.width for topic, *_, content in messages if topic == "/toy/spots") == 100
    last = snapshots_in(tmp_path / "s.html")[-1]
    assert [(spot["id"], spot["x"]) for spot in last["layers"]["spots"]["items"]] == [(5, 75)]
    assert last["status"]["Spots/s"] == "1,000"


def test_the_page_draws_it(midge_cli, page, tmp_path):
    assert midge_cli("spots", "in.npz", "--report", "s.html")[0] == 0
    page.goto((tmp_path / "s.html").as_uri())
    page.wait_for_selector("#spots td:text('75.0, 40.0')")


def test_it_runs_live_and_steers(midge_cli, monkeypatch):
    monkeypatch.setattr("midge.autopilot.steering.MAX_AGE_S", 60)
    with Vehicle() as vehicle:
        link = "--mavlink", vehicle.url, "--autopilot", "px4", "--send", "landing", "--target", 5
        assert midge_cli("spots", "in.npz", "--realtime", *link)[:2] == (0, "100 spots\n")
        assert {round(target.angle_x, 2) for target in vehicle.messages("LANDING_TARGET")} == {0.51}


def test_a_viewer_of_ones_own_knows_its_table():
    with midge.Viewer(midge.read("in.npz"), port=0) as viewer:
        viewer.show(1000, spots=np.empty(0, [("t_us", "i8")]))
        with pytest.raises(midge.InputError, match=r"cannot show spot=; it shows .*spots"):
            viewer.show(2000, spot=np.empty(0))
