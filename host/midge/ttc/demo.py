"""Time to contact on a rough approach to a wall of shapes."""

import numpy as np

from midge.job import Demo, Results
from midge.sim.zoom import Approach, errors_frames, painted_wall
from midge.sources import in_memory

FPS = 25


def demo() -> Demo:
    approach = Approach(rough=True)
    truth = approach.ttc_frames()

    def score(results: Results) -> dict[str, str]:
        estimates = results["ttc"]["ttc_s"] * FPS
        errors = errors_frames(estimates, truth)
        return {
            "frames with an estimate": f"{np.mean(np.isfinite(estimates)):.0%}",
            "mean error, in frames": f"{errors.mean():.2f}",
            "mean error, as a share of the time left": f"{np.mean(errors / truth):.1%}",
        }

    frames = [(index * 10**6 // FPS, frame) for index, frame in enumerate(approach.frames(painted_wall()))]
    words = f"nearing a wall from {truth[0]:.0f} frames away to {truth[-1]:.0f}, with changing speed, slide and roll"
    return Demo(words, in_memory("time to contact", frames), score)
