"""Time to contact on a rough approach to a wall of shapes."""

import numpy as np

from midge.board.link import Board
from midge.demos import NewFilm, Score
from midge.sim.zoom import Approach, errors_frames, painted_wall
from midge.ttc.estimator import TimeToContact

FPS = 25


def run(board: Board, new_film: NewFilm) -> Score:
    approach, estimator, film = Approach(rough=True), TimeToContact(FPS, board=board), new_film("time to contact")
    rows = np.zeros(len(approach.distances()), [("t_s", "f8"), ("ttc_s", "f8")])
    for index, frame in enumerate(approach.frames(painted_wall())):
        rows[index] = index / FPS, estimator.update(frame).ttc_s
        film.show(index * 10**6 // FPS, frame=frame, ttc=rows[index : index + 1], vectors=estimator.vectors)
    estimates = rows["ttc_s"][1:] * FPS
    truth = approach.ttc_frames()
    errors = errors_frames(estimates, truth)
    figures = {
        "frames with an estimate": f"{np.mean(np.isfinite(estimates)):.0%}",
        "mean error, in frames": f"{errors.mean():.2f}",
        "mean error, as a share of the time left": f"{np.mean(errors / truth):.1%}",
    }
    scene = f"nearing a wall from {truth[0]:.0f} frames away to {truth[-1]:.0f}, with changing speed, slide and roll"
    return Score("ttc", scene, figures)
