"""Normal equations, as the upper half of a matrix whose rows each end in their right side."""

from midge_core.kernels.fixed_point import FACTOR_BITS, excess_bits, quotient, shifted, times
from midge_core.viper import const, ptr32, shared

SOLUTION_BITS = const(10)  # a solution has this many more bits of fraction than the residuals


def clear(work: ptr32, at: int, count: int) -> None:
    for word in range(at, at + count * (count + 1)):
        work[word] = 0


@shared
def solve(work: ptr32, at: int, count: int, least: int) -> None:
    """Gaussian elimination, for entries under 2^28. Each right side becomes its unknown, which is under 2^17.

    The last entry of the diagonal is then the last unknown's information, with the others left free.
    """
    row_words = count + 1
    for pivot in range(count):
        upper = at + pivot * row_words
        if work[upper + pivot] < least:  # nothing shows this unknown, and the row holds only rounding errors
            for column in range(pivot, row_words):
                work[upper + column] = int(column == pivot)
        for row in range(pivot + 1, count):
            factor = quotient(work[upper + row], work[upper + pivot], FACTOR_BITS, 3)
            for column in range(row, row_words):
                work[at + row * row_words + column] -= times(work[upper + column], factor)
    for pivot in range(count - 1, -1, -1):
        upper = at + pivot * row_words
        excess = excess_bits(work[upper + pivot], 23)
        value = quotient(shifted(work[upper + count], excess), shifted(work[upper + pivot], excess), SOLUTION_BITS, 7)
        work[upper + count] = value
        for row in range(pivot):
            work[at + row * row_words + count] -= times(work[at + row * row_words + pivot], value) << 4
