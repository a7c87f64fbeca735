import copy
from typing import Self


class Copyable:
    def __copy__(self) -> Self:
        return copy.deepcopy(self)
