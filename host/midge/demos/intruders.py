"""The intruder monitor on a panning camera. It runs on the host alone."""

from midge.board.link import Board
from midge.demos import NewFilm, Score
from midge.intruders.monitor import IntruderMonitor
from midge.intruders.scoring import score
from midge.sim.intruders import IntruderScene


def run(board: Board, new_film: NewFilm) -> Score:
    scene = IntruderScene("pan", duration_s=2.5)
    events = scene.events()
    rows = IntruderMonitor(scene.width, scene.height).process(events)
    new_film("intruders", scene.width, scene.height).show(events=events, intruders=rows)
    scores = score(rows, scene.truth())
    figures = {
        "of the boxes on the intruder (precision)": f"{scores.precision:.1%}",
        "of the time in view, tracked (recall)": f"{scores.recall:.1%}",
        "id switches": str(scores.id_switches),
    }
    return Score("intruders", "a walker, seen from a camera that pans at 45 px/s", figures)
