"""Moving bytes about. Unlike slices, these never allocate."""

from midge_core.viper import ptr8, viper

__all__ = ["copy_bytes", "fetch_bytes", "pack_bits", "shift_bytes"]


@viper
def shift_bytes(buffer: ptr8, start: int, length: int) -> int:
    """To the buffer's front."""
    for position in range(length):
        buffer[position] = buffer[start + position]
    return 0


@viper
def copy_bytes(target: ptr8, start: int, source: ptr8, length: int) -> int:
    for position in range(length):
        target[start + position] = source[position]
    return 0


@viper
def fetch_bytes(target: ptr8, source: ptr8, start: int, length: int) -> int:
    for position in range(length):
        target[position] = source[start + position]
    return 0


@viper
def pack_bits(target: ptr8, start: int, flags: ptr8, count: int) -> int:
    """Eight flags of 0 or 1 to a byte, the first in the lowest bit. Returns the end of the bytes written."""
    end = start
    for first in range(0, count, 8):
        byte = 0
        for position in range(min(first + 8, count) - 1, first - 1, -1):
            byte += byte + flags[position]
        target[end] = byte
        end += 1
    return end
