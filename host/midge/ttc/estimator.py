"""Time to contact on the host: `midge_core`'s chain, for any frame, and with a lens, a gyro or a board."""

import math
import operator
import os
import struct
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

import midge_core
from midge.board.stage import connected, open_stage
from midge.camera import Camera, read_camera
from midge.copying import Copyable
from midge.corners.finder import CornerFinder, WeightsSource
from midge.errors import InputError
from midge.sources import MAX_FPS, MIN_FPS
from midge.sources.pixels import to_grey
from midge.ttc.bias import Bias
from midge.ttc.correction import Pinhole, vectors_px
from midge_core import protocol
from midge_core._kernels import INLIERS, RESULT_WORDS, VECTOR_WORDS
from midge_core.contact import Estimate
from midge_core.flow import checked_roi, halvings_for
from midge_core.zones import MAX_FOCAL_PX, MAX_SECTORS

if TYPE_CHECKING:
    from midge.board.link import Board
    from midge.ttc.gyro import Gyro, GyroSource
    from midge_core.flow import Roi

GREY = np.dtype(np.uint8)


class _Chain(midge_core.TimeToContact):
    """The chain for one size of frame."""

    index = 0

    def __init__(
        self, settings: bytes, camera: Camera | None, gyro: "Gyro | None", bias: Bias, board: "Board | None"
    ) -> None:
        self.gyro, self._bias = gyro, bias
        self._stage = open_stage(protocol.FLOW, settings, board, self._describe)
        self._start(self._stage.kernel)
        self._pinhole = Pinhole(self.flow, camera) if camera else None

    def _track(self, frame: bytes | bytearray | memoryview, stride: int) -> None:
        self._stage.run(frame, stride)

    def _describe(self, ours: bytes, theirs: bytes) -> tuple[int, str]:
        our, their = (np.frombuffer(output, "<i4").tolist() for output in (ours, theirs))
        head = RESULT_WORDS + len(self.flow.verdicts)
        for number, start in enumerate(range(head, len(our), VECTOR_WORDS)):
            if our[vector := slice(start, start + VECTOR_WORDS)] != their[vector]:
                return 1, f"frame {self.index}, vector {number}: the board has {their[vector]}, the host {our[vector]}"
        return 1, f"frame {self.index}: the board's fit is {their[:head]}, the host's {our[:head]}"

    def _model(self, span_us: int) -> Sequence[int] | None:
        if self._pinhole is None:
            return self.flow.state
        assert self._t_us is not None
        if self._rates_rad_per_s is not None:
            rates = np.array(self._rates_rad_per_s)
        elif not self.gyro:
            return self._pinhole.fit((0, 0, 0), span_us)
        elif (turn_rad := self.gyro.turn_rad(self._t_us - span_us, self._t_us)) is None:
            return None
        else:
            rates = turn_rad * (1e6 / span_us)
        model = self._pinhole.fit((rates - self._bias.rad_per_s).tolist(), span_us)
        if model and model[INLIERS]:
            self._bias.update(self.flow, self._pinhole.rays(), rates, span_us / 1e6)
        return model


