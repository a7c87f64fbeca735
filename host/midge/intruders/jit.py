"""How this package's loops are compiled.

Numba's cache watches only a kernel's own file. After editing a step that kernels in other files call, delete
__pycache__ here.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])
# Widens a field to 64 bits with a sign. In Numba, int() would leave it unsigned, and a difference would wrap.
signed = cast(Callable[[Any], int], np.int64)


def kernel(function: Function) -> Function:
    """Called from Python."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def step(function: Function) -> Function:
    """Called from kernels. It cannot allocate, and so need not count references, which would double a loop's time."""
    return cast(Function, cast(Any, register_jitable)(_nrt=False, error_model="numpy", forceinline=True)(function))
