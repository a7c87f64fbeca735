"""Takes a gyro's rotation out of flow vectors, as section IV-B assumes, and fits again."""

from midge_core import _kernels as k
from midge_core.flow import words

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from midge_core.flow import OpticFlow

MAX_TURN_RAD = 0.5  # in one step: no flow is tracked through more, and the kernel's numbers would wrap
INFINITY = float("inf")


class Rotation:
    """For a pinhole camera whose optical axis is `axis_x_px` and `axis_y_px` from the centre of the `flow`'s region.

    After `fit`, `vectors` starts with the vectors less the rotation.
    """

    def __init__(self, flow: "OpticFlow", focal_px: float, axis_x_px: float, axis_y_px: float) -> None:
        self.vectors, self._model = words(len(flow.vectors)), words(k.MODEL_WORDS)
        self._slide_per_rad = focal_px / flow.scale * (1 << k.SLIDE_BITS)
        self._slant_per_rad = flow.scale / focal_px * (1 << k.ROTATION_SLANT_BITS)
        field = self._field = words(k.ROTATION_WORDS)
        field[k.ZOOM] = field[k.STRETCH] = field[k.SHEAR] = 0
        field[k.AXIS_X] = round(axis_x_px / flow.scale * (1 << k.PIXEL_BITS))
        field[k.AXIS_Y] = round(axis_y_px / flow.scale * (1 << k.PIXEL_BITS))

    def fit(
        self, vectors: "Any", count: int, rates_rad_per_s: "Sequence[float]", span_us: int
    ) -> "Sequence[int] | None":
        """The fit if the camera had not turned about x (right), y (down) and z (forward). None if it turned too far."""
        speed = sum(map(abs, rates_rad_per_s))
        if len(rates_rad_per_s) != 3 or not speed < INFINITY:
            raise ValueError(f"gyro_rad_per_s is the three rates about x, y and z, not {rates_rad_per_s}")
        span_s, field = span_us / 1e6, self._field
        if speed * span_s > MAX_TURN_RAD:
            return None
        x, y, z = rates_rad_per_s
        slide, slant = self._slide_per_rad * span_s, self._slant_per_rad * span_s
        field[k.SLIDE_X], field[k.SLIDE_Y] = round(-y * slide), round(x * slide)
        field[k.ROTATION_SLANT], field[k.ROTATION_SLANT + 1] = round(-y * slant), round(x * slant)
        field[k.ROLL] = round(-z * span_s * (1 << k.SLOPE_BITS))
        k.remove_rotation(self.vectors, vectors, count, field)
        k.fit_affine(self.vectors, count, self._model)
        return self._model
