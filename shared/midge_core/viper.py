"""Viper's names, for type checkers and for stepping through kernel source under CPython. No build uses this file."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., int])


def viper(function: _Function) -> _Function:
    """Marks a kernel. A function without it is a helper, and is inlined."""
    return function


def const(value: int) -> int:
    return value


def uint(value: int) -> int:
    return value & 0xFFFFFFFF


ptr8: TypeAlias = Any
ptr16: TypeAlias = Any
ptr32: TypeAlias = Any
unrolled = range  # a loop that the optimising builds lay out turn by turn
