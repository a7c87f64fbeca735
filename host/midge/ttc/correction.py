"""Takes lens distortion out of flow vectors, so that `midge_core` can take out the rotation and fit again."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from midge.camera import Camera
from midge_core._kernels import PIXEL_BITS, SLIDE_Y, VECTOR_WORDS
from midge_core.flow import MAX_WORKING_SIDE, OpticFlow
from midge_core.rotation import Rotation

PIXEL = 1 << PIXEL_BITS
MAX_FLOW_PX = 128


def vectors_px(flow: OpticFlow) -> NDArray[np.float64]:
    """Rows of x, y, u, v in the frame's own pixels."""
    vectors = _rows(flow, flow.count)[:, :4].astype(np.float64) * (flow.scale / PIXEL)
    vectors[:, :2] += flow.centre
    return vectors


def _rows(owner: OpticFlow | Rotation, count: int) -> NDArray[np.int32]:
    return np.frombuffer(owner.vectors, np.int32).reshape(-1, VECTOR_WORDS)[:count]


class Pinhole:
    """The flow as a camera with no distortion and square pixels would see it."""

    def __init__(self, flow: OpticFlow, camera: Camera) -> None:
        self._flow, self._camera, self._count = flow, camera, 0
        self._centre, self._focal_px = camera.undistort([flow.centre])[0], camera.fx / flow.scale
        self._rotation = Rotation(flow, camera.fx, *(-self._centre * camera.fx).tolist())

    def fit(self, rates_rad_per_s: Sequence[float], span_us: int) -> Sequence[int] | None:
        """The fit if the camera had not turned, or None if it turned too far."""
        flow, vectors = self._flow, vectors_px(self._flow)
        rays = self._camera.undistort(np.concatenate([vectors[:, :2], vectors[:, :2] + vectors[:, 2:]]))
        starts, ends = rays[: flow.count], rays[flow.count :]
        places, flows = (starts - self._centre) * self._focal_px, (ends - starts) * self._focal_px
        # A fisheye's rim lies farther out than the kernel's numbers reach.
        usable = ((np.abs(places) <= MAX_WORKING_SIDE / 2) & (np.abs(flows) <= MAX_FLOW_PX)).all(axis=1)
        rows = _rows(flow, flow.count)[usable]
        rows[:, :2], rows[:, 2:4] = np.rint(places[usable] * PIXEL), np.rint(flows[usable] * PIXEL)
        self._count = len(rows)
        if (fitted := self._rotation.fit(rows, len(rows), rates_rad_per_s, span_us)) is None:
            return None
        model = list(fitted)
        model[SLIDE_Y] = round(model[SLIDE_Y] * self._camera.fy / self._camera.fx)
        return model

    def rays(self) -> NDArray[np.float64]:
        """What was last fitted: rows of x, y, u, v in focal lengths from the axis, and the weights xx, xy and yy."""
        rows = _rows(self._rotation, self._count).astype(np.float64)
        rows[:, :4] /= PIXEL * self._focal_px
        rows[:, :2] += self._centre
        return rows
