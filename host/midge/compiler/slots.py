"""Lets variables that are never alive together share a name: viper gives each name a stack slot, and has about 250."""

from midge.compiler.tree import If, Loop, Statement, Var, names_in


def shared_names(body: list[Statement], before: list[Var], after: list[Var]) -> dict[str, str]:
    """A new name for each variable. Those in `before` are set before the body, and those in `after` read after it."""
    lives = {variable.name: (0, 0) for variable in before}
    end = _note_lives(body, 0, lives) + 1
    lives |= {variable.name: (lives[variable.name][0], end) for variable in after}
    busy_until: list[int] = []
    names = {}
    for name, (first, last) in lives.items():
        slot = next((slot for slot, end in enumerate(busy_until) if end < first), len(busy_until))
        busy_until[slot : slot + 1] = [last]
        names[name] = f"slot{slot}"
    return names


def _note_lives(statements: list[Statement], line: int, lives: dict[str, tuple[int, int]]) -> int:
    """Record the first and last line on which each variable is needed, and return the last line."""
    for statement in statements:
        line = start = line + 1
        call = statement.call if isinstance(statement, Loop) else None
        for name in [each.name for each in call.arguments + call.results] if call else names_in(statement):
            lives[name] = lives.get(name, (line, line))[0], line
        if isinstance(statement, If):
            line = _note_lives(statement.body + statement.otherwise, line, lives)
        elif isinstance(statement, Loop) and not call:
            line = _note_lives(statement.body, line, lives)
            # What enters a loop must last through every turn. What starts inside is set on each turn before it is read.
            lives |= {name: (first, line) for name, (first, last) in lives.items() if first < start < last}
    return line
