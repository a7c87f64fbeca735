"""What the front end hands to the three builds: flat kernels in which every value is a wrapping 32-bit integer."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass

ELEMENT_BITS = {"ptr8": 8, "ptr16": 16, "ptr32": 32}
UNSIGNED_SHIFT = ">>>"


def wrap(value: int) -> int:
    return (value + 2**31) % 2**32 - 2**31


ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": operator.lshift,
    ">>": operator.rshift,
    UNSIGNED_SHIFT: lambda value, count: value % 2**32 >> count,
}


@dataclass(frozen=True)
class Const:
    value: int


@dataclass(frozen=True)
class Var:
    name: str


@dataclass(frozen=True)
class Buffer:
    """A kernel's buffer argument, seen as elements of `bits`."""

    name: str
    bits: int


@dataclass(frozen=True)
class Element:
    """`buffer[index + offset]`. The constant stands apart so that it can go into the load or store instruction."""

    buffer: Buffer
    index: "Expression"
    offset: int


@dataclass(frozen=True)
class Binary:
    op: str
    left: "Expression"
    right: "Expression"


@dataclass(frozen=True)
class Compare:
    """1 or 0."""

    op: str
    left: "Expression"
    right: "Expression"
    unsigned: bool = False


Expression = Const | Var | Element | Binary | Compare


@dataclass(frozen=True)
class Assign:
    target: Var | Element
    value: Expression


@dataclass(frozen=True)
class If:
    test: Expression
    body: "list[Statement]"
    otherwise: "list[Statement]"


@dataclass(frozen=True)
class Call:
    """The variables by which a shared helper's inlined body meets the code around it."""

    helper: str  # its file and name
    buffers: tuple[str, ...]
    arguments: list[Var]
    results: list[Var]


@dataclass(frozen=True)
class Loop:
    """Repeats until a Break. `unroll` asks the optimising builds to lay out every turn."""

    body: "list[Statement]"
    unroll: bool = False
    call: Call | None = None  # if the body is a shared helper's, and runs once


@dataclass(frozen=True)
class Break:
    pass


@dataclass(frozen=True)
class Continue:
    pass


@dataclass(frozen=True)
class Return:
    value: Expression


Statement = Assign | If | Loop | Break | Continue | Return


def walk(statements: list[Statement]) -> Iterator[Statement]:
    for statement in statements:
        yield statement
        if isinstance(statement, If):
            yield from walk(statement.body + statement.otherwise)
        elif isinstance(statement, Loop):
            yield from walk(statement.body)


def parts_of(node: Statement | Expression) -> Iterator[Statement | Expression]:
    """It and every expression in it, but not the statements inside it."""
    yield node
    match node:
        case Assign(left, right) | Binary(_, left, right) | Compare(_, left, right):
            yield from parts_of(left)
            yield from parts_of(right)
        case If(inner) | Return(inner) | Element(_, inner):
            yield from parts_of(inner)


def names_in(node: Statement | Expression) -> list[str]:
    return [part.name for part in parts_of(node) if isinstance(part, Var)]


def buffers_in(statements: list[Statement]) -> list[Buffer]:
    parts = (part for statement in walk(statements) for part in parts_of(statement))
    return list(dict.fromkeys(part.buffer for part in parts if isinstance(part, Element)))


@dataclass(frozen=True)
class Kernel:
    name: str
    parameters: list[Var | Buffer]
    body: list[Statement]
    place: str  # file:line

    def _targets(self) -> list[Var | Element]:
        return [statement.target for statement in walk(self.body) if isinstance(statement, Assign)]

    def local_names(self) -> list[str]:
        return sorted({t.name for t in self._targets() if isinstance(t, Var) and t not in self.parameters})

    def writes(self, buffer: Buffer) -> bool:
        return any(isinstance(t, Element) and t.buffer.name == buffer.name for t in self._targets())


@dataclass(frozen=True)
class Program:
    kernels: list[Kernel]
    constants: dict[str, int]  # those that the sources export in __all__
    source_hash: str

    def constant_lines(self) -> list[str]:
        """The exported names, as Python for the top of a built module."""
        return [f"{name} = {value!r}" for name, value in (self.constants | {"KERNEL_HASH": self.source_hash}).items()]


class KernelError(Exception):
    """Kernel source that the builds could run differently, or that cannot be linked."""

    def __init__(self, place: str, reason: str) -> None:
        super().__init__(f"{place}: {reason}")
