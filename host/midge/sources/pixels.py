"""Any stored picture as the 8-bit grey that kernels take."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from midge.sources.base import Size


def to_grey(pixels: NDArray[Any], resize: Size | None) -> NDArray[np.uint8]:
    """Depth is scaled by its type's range, never by the picture's, so that brightness holds from frame to frame."""
    if pixels.dtype.kind == "f":
        pixels = np.rint(np.nan_to_num(pixels).clip(0, 1) * 255).astype(np.uint8)
    elif pixels.dtype != np.uint8:
        pixels = (pixels.clip(min=0) >> (int(np.iinfo(pixels.dtype).max).bit_length() - 8)).astype(np.uint8)
    if pixels.ndim == 3 or resize:
        import cv2  # grey AEDAT 4 frames need no OpenCV

        if pixels.ndim == 3:
            pixels = cv2.cvtColor(pixels, cv2.COLOR_BGRA2GRAY if pixels.shape[2] == 4 else cv2.COLOR_BGR2GRAY)
        if resize:
            pixels = cv2.resize(pixels, resize, interpolation=cv2.INTER_AREA)
    return np.require(pixels, np.uint8, ["C", "W"])