class TimeToContact(Copyable):
    """`fps` times the frames that come without a time. `roi` is the x, y, width and height of the part to watch.

    `sectors` is the number of equal columns for `sectors_s`.
    `camera` (a Camera or its file) removes lens distortion. With it, `gyro` (a file or a Recording) removes rotation.
    With a `board`, each frame also runs there, and a difference raises MismatchError.
    """

    def __init__(
        self,
        fps: float | None = None,
        *,
        roi: Sequence[int] | None = None,
        sectors: int = 0,
        camera: Camera | str | os.PathLike[str] | None = None,
        gyro: "GyroSource | None" = None,
        weights: WeightsSource = None,
        board: "Board | None" = None,
    ) -> None:
        if fps is not None and not MIN_FPS <= fps <= MAX_FPS:
            raise InputError(f"a frame rate is {MIN_FPS:g} to {MAX_FPS:,.0f} frames a second, not {fps:g}")
        if not (isinstance(sectors, int | np.integer) and 0 <= sectors <= MAX_SECTORS):
            raise InputError(f"the number of sectors is a whole number up to {MAX_SECTORS}, not {sectors!r}")
        self.sectors = int(sectors)
        self.fps, self.board, self.weights = fps, connected(board), CornerFinder(weights).weights
        self.roi = None if roi is None else _whole_roi(roi)
        self.camera = camera if camera is None or isinstance(camera, Camera) else read_camera(camera)
        self.gyro: Gyro | None = None
        if gyro is not None:
            from midge.ttc import gyro as gyros

            self._require_camera()
            self.gyro = gyros.Gyro(gyro)
        self._bias = Bias()
        self._chain: _Chain | None = None
        self._shape: tuple[int, ...] = ()
        self._count = 0

    def update(
        self,
        frame: NDArray[Any],
        t_us: int | None = None,
        *,
        gyro_rad_per_s: Sequence[float] | None = None,
        index: int | None = None,
    ) -> Estimate:
        """`frame` is grey, or colour as OpenCV has it. A frame of another size starts afresh.

        `gyro_rad_per_s` is a live gyro's mean since the last frame. `index` names the frame if the board differs.
        """
        if not (isinstance(frame, np.ndarray) and frame.ndim == 2 and frame.dtype == GREY):
            frame = _grey(frame)
        if t_us is None:
            if self.fps is None:
                raise InputError("these frames have no times; give their rate, as TimeToContact(fps=30), or each t_us")
            t_us = round(self._count * 1e6 / self.fps)
        elif not isinstance(t_us, int):
            if not math.isfinite(t_us):
                raise InputError(f"a frame's time is a number of microseconds, not {t_us}")
            t_us = round(t_us)
        chain = self._chain if self._chain and frame.shape == self._shape else self._start(*frame.shape)
        chain.index = self._count if index is None else index
        rates = None if gyro_rad_per_s is None else self._checked_rates(gyro_rad_per_s)
        self._count += 1
        return chain.update(frame.ravel().data, t_us, rates)

    @property
    def sectors_s(self) -> tuple[float, ...]:
        """The soonest contact in each sector at the last frame, from left to right."""
        return self._chain.sectors_s if self._chain else (math.nan,) * self.sectors

    @property
    def vectors(self) -> NDArray[np.float64]:
        """The flow into the last frame, as it was seen: rows of x, y, where a point was, and dx, dy, in pixels."""
        return vectors_px(self._chain.flow) if self._chain else np.empty((0, 4))

    @property
    def gyro_bias_rad_per_s(self) -> tuple[float, ...]:
        """What is being taken from the gyro's rates about x, y and z. Each is 0 until the flow has shown a bias."""
        return tuple(self._bias.rad_per_s.tolist())

    def _require_camera(self) -> None:
        if self.camera is None:
            raise InputError("a gyro needs the camera's calibration, to turn rotation into pixels; add --camera FILE")

    def _checked_rates(self, rates: Sequence[float]) -> list[float]:
        self._require_camera()
        checked = np.asarray(rates, np.float64)
        if checked.shape != (3,) or not np.isfinite(checked).all():
            raise InputError(f"gyro_rad_per_s is the three rates about x, y and z, not {rates}")
        return [float(rate) for rate in checked]

    def _start(self, height: int, width: int) -> _Chain:
        camera = self.camera and self.camera.scaled_to(width, height)
        focal_px = min(round(camera.fx), MAX_FOCAL_PX) if camera else 0
        try:
            roi = checked_roi(width, height, self.roi)
            halvings_for(*roi[2:])
        except ValueError as error:
            raise InputError(f"{error}; choose another {'--roi' if self.roi else 'size with --resize WxH'}") from None
        settings = struct.pack(protocol.FLOW_SETTINGS, width, height, *roi, self.sectors, focal_px, *self.weights)
        try:
            chain = _Chain(settings, camera, self.gyro, self._bias, self.board)
        except ValueError as error:  # too many sectors
            raise InputError(str(error)) from None
        self._chain, self._shape = chain, (height, width)
        return chain


def _whole_roi(roi: Sequence[int]) -> "Roi":
    try:
        left, top, width, height = map(operator.index, roi)
    except (TypeError, ValueError):
        raise InputError(f"a region is x, y, width and height in whole pixels, not {roi!r}") from None
    return left, top, width, height


def _grey(frame: object) -> NDArray[np.uint8]:
    if not isinstance(frame, np.ndarray):
        raise InputError(f"a frame is a NumPy array, not {type(frame).__name__}")
    if frame.ndim < 2 or frame.shape[2:] not in ((), (1,), (3,), (4,)) or not frame.size:
        raise InputError(f"a frame's shape is height, width and 1, 3 or 4 colours, not {frame.shape}")
    if frame.dtype not in (np.uint8, np.uint16) and not (frame.dtype.kind == "f" and frame.max() <= 1):
        raise InputError(f"a frame is uint8, uint16, or floats from 0 to 1; convert this one, which is {frame.dtype}")
    return to_grey(frame[..., 0] if frame.shape[2:] == (1,) else frame, None)
