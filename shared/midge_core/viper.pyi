"""Viper's names, for type checkers. Kernel source is never imported: the compiler reads it."""

from collections.abc import Callable
from typing import TypeAlias, TypeVar

_Helper = TypeVar("_Helper")

def viper(function: Callable[..., int]) -> Callable[..., int]: ...  # marks a kernel; other functions are inlined
def shared(function: _Helper) -> _Helper: ...  # marks a long helper, of which the viper build keeps one copy
def const(value: int) -> int: ...
def uint(value: int) -> int: ...

class _Pointer:
    def __init__(self, buffer: _Pointer) -> None: ...
    def __getitem__(self, index: int) -> int: ...
    def __setitem__(self, index: int, value: int) -> None: ...

ptr8: TypeAlias = _Pointer
ptr16: TypeAlias = _Pointer
ptr32: TypeAlias = _Pointer
unrolled = range  # a loop that the optimising builds lay out turn by turn
