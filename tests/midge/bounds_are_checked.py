"""Only the second pass of `make test` names this file. It fails unless midge's own cached code checks its indices.

Each array is the start of a longer one, so that nothing is harmed if they are not checked.
"""

import numpy as np
import pytest

from midge import lens
from midge.events import from_columns
from midge.intruders.paper import AttentionMap


def test_in_a_kernel():
    with pytest.raises(IndexError):
        lens.project_all(np.ones(13), np.ones((2, 3)), np.ones((2, 2))[:1])


def test_in_a_step():
    with pytest.raises(IndexError):
        lens.project_all(np.ones(13)[:6], np.ones((1, 3)), np.ones((1, 2)))


def test_in_an_inlined_step():
    attention = AttentionMap(64, 64)
    attention._row_bounds = attention._row_bounds[:5]  # only steps index it
    with pytest.raises(IndexError):
        attention.attend(from_columns(*np.ones((4, 1), int)), np.ones(1, bool))
