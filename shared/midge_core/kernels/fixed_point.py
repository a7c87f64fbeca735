"""Arithmetic that a Cortex-M0+ has no instruction for."""

from midge_core.viper import const, shared, unrolled

FACTOR_BITS = const(14)
FACTOR_ONE = const(1 << FACTOR_BITS)


def clamped(value: int, limit: int) -> int:
    return min(max(value, -limit), limit)


def shifted(value: int, bits: int) -> int:
    return value >> (bits & 31)


def rounded(value: int, bits: int) -> int:
    """value / 2^bits, to the nearest: a plain shift would bias every sum downward."""
    return (value + (1 << ((bits - 1) & 31))) >> (bits & 31)


def times(value: int, factor: int) -> int:
    """value × factor, for a Q14 factor under 2^17."""
    return (value >> FACTOR_BITS) * factor + rounded((value & (FACTOR_ONE - 1)) * factor, FACTOR_BITS)


@shared
def quotient(numerator: int, denominator: int, bits: int, whole_bits: int) -> int:
    """numerator / denominator with `bits` of fraction, toward 0. Its size saturates just under 2^whole_bits.

    The denominator is positive, and under 2^(31 - whole_bits).
    """
    rest, divisor, result = abs(numerator), denominator << (whole_bits & 31), 0
    rest = min(rest, divisor - 1)
    for _ in range(bits + whole_bits):
        rest += rest - divisor
        short = rest >> 31
        rest += divisor & short
        result += result + short
    result += (1 << ((bits + whole_bits) & 31)) - 1
    return -result if numerator < 0 else result


@shared
def ratios(first: int, second: int, denominator: int) -> tuple[int, int]:
    """Two numbers over a positive one, from -1 to 1 in Q14, to within 3 units. It is faster than one `quotient`."""
    first, second = clamped(first, denominator), clamped(second, denominator)
    up = 0
    for power in unrolled(4, -1, -1):
        bits = 1 << (power & 31)
        if not shifted(denominator, 31 - bits):
            denominator, up = denominator << (bits & 31), up + bits
    denominator >>= 16  # now from 1/2 to 1, in Q15
    inverse = 46261 - (denominator * 241 >> 8)  # Q14, to within 1/17, and each of Newton's steps squares that
    for _ in unrolled(2):
        inverse = inverse * ((1 << 16) - (inverse * denominator >> 14)) >> 15
    return rounded((first << (up & 31) >> 16) * inverse, 15), rounded((second << (up & 31) >> 16) * inverse, 15)


def ratio(numerator: int, denominator: int) -> int:
    result, _ = ratios(numerator, 0, denominator)
    return result


def excess_bits(value: int, bits: int) -> int:
    """How far a positive value must be shifted right to be under 2^bits."""
    excess = 0
    while value >> (bits & 31) > 0:
        value >>= 1
        excess += 1
    return excess


def smaller_eigenvalue(xx: int, xy: int, yy: int) -> int:
    """Of a symmetric 2×2 matrix, to within 4 % of the larger one."""
    along, across = abs(xx - yy) >> 1, abs(xy)
    longer, shorter = max(along, across), min(along, across)
    return max(((xx + yy) >> 1) - max(longer, longer - (longer >> 3) + (shorter >> 1)), 0)


def eigenvalue_bound(xx: int, xy: int, yy: int) -> int:
    """From half the smaller eigenvalue to all of it, and closest where it is small. The trace is under 2^15."""
    return quotient(max(xx * yy - xy * xy, 0), xx + yy + 1, 0, 14)
