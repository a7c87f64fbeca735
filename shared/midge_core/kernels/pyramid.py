"""Smaller and larger copies of a frame. A size is height << 16 | width."""

from midge_core.viper import const, ptr8, ptr32, unrolled, viper

__all__ = ["LEVELS", "build_pyramid", "crop", "crop_doubled", "crop_halved", "halves_match"]

LEVELS = const(3)  # above the frame itself

# Offsets into a plan, which says what part of a source to take.
FIRST = const(0)  # the index of its top-left pixel
STRIDE = const(1)
TARGET_SIZE = const(2)


def mean_of_four(source: ptr8, upper: int, lower: int) -> int:
    return (source[upper] + source[upper + 1] + source[lower] + source[lower + 1] + 2) >> 2


def halve(target: ptr8, at: int, source: ptr8, first: int, stride: int, size: int) -> None:
    """`size` is the target's."""
    width = size & 0xFFFF
    for _ in range(size >> 16):
        upper, end = first, at + width
        while at + 8 <= end:
            for column in unrolled(8):
                target[at + column] = mean_of_four(source, upper + 2 * column, upper + stride + 2 * column)
            at, upper = at + 8, upper + 16
        while at < end:
            target[at] = mean_of_four(source, upper, upper + stride)
            at, upper = at + 1, upper + 2
        first += 2 * stride


def halved(size: int) -> int:
    return size >> 1 & 0x7FFF7FFF


def area(size: int) -> int:
    return (size >> 16) * (size & 0xFFFF)


@viper
def crop(target: ptr8, source: ptr8, plan: ptr32) -> int:
    first, stride, width, at = plan[FIRST], plan[STRIDE], plan[TARGET_SIZE] & 0xFFFF, 0
    for _ in range(plan[TARGET_SIZE] >> 16):
        for column in range(width):
            target[at + column] = source[first + column]
        first, at = first + stride, at + width
    return 0


@viper
def crop_halved(target: ptr8, source: ptr8, plan: ptr32) -> int:
    halve(target, 0, source, plan[FIRST], plan[STRIDE], plan[TARGET_SIZE])
    return 0


def two_nearest(position: int, length: int) -> tuple[int, int]:
    """The source pixels under a doubled one, the nearer first."""
    near = position >> 1
    return near, min(max(near - 1 + 2 * (position & 1), 0), length // 2 - 1)


@viper
def crop_doubled(target: ptr8, source: ptr8, plan: ptr32) -> int:
    width, height = plan[TARGET_SIZE] & 0xFFFF, plan[TARGET_SIZE] >> 16
    for row in range(height):
        near_row, far_row = two_nearest(row, height)
        near_row, far_row = plan[FIRST] + near_row * plan[STRIDE], plan[FIRST] + far_row * plan[STRIDE]
        for column in range(width):
            near, far = two_nearest(column, width)
            nearer = 3 * source[near_row + near] + source[near_row + far]
            target[row * width + column] = (3 * (nearer + source[far_row + near]) + source[far_row + far] + 8) >> 4
    return 0


@viper
def build_pyramid(pyramids: ptr8, at: int, frame: ptr8, size: int) -> int:
    """Levels 1 to LEVELS, one after another from `at`."""
    halve(pyramids, at, frame, 0, size & 0xFFFF, halved(size))
    for _ in range(LEVELS - 1):
        size = halved(size)
        halve(pyramids, at + area(size), pyramids, at, size & 0xFFFF, halved(size))
        at += area(size)
    return 0


@viper
def halves_match(pyramids: ptr8, half: int) -> int:
    at = 0
    while at < half and pyramids[at] == pyramids[half + at]:
        at += 1
    return int(at == half)
