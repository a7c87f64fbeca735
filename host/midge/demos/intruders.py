"""The intruder monitor on a panning camera. It runs on the host alone."""

from midge.board.link import Board
from midge.demos import Score
from midge.intruders.monitor import IntruderMonitor
from midge.intruders.scoring import score
from midge.sim.intruders import IntruderScene


def run(board: Board) -> Score:
    scene = IntruderScene("pan", duration_s=2.5)
    scores = score(IntruderMonitor(scene.width, scene.height).process(scene.events()), scene.truth())
    figures = {
        "of the boxes on the intruder (precision)": f"{scores.precision:.1%}",
        "of the time in view, tracked (recall)": f"{scores.recall:.1%}",
        "id switches": str(scores.id_switches),
    }
    return Score("intruders", "a walker, seen from a camera that pans at 45 px/s", figures)
