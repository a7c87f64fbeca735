"""From programming an emulated marker to its id, with a simulated camera between them."""

import csv
import io

import numpy as np

import midge
from midge.sim import sensor
from tests.pico_fixtures import recorded_edges

PERIODS = 12


def test_the_programmed_ids_come_back_through_a_camera_and_a_board(emulator, flashed_pico, midge_cli, tmp_path):
    places = {613: (14.3, 20.6), 0: (47.5, 11.2)}
    with emulator(tmp_path / "edges.txt") as marker:
        assert midge_cli("led", "program", "--board", marker.port, "--pin", "2,3", "--id", "613,0")[0] == 0
        marker.power_cycle()
        edges_us = [recorded_edges(marker, midge.Led.with_id(*led), PERIODS) / 1000 for led in ((2, 613), (3, 0))]

    start_us = edges_us[0][0] + 1234  # the camera starts in the middle of a code
    duration_us = (PERIODS - 2) * sum(midge.Led.with_id(2, 0).pattern_us)
    leds = [
        sensor.Led(edges - start_us, lambda _, place=place: place)
        for edges, place in zip(edges_us, places.values(), strict=True)
    ]
    events = sensor.record(sensor.Sensor(64, 32), leds, duration_us)
    np.savez(tmp_path / "seen.npz", **{name: events[name] for name in "txyp"}, width=64, height=32)

    status, out, err = midge_cli("markers", tmp_path / "seen.npz", "--board", flashed_pico().port, "--out", "-")
    assert (status, "agrees in every bit" in err) == (0, True)
    rows = list(csv.DictReader(io.StringIO(out)))
    assert {int(row["id"]) for row in rows} == set(places)
    for row in rows:
        assert np.hypot(*np.subtract(places[int(row["id"])], (float(row["x"]), float(row["y"])))) < 1
