"""Takes a known rotation out of flow vectors."""

from midge_core.kernels.affine_fit import LEVER_BITS, SLANT_X, SLOPE_BITS, UNKNOWNS, VECTOR_WORDS, U, V, X, Y, flow_at
from midge_core.viper import const, ptr32, viper

__all__ = ["AXIS_X", "AXIS_Y", "ROTATION_SLANT", "ROTATION_SLANT_BITS", "ROTATION_WORDS", "remove_rotation"]

# A rotation is a flow field about the optical axis, and then that axis's place among the vectors.
ROTATION_SLANT = const(SLANT_X)  # x and then y
ROTATION_SLANT_BITS = const(SLOPE_BITS + LEVER_BITS)  # of a slope's change in a pixel
AXIS_X = const(UNKNOWNS)
AXIS_Y = const(UNKNOWNS + 1)
ROTATION_WORDS = const(UNKNOWNS + 2)


@viper
def remove_rotation(steadied: ptr32, vectors: ptr32, count: int, rotation: ptr32) -> int:
    """Copy the vectors, each ending where it would have if the camera had not turned."""
    for word in range(count * VECTOR_WORDS):
        steadied[word] = vectors[word]
    for at in range(0, count * VECTOR_WORDS, VECTOR_WORDS):
        x = vectors[at + X] + vectors[at + U] - rotation[AXIS_X]
        y = vectors[at + Y] + vectors[at + V] - rotation[AXIS_Y]
        u, v = 0, 0
        for _ in range(2):  # the field halfway back along the turn is right to second order
            u, v = flow_at(rotation, 0, x - (u >> 1), y - (v >> 1))
        steadied[at + U] -= u
        steadied[at + V] -= v
    return 0
