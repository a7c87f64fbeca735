from typing import Any

from numpy.typing import NDArray

def is_ordered(t_us: NDArray[Any], previous_us: int) -> bool:
    """Whether int64 times never step back, starting from `previous_us`."""

def extent_of(packet: NDArray[Any]) -> tuple[int, int]:
    """The width and height that the events need."""

def count_on(packet: NDArray[Any]) -> int: ...
def interleave(
    packet: NDArray[Any], t_us: NDArray[Any], x: NDArray[Any], y: NDArray[Any], polarity: NDArray[Any]
) -> int:
    """Fill `packet` from integer columns, x and y of one type. Returns the bitwise OR of every x and y."""

def parse_rows(text: bytes, separator: int, decimal_fields: bytes, rows: NDArray[Any]) -> int:
    """Fill int64 `rows` from whole lines of bare numbers. Returns how many, or -1 if the text is anything else.

    A field whose byte in `decimal_fields` is not 0 may have a fraction, and is stored as a double's bits.
    """

def decode_evt2(block: NDArray[Any], t0_us: int, high_us: int, packet: NDArray[Any]) -> tuple[int, int]:
    """Fill the front of `packet` from 32-bit words. Returns the number of events, and `high_us` for the next block."""
