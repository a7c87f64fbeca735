"""Points and boxes on the grid of cells.

A point is complex, x + iy, in cells of the padded grid, and a velocity is in cells per tick. A box is a centre and a
size. The `extent` is the sensor's size in cells.
"""

import math

from midge.jit import inline

BLOCK = 8  # cells on a block's side, and in one 64-bit word. The grid is padded by a block all round
ORIGIN = complex(BLOCK, BLOCK)  # the sensor's first cell
TILE_COLUMNS, TILE_ROWS = 8, 6  # whatever the sensor's size
TILE_COUNT = TILE_COLUMNS * TILE_ROWS


@inline
def is_inside(point: complex, extent: complex) -> bool:
    """Whether the nearest cell is on the sensor."""
    x, y = point.real + (0.5 - BLOCK), point.imag + (0.5 - BLOCK)
    return (x >= 0) & (x < extent.real) & (y >= 0) & (y < extent.imag)


@inline
def middle(extent: complex) -> complex:
    return ORIGIN + extent * 0.5


@inline
def tiles_per_cell(extent: complex) -> complex:
    return complex(TILE_COLUMNS / math.ceil(extent.real), TILE_ROWS / math.ceil(extent.imag))


@inline
def tile_of(x: int, y: int, scale: complex) -> int:
    """`scale` is from `tiles_per_cell`."""
    return int((y - BLOCK) * scale.imag) * TILE_COLUMNS + int((x - BLOCK) * scale.real)


@inline
def length(point: complex) -> float:
    """Several times faster than abs()."""
    return math.sqrt(point.real**2 + point.imag**2)


@inline
def larger(point: complex) -> float:
    return max(point.real, point.imag)


@inline
def smaller(point: complex) -> float:
    return min(point.real, point.imag)


@inline
def lowest(point: complex, other: complex) -> complex:
    return complex(min(point.real, other.real), min(point.imag, other.imag))


@inline
def highest(point: complex, other: complex) -> complex:
    return complex(max(point.real, other.real), max(point.imag, other.imag))


@inline
def squared(point: complex) -> complex:
    """Each coordinate by itself."""
    return complex(point.real**2, point.imag**2)


@inline
def gap(centre: complex, size: complex, other_centre: complex, other_size: complex) -> complex:
    """Between two boxes, along each axis; negative where they overlap."""
    return highest(centre - other_centre, other_centre - centre) - (size + other_size) * 0.5
