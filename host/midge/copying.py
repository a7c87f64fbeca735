"""Copying a job in mid-stream."""

import copy
from typing import Self


class Copyable:
    """A shallow copy would share its arrays with the original but not its counters, and both would go wrong."""

    def __copy__(self) -> Self:
        return copy.deepcopy(self)
