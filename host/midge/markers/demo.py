"""The marker tracker, behind the labeling filter, on LEDs that come, go and are hidden."""

import numpy as np

from midge.codes import code_book
from midge.job import Demo, Results
from midge.sim.markers import orbits, unknown_markers
from midge.sim.sensor import Sensor
from midge.sources import in_memory

SENSOR, DURATION_US, SPEED_PX_S = Sensor(346, 260, noise_hz=2), 250_000, 1000
REGISTERED, UNKNOWN = 5, 1


def demo() -> Demo:
    markers = code_book()[::200][:REGISTERED] + unknown_markers(UNKNOWN)
    scene = orbits(markers, SENSOR, DURATION_US, speed_px_s=SPEED_PX_S, radius_px=(1.5, 3))

    def score(results: Results) -> dict[str, str]:
        accuracy = scene.score(results["markers"])
        return {
            "of the time in view, tracked with the right id": f"{accuracy.coverage:.1%}",
            "of the rows wrong": f"{accuracy.wrong_rows:.1%}",
            "position error (RMS)": f"{accuracy.rms_px:.2f} px",
            "from coming into view to the right id (median)": f"{accuracy.median_delay_ms:.1f} ms",
        }

    source = in_memory("markers", np.concatenate(list(scene.packets())), (SENSOR.width, SENSOR.height))
    return Demo(f"{REGISTERED} LEDs from the book and {UNKNOWN} unknown, at {SPEED_PX_S:,} px/s", source, score)
