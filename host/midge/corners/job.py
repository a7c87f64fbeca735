"""`midge corners`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from midge import options
from midge.job import Drawing, EdgeCase, Job, Now, Results, Setup, Table, Topic

if TYPE_CHECKING:
    from midge.sources import Frame

CORNERS = Table(
    "corners", "--out", time=("frame", 10**6), topics=[Topic("/midge/corners", "cloud")]
)  # photos have no times, so each gets a second
RINGS = Table("found", drawing=Drawing("points"))


class Corners(Job):
    takes, tables, on_board, kernel, demo = "frames", (CORNERS, RINGS), True, "corners", "midge.corners.demo"
    options = options.WEIGHTS

    def __init__(self, setup: Setup, weights: Any = None) -> None:
        import numpy as np

        from midge.corners.finder import CornerFinder
        from midge_core._kernels import CORNER_COUNT

        self._finder, self.inputs = CornerFinder(weights, setup.board), [weights] * isinstance(weights, str)
        self._rows = np.empty(CORNER_COUNT, [("frame", "<i8"), ("x", "<i4"), ("y", "<i4"), ("found", "u1")])
        self.dtypes = {CORNERS.name: self._rows.dtype}
        self._frames = self._found = 0

    def process(self, frame: "Frame", now: Now) -> Results:
        rows = self._rows = self._rows.copy()
        rows["frame"], (rows["x"], rows["y"]) = frame.index, self._finder.process(frame.pixels, frame.index).T
        rows["found"] = self._finder.is_corner
        self._frames, self._found = self._frames + 1, self._found + self._finder.found
        return {CORNERS.name: rows}

    def overlays(self) -> Results:
        return {RINGS.name: self._rows[self._rows["found"] > 0]}

    def summary(self) -> list[str]:
        places = self._frames * len(self._rows)
        return [f"{places:,} places in {self._frames:,} frames, {self._found:,} of them corners"]

    @classmethod
    def edge_cases(cls) -> Iterator[EdgeCase]:
        import numpy as np

        from midge.corners.weights_file import LIMITS
        from midge_core._kernels import MIN_FRAME_SIDE

        random = np.random.default_rng(0)

        def noise(height: int, width: int) -> Any:
            return random.integers(0, 256, (height, width), np.uint8)

        rows, columns = np.indices((48, 64))
        frames = {
            "black": np.zeros((24, 32), np.uint8),
            "white": np.full((24, 32), 255, np.uint8),
            "the smallest frame": noise(MIN_FRAME_SIDE, MIN_FRAME_SIDE),
            "a narrow frame": noise(301, MIN_FRAME_SIDE + 1),
            "a wide frame": noise(MIN_FRAME_SIDE + 1, 301),
            "noise": noise(120, 160),
            "faint noise": noise(48, 64) // 32,
            "the strongest gradients": ((rows // 2 + columns // 2) % 2 * 255).astype(np.uint8),
        }
        yield from (EdgeCase(name, [(0, frame)], {}) for name, frame in frames.items())
        limits = np.concatenate(list(LIMITS.values()))
        for name, signs in (("largest", 1), ("smallest", -1), ("most mixed", random.choice([-1, 1], len(limits)))):
            weights = tuple((limits * signs).tolist())
            yield EdgeCase(f"the {name} weights", [(0, (noise(48, 64) >> 7) * 255)], {"weights": weights})


JOB = Corners
