"""The marker tracker, behind the labeling filter, on LEDs that come, go and are hidden."""

import numpy as np

from midge.board.link import Board
from midge.codes import code_book
from midge.demos import NewFilm, Score
from midge.markers.tracker import MarkerTracker
from midge.sim.markers import orbits, unknown_markers
from midge.sim.sensor import Sensor

SENSOR, DURATION_US, SPEED_PX_S = Sensor(346, 260, noise_hz=2), 250_000, 1000
REGISTERED, UNKNOWN = 5, 1


def run(board: Board, new_film: NewFilm) -> Score:
    markers = code_book()[::200][:REGISTERED] + unknown_markers(UNKNOWN)
    scene = orbits(markers, SENSOR, DURATION_US, speed_px_s=SPEED_PX_S, radius_px=(1.5, 3))
    tracker = MarkerTracker(SENSOR.width, SENSOR.height, board=board)
    film, rows = new_film("markers", SENSOR.width, SENSOR.height, tracker.pattern_us), []
    for packet in scene.packets():
        rows.append(tracker.process(packet))
        film.show(events=packet, markers=rows[-1])
    accuracy = scene.score(np.concatenate([*rows, tracker.flush()]))
    figures = {
        "of the time in view, tracked with the right id": f"{accuracy.coverage:.1%}",
        "of the rows wrong": f"{accuracy.wrong_rows:.1%}",
        "position error (RMS)": f"{accuracy.rms_px:.2f} px",
        "from coming into view to the right id (median)": f"{accuracy.median_delay_ms:.1f} ms",
    }
    return Score("markers", f"{REGISTERED} LEDs from the book and {UNKNOWN} unknown, at {SPEED_PX_S:,} px/s", figures)
