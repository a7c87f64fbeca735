"""ACT-CORNER for frames of one size."""

from array import array

from midge_core import _kernels
from midge_core._kernels import CORNER_WORDS, MIN_FRAME_SIDE, PATCH, WEIGHT_WORDS
from midge_core.weights import TRAINED

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

MAX_FRAME_SIDE = 8192  # keeps height << 16 a small int on the board
WINDOW = PATCH - 2
INPUTS = 2 * WINDOW * WINDOW  # Ix row by row, then Iy
# Weights are, for dx and then for dy, one for each input and a bias, all in Q12 pixels; then the drift in pixels.
WEIGHT_COUNT = 2 * (INPUTS + 1) + 2


def fold(weights: "Sequence[int]") -> "array[int]":
    """Fold the Sobel masks into the perceptron, giving the table that the kernel reads."""
    if len(weights) != WEIGHT_COUNT:
        raise ValueError(f"ACT-CORNER has {WEIGHT_COUNT} weights, not {len(weights)}")
    table = array("i", bytes(4 * WEIGHT_WORDS))
    for axis in range(2):
        first = axis * (INPUTS + 1)
        for cell in range(WINDOW * WINDOW):
            for_ix, for_iy = weights[first + cell], weights[first + WINDOW * WINDOW + cell]
            for down in (-1, 0, 1):
                for right in (-1, 0, 1):
                    pixel = (cell // WINDOW + 1 + down) * PATCH + cell % WINDOW + 1 + right
                    table[2 * pixel + axis] += for_ix * right * (2 - abs(down)) + for_iy * down * (2 - abs(right))
        table[2 * PATCH * PATCH + axis] = weights[first + INPUTS]
        table[WEIGHT_WORDS - 2 + axis] = weights[WEIGHT_COUNT - 2 + axis]
    return table


def packed_size(width: int, height: int) -> int:
    """A frame's size as kernels take it."""
    if not (MIN_FRAME_SIDE <= width <= MAX_FRAME_SIDE and MIN_FRAME_SIDE <= height <= MAX_FRAME_SIDE):
        raise ValueError(f"a frame's sides are {MIN_FRAME_SIDE} to {MAX_FRAME_SIDE} pixels, not {width}x{height}")
    return height << 16 | width


class CornerFinder:
    """After `find`, corner i of 25 is at x = corners[2 * i], y = corners[2 * i + 1]. `find` allocates nothing."""

    def __init__(self, width: int, height: int, weights: "Sequence[int]" = TRAINED, kernels: "Any" = _kernels) -> None:
        self.corners = array("i", bytes(4 * CORNER_WORDS))
        self._size, self._pixel_count = packed_size(width, height), width * height
        self._table = fold(weights)
        self._act_corner = kernels.act_corner

    def find(self, frame: "bytes | bytearray | memoryview") -> int:
        """`frame` is one grey byte a pixel. Returns how many of the 25 are corners; grid places fill up the rest."""
        if len(frame) != self._pixel_count:
            raise ValueError(f"the frame has {len(frame)} bytes, not {self._pixel_count}")
        if isinstance(frame, list):  # native code would read its pointers as pixels
            raise TypeError("the frame is a list, not a buffer")
        found: int = self._act_corner(frame, self._size, self._table, self.corners)
        return found
