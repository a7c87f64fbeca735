"""Arithmetic that a Cortex-M0+ has no instruction for."""

from midge_core.viper import const, uint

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


def quotient(numerator: int, denominator: int, bits: int, whole_bits: int) -> int:
    """numerator / denominator with `bits` of fraction, toward 0. Its size saturates just under 2^whole_bits.

    The denominator is positive, and under 2^(31 - whole_bits).
    """
    rest, divisor, result = abs(numerator), denominator << (whole_bits & 31), 0
    rest = min(rest, divisor - 1)
    for _ in range(bits + whole_bits):
        rest += rest
        fits = int(uint(rest) >= uint(divisor))
        rest -= divisor & -fits
        result += result + fits
    return -result if numerator < 0 else result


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
