"""The kernels' divisions, against exact ones."""

from hypothesis import given
from hypothesis import strategies as st

from tests.oracles import viper
from tests.support import ROOT

FUNCTIONS = viper.load((ROOT / "shared/midge_core/kernels/fixed_point.py").read_text(encoding="utf-8"))
denominators = st.integers(0, 30).flatmap(lambda bits: st.integers(2**bits, 2 ** (bits + 1) - 1))


@given(denominators, st.floats(-2, 2))
def test_ratios_are_within_three_units(denominator, share):
    numerator = max(min(round(share * denominator), 2**31 - 1), 1 - 2**31)
    exact = max(min(numerator / denominator, 1), -1) * 2**14
    first, second = FUNCTIONS["ratios"](numerator, -numerator, denominator)
    assert abs(first - exact) <= 3 and abs(second + exact) <= 3


@given(denominators, st.floats(0, 1), st.integers(0, 30))
def test_a_quotient_is_exact(denominator, share, bits):
    numerator = min(round(share * denominator), denominator - 1)
    assert FUNCTIONS["quotient"](-numerator, denominator, bits, 0) == -((numerator << bits) // denominator)
