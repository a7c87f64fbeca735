"""Time to contact on a rough approach to a wall of shapes."""

import numpy as np

from midge.board.link import Board
from midge.demos import Score
from midge.sim.zoom import Approach, errors_frames, painted_wall
from midge.ttc.estimator import TimeToContact


def run(board: Board) -> Score:
    approach, estimator = Approach(rough=True), TimeToContact(fps=1, board=board)
    estimates = np.array([estimator.update(frame).ttc_s for frame in approach.frames(painted_wall())])[1:]
    truth = approach.ttc_frames()
    errors = errors_frames(estimates, truth)
    figures = {
        "frames with an estimate": f"{np.mean(np.isfinite(estimates)):.0%}",
        "mean error, in frames": f"{errors.mean():.2f}",
        "mean error, as a share of the time left": f"{np.mean(errors / truth):.1%}",
    }
    scene = f"nearing a wall from {truth[0]:.0f} frames away to {truth[-1]:.0f}, with changing speed, slide and roll"
    return Score("ttc", scene, figures)
