"""`midge ttc`."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from midge import options
from midge.errors import InputError
from midge.job import Drawing, EdgeCase, Job, Now, Options, Results, Setup, Table, Topic

if TYPE_CHECKING:
    from midge.sources import Frame
    from midge_core.contact import Estimate

ESTIMATES = Table(
    "ttc",
    "--out",
    time=("t_s", 10**6),
    topics=[
        Topic("/midge/ttc", "number", ("ttc_s",)),
        Topic("/midge/flow", "vector", ("flow_x", "flow_y", "divergence_per_s")),
    ],
    drawing=Drawing("plot", "Time to contact", "Frames/s", column="ttc_s"),
    sends=["flow", "obstacles"],
)
VECTORS = Table("vectors", drawing=Drawing("arrows"))
SECTORS = Table("sectors", drawing=Drawing("sectors"))
SECTORS_TO_SEND = 5


class Contact(Job):
    takes, tables, on_board, kernel, demo = "frames", (ESTIMATES, VECTORS, SECTORS), True, "flow", "midge.ttc.demo"
    verify_with: ClassVar = {"untimed_fps": 30}  # any rate gives the same vectors
    options: ClassVar[Options] = {
        "--roi": {
            "type": options.parse_roi,
            "metavar": "X,Y,W,H",
            "help": "watch only this part, counted after --resize",
        },
        **options.SECTORS,
        **options.camera("removes lens distortion"),
        "--gyro": {"metavar": "FILE", "help": "CSV of t_us,gyro_x,gyro_y,gyro_z in rad/s, or AEDAT; removes rotation"},
        **options.WEIGHTS,
    }

    def __init__(
        self,
        setup: Setup,
        roi: Sequence[int] | None = None,
        sectors: int | None = None,
        camera: str | None = None,
        fov: float | None = None,
        gyro: str | None = None,
        weights: Any = None,
        untimed_fps: float | None = None,
    ) -> None:
        import numpy as np

        from midge.ttc.estimator import TimeToContact
        from midge_core.contact import Estimate

        if "flow" in setup.wanted and (gyro or roi):
            raise InputError(
                "an autopilot wants the whole image's flow, with rotation left in; leave out --gyro and --roi"
            )
        if "obstacles" in setup.wanted and roi:
            raise InputError("an autopilot wants the obstacles across the whole image; leave out --roi")
        if sectors is None:
            sectors = SECTORS_TO_SEND if "obstacles" in setup.wanted else 0
        elif sectors < 1:
            raise InputError(f"--sectors is 1 or more, not {sectors}")
        self._source, self.camera = setup.source, options.open_camera(setup.source, camera, fov, frames=True)
        self._estimator = TimeToContact(
            untimed_fps, roi=roi, sectors=sectors, camera=self.camera, gyro=gyro, weights=weights, board=setup.board
        )
        self.inputs = [camera, gyro, *[weights] * isinstance(weights, str)]
        columns = [(name, "<i4" if name == "points" else "<f4") for name in Estimate._fields]
        columns += [(f"ttc_{sector}_s", "<f4") for sector in range(sectors)]
        self._no_rows = np.empty(0, [("frame", "<i8"), ("t_s", "<f8"), *columns])
        self.dtypes = {ESTIMATES.name: self._no_rows.dtype}
        self._frames, self._known, self._last = 0, 0, ""

    def process(self, frame: "Frame", now: Now) -> Results:
        import numpy as np

        if frame.t_us is None and self._estimator.fps is None:
            raise InputError(f"{self._source.path}: images have no times; give their rate, such as --fps 30")
        estimate = self._estimator.update(frame.pixels, frame.t_us, index=frame.index)
        self._frames += 1
        if not math.isnan(estimate.ttc_s):
            self._known, self._last = self._known + 1, f"; at frame {frame.index}, {_in_words(estimate)}"
        row = frame.index, math.nan if frame.t_us is None else frame.t_us / 1e6, *estimate, *self._estimator.sectors_s
        return {ESTIMATES.name: np.array([row], self._no_rows.dtype) if self._frames > 1 else self._no_rows}

    def flush(self) -> Results:
        if self._frames < 2 and not self._source.is_device:
            raise InputError(f"{self._source.path}: optic flow needs two frames or more; give a video or a folder")
        if (gyro := self._estimator.gyro) and gyro.gaps and not gyro.covered:
            raise InputError(f"{gyro.path}: no sample falls among the frames; put its times on their clock")
        return {}

    def rehearsal(self) -> Iterator["Frame"]:
        """Only the lens has code to load."""
        import numpy as np

        from midge.sources import Frame

        if self.camera:
            rows, columns = np.indices((self.camera.height, self.camera.width)) * 16 // self.camera.width
            blocks = np.random.default_rng(0).integers(0, 256, (rows.max() + 1, 16), np.uint8)[rows, columns]
            yield from (Frame(index, index * 10_000, np.roll(blocks, index, axis=1)) for index in range(3))

    def overlays(self) -> Results:
        import numpy as np

        return {VECTORS.name: self._estimator.vectors, SECTORS.name: np.array(self._estimator.sectors_s)}

    def summary(self) -> list[str]:
        lines = [f"{self._frames:,} frames, {self._known:,} with an estimate{self._last}"]
        if self._estimator.gyro:
            biases = zip("xyz", self._estimator.gyro_bias_rad_per_s, strict=True)
            found = ", ".join(f"{bias:+.4f} about {axis}" for axis, bias in biases if bias)
            lines.append(
                f"gyro bias removed, in rad/s: {found}" if found else "gyro bias: none was clear enough to remove"
            )
        return lines

    @classmethod
    def edge_cases(cls) -> Iterator[EdgeCase]:
        import numpy as np

        from midge_core.flow import MAX_WORKING_SIDE, MIN_WORKING_SIDE

        random = np.random.default_rng(0)

        def blocks(height: int, width: int, side: int) -> Any:
            levels = random.integers(0, 256, (height // side + 1, width // side + 1), np.uint8)
            return levels.repeat(side, axis=0).repeat(side, axis=1)[:height, :width]

        def sliding(frame: Any, *shifts: int) -> list[tuple[int, Any]]:
            return [(1000 * index, np.roll(frame, (shift // 2, shift), (0, 1))) for index, shift in enumerate(shifts)]

        (rows, columns), wall = np.indices((48, 64)), blocks(64, 80, 6)
        zoomed = [
            wall[rows * step // 64 + 32 - 3 * step // 8, columns * step // 64 + 40 - step // 2] for step in (64, 60, 50)
        ]
        sequences = {
            "black, then white": [(0, np.zeros((24, 32), np.uint8)), (1, np.full((24, 32), 255, np.uint8))],
            "the smallest moving frame": sliding(blocks(MIN_WORKING_SIDE, MIN_WORKING_SIDE, 4), 0, 1, 3),
            "the widest moving frame": sliding(blocks(MIN_WORKING_SIDE + 1, MAX_WORKING_SIDE, 5), 0, 2),
            "a jolt": sliding(blocks(67, 81, 7), 0, 0, 7, -5),
            "a frame that is halved": sliding(blocks(50, MAX_WORKING_SIDE + 3, 9), 0, 3),
            "the strongest moving gradients": sliding(((rows // 4 + columns // 4) % 2 * 255).astype(np.uint8), 0, 1, 3),
            "a zoom at uneven times": list(zip((0, 1000, 6000), zoomed, strict=True)),
            "scene cuts": [(index, blocks(48, 64, 3)) for index in range(3)],
        }
        yield from (EdgeCase(name, frames, {}) for name, frames in sequences.items())
        yield EdgeCase("sectors", sequences["a zoom at uneven times"], {"sectors": 5})
        yield EdgeCase("a region", sliding(blocks(56, 64, 5), 0, 1), {"roi": (9, 3, 51, 49)})


def _in_words(estimate: "Estimate") -> str:
    if math.isinf(estimate.ttc_s):
        return "hovering"
    what = "to contact" if estimate.ttc_s > 0 else "from contact, receding"
    return f"{abs(estimate.ttc_s):.3g} ± {estimate.ttc_sigma_s:.2g} s {what}"


JOB = Contact
