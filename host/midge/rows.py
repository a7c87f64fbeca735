"""What the rows of all jobs have in common."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def times_us(rows: NDArray[Any]) -> NDArray[np.int64]:
    """Of events or rows. Rows that have only a frame number get a second for each frame."""
    name = next(name for name in ("t", "t_us", "t_s", "frame") if name in (rows.dtype.names or ()))
    return np.asarray(rows[name] if name in ("t", "t_us") else np.rint(rows[name] * 1e6), np.int64)
