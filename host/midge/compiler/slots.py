"""Lets variables that are never alive together share a name: viper gives each name a stack slot, and has about 250."""

from collections.abc import Iterator

from midge.compiler.tree import Assign, Binary, Compare, Element, Expression, If, Kernel, Loop, Return, Statement, Var


def shared_names(kernel: Kernel) -> dict[str, str]:
    """A new name for each local variable."""
    lives: dict[str, tuple[int, int]] = {}
    _note_lives(kernel.body, 0, lives)
    busy_until: list[int] = []
    names = {}
    for name in sorted(kernel.local_names(), key=lambda name: lives[name]):
        first, last = lives[name]
        slot = next((slot for slot, end in enumerate(busy_until) if end < first), len(busy_until))
        busy_until[slot : slot + 1] = [last]
        names[name] = f"slot{slot}"
    return names


def _note_lives(statements: list[Statement], line: int, lives: dict[str, tuple[int, int]]) -> int:
    """Record the first and last line on which each variable is needed, and return the last line."""
    for statement in statements:
        line = start = line + 1
        for name in _names_in(statement):
            lives[name] = lives.get(name, (line, line))[0], line
        if isinstance(statement, If):
            line = _note_lives(statement.body + statement.otherwise, line, lives)
        elif isinstance(statement, Loop):
            line = _note_lives(statement.body, line, lives)
            # What enters a loop must last through every turn. What starts inside is set on each turn before it is read.
            lives |= {name: (first, line) for name, (first, last) in lives.items() if first < start < last}
    return line


def _names_in(node: Statement | Expression) -> Iterator[str]:
    match node:
        case Var(name):
            yield name
        case Assign(left, right) | Binary(_, left, right) | Compare(_, left, right):
            yield from _names_in(left)
            yield from _names_in(right)
        case If(inner) | Return(inner) | Element(_, inner):
            yield from _names_in(inner)
