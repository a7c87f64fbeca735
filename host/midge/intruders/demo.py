"""The intruder monitor on a panning camera. It runs on the host alone."""

from midge.intruders.scoring import score
from midge.job import Demo, Results
from midge.sim.intruders import IntruderScene
from midge.sources import in_memory


def demo() -> Demo:
    scene = IntruderScene("pan", duration_s=2.5)

    def figures(results: Results) -> dict[str, str]:
        scores = score(results["intruders"], scene.truth())
        return {
            "of the boxes on the intruder (precision)": f"{scores.precision:.1%}",
            "of the time in view, tracked (recall)": f"{scores.recall:.1%}",
            "id switches": str(scores.id_switches),
        }

    source = in_memory("intruders", scene.events(), (scene.width, scene.height))
    return Demo("a walker, seen from a camera that pans at 45 px/s", source, figures)
