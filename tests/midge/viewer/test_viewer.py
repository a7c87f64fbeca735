"""The report and the live page, in headless Chromium."""

import http.client
import json
import re
import socket
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest

import midge
from midge.events import from_columns
from midge.job import Drawing, Table
from midge.sim.zoom import painted_wall
from midge.sinks import open_events
from midge.viewer.film import MAX_SNAPSHOTS

MARKER = [("t_us", "i8"), ("id", "i4"), ("x", "f4"), ("y", "f4"), ("radius", "f4"), ("period_us", "f4")]
POSE = [("t_us", "i8"), ("body", "U60"), ("x", "f8"), ("y", "f8"), ("z", "f8")]
BOX = [("t_us", "i8"), ("id", "i4"), *((name, "f4") for name in ("x", "y", "left", "top", "right", "bottom"))]
MARKUP = "</script><img src=x onerror=alert(1)>"


@pytest.fixture
def source(tmp_path):
    t_us = np.arange(0, 1_000_000, 100)
    with open_events(tmp_path / "<b>flight.npz", 100, 80) as sink:
        sink.write(from_columns(t_us, t_us // 10_000, np.full(len(t_us), 40), t_us // 100 % 2))
    return midge.read(tmp_path / "<b>flight.npz")


def show_everything(viewer, events):
    """A marker that rides on the events for their first 0.8 s, a body and an intruder."""
    times_us = events["t"][::20]
    viewer.show(
        events=events,
        markers=np.array([(t, 7, t / 10_000, 40, 2, 2000) for t in times_us if t < 800_000], MARKER),
        poses=np.array([(t, MARKUP, 0.1, 0.2, 1.5) for t in times_us], POSE),
        intruders=np.array([(t, 3, 30, 15, 20, 5, 40, 25) for t in times_us], BOX),
    )


def snapshots_in(report):
    return json.loads(re.search(r'id="data">(.*?)</script>', report.read_text())[1])


def is_coloured(page, x, y):
    """At a place on the 100-pixel-wide sensor. Events and the background are grey or blue; overlays are bright."""
    script = "([x, y]) => [...document.getElementById('view').getContext('2d').getImageData(x, y, 1, 1).data]"
    red, green, blue, _ = page.evaluate(script, [(x + 0.5) * 12.8, (y + 0.5) * 12.8])
    return max(red, green, blue) > 200 and max(red, green, blue) - min(red, green, blue) > 80


def test_the_report_shows_each_moment_offline_and_names_stay_text(source, page, tmp_path):
    with midge.Viewer(source, report=tmp_path / "r.html", pattern_us=lambda marker_id: (300, 700)) as viewer:
        show_everything(viewer, source.events())
    page.goto((tmp_path / "r.html").as_uri())
    page.locator("#slider").fill("24")
    page.wait_for_selector("#clock:text('0.500 s')")
    assert page.inner_text("#title") == "<b>flight.npz"
    assert page.locator("#markers td").all_inner_texts() == ["7", "", "50.0, 40.0"]
    assert page.get_attribute("#markers canvas", "title") == "300, 700 µs"
    assert page.inner_text("#poses td") == MARKUP
    assert "Events/s\t10,0" in page.inner_text("#status")
    assert is_coloured(page, 30, 40) and is_coloured(page, 20, 15) and not is_coloured(page, 80, 40)
    page.locator("#slider").fill("45")
    page.wait_for_selector("#markers", state="hidden")
    assert page.requests == [(tmp_path / "r.html").as_uri()]


def test_sectors_are_coloured_by_urgency_and_unknown_is_grey(source, page, tmp_path):
    tables = [Table("sectors", drawing=Drawing("sectors"))]
    with midge.Viewer(source, report=tmp_path / "r.html", tables=tables) as viewer:
        viewer.show(0, frame=np.full((80, 100), 128, np.uint8), sectors=np.float32([0.5, 2.25, np.nan, np.inf, -3]))
    assert snapshots_in(tmp_path / "r.html")[0]["layers"]["sectors"]["items"] == [0.5, 2.25, None, "clear", "clear"]
    page.goto((tmp_path / "r.html").as_uri())
    page.wait_for_selector("#clock:text('0.000 s')")
    script = "([x, y]) => [...document.getElementById('view').getContext('2d').getImageData(x, y, 1, 1).data]"
    soon, later, unknown, clear, receding = (page.evaluate(script, [128 + 256 * k, 400])[:3] for k in range(5))
    assert soon[0] > soon[1] + 50 and min(later[:2]) > later[2] + 50 and clear[1] > clear[0] + 30
    assert len(set(unknown)) == 1 and receding == clear
    assert page.evaluate(script, [128, 330]) == page.evaluate(script, [128, 695]) == [128, 128, 128, 255]


def test_the_live_page_follows_the_job_and_says_when_it_stops(source, page):
    first, second = np.split(source.events(), [3000])
    with midge.Viewer(source, port=0) as viewer:
        page.goto(viewer.url)
        show_everything(viewer, first)
        page.wait_for_selector("#clock:text('0.300 s')")
        assert page.locator("#markers td").all_inner_texts()[0] == "7"
        show_everything(viewer, second)
        page.wait_for_selector("#markers", state="hidden")
    page.wait_for_selector("#clock:text('stopped')")
    assert {urlsplit(url).netloc for url in page.requests} == {urlsplit(viewer.url).netloc}


def test_ttc_reports_frames_vectors_and_a_plot(page, midge_cli, tmp_path):
    cv2.imwrite(tmp_path / "wall.png", painted_wall())
    assert midge_cli("sim", "zoom", tmp_path / "wall.png", "--out", tmp_path / "zoom")[0] == 0
    assert midge_cli("ttc", tmp_path / "zoom/frames", "--fps", 30, "--report", tmp_path / "r.html")[0] == 0
    assert len(snapshots_in(tmp_path / "r.html")[20]["layers"]["vectors"]["items"]) > 10
    page.goto((tmp_path / "r.html").as_uri())
    page.wait_for_selector("#ttc .now:text-matches('^[23]\\\\.\\\\d\\\\d s$')")


def test_corners_and_the_filter_have_reports_too(source, midge_cli, tmp_path):
    cv2.imwrite(tmp_path / "photo.png", np.random.default_rng(0).integers(0, 256, (60, 80), np.uint8))
    assert midge_cli("corners", tmp_path / "photo.png", "--report", tmp_path / "c.html", "--board", "virtual")[0] == 0
    (finder := midge.CornerFinder()).process(cv2.imread(tmp_path / "photo.png", cv2.IMREAD_GRAYSCALE))
    (snapshot,) = snapshots_in(tmp_path / "c.html")
    assert (len(snapshot["layers"]["found"]["items"]), snapshot["status"]["Checked"]) == (finder.found, "1, all equal")
    assert midge_cli("filter", source.path, "--report", tmp_path / "f.html")[0] == 0
    assert snapshots_in(tmp_path / "f.html")[-1]["size"] == [100, 80]
    assert "end its name in .html" in midge_cli("filter", source.path, "--report", source.path)[2]


def test_a_long_run_keeps_a_bounded_number_of_snapshots_spread_over_it(source, tmp_path):
    events = source.events()[::100]
    with midge.Viewer(source, report=tmp_path / "r.html") as viewer:
        for _ in range(40):
            viewer.show(events=events.copy())
            events["t"] += 1_000_000
    times_s = [snapshot["t_s"] for snapshot in snapshots_in(tmp_path / "r.html")]
    assert MAX_SNAPSHOTS // 2 <= len(times_s) <= MAX_SNAPSHOTS + 1
    assert times_s[0] < 0.1 and times_s[-1] > 39.9 and np.diff(times_s).max() < 0.7


def test_a_browser_that_stalls_holds_up_nothing_and_another_sites_name_is_refused(source):
    with midge.Viewer(source, port=0) as viewer:
        address = urlsplit(viewer.url)
        assert address.hostname == "127.0.0.1"
        with socket.create_connection((address.hostname, address.port)) as stalled:
            stalled.sendall(b"GET /snapshot HTTP/1.1\r\n")
            show_everything(viewer, source.events())
            for host, status in ((address.netloc, 200), (f"elsewhere.example:{address.port}", 403)):
                connection = http.client.HTTPConnection(address.netloc, timeout=10)
                connection.request("GET", "/snapshot", headers={"Host": host})
                assert connection.getresponse().status == status
                connection.close()
        with pytest.raises(midge.InputError, match="--view-port"):
            midge.Viewer(source, port=address.port)
