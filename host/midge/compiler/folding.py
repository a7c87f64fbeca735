"""Puts a value that is read only once where it is read. Viper optimises nothing, so each variable costs it code."""

from collections import Counter
from dataclasses import replace

from midge.compiler import tree
from midge.compiler.expressions import binary
from midge.compiler.tree import Assign, Binary, Compare, Element, Expression, If, Kernel, Loop, Return, Statement, Var


def folded(kernel: Kernel) -> Kernel:
    body = kernel.body
    mentions = Counter(name for statement in tree.walk(body) for name in tree.names_in(statement))
    calls = [statement.call for statement in tree.walk(body) if isinstance(statement, Loop) and statement.call]
    passed = {variable.name for call in calls for variable in call.arguments + call.results}
    passed |= {parameter.name for parameter in kernel.parameters}
    single = {name for name, count in mentions.items() if count == 2} - passed
    return replace(kernel, body=_folded_block(body, single))


def _folded_block(statements: list[Statement], single: set[str]) -> list[Statement]:
    """`single` has the variables that are set once and read once."""
    block: list[Statement] = []
    for statement in reversed(statements):
        if isinstance(statement, If):
            statement = If(
                statement.test, _folded_block(statement.body, single), _folded_block(statement.otherwise, single)
            )
        elif isinstance(statement, Loop):
            statement = replace(statement, body=_folded_block(statement.body, single))
        match statement:
            case Assign(Var(name), value) if name in single and (at := _reader(block, name, value)) is not None:
                block[at] = _statement_with(block[at], name, value)
            case _:
                block.insert(0, statement)
    return block


def _reader(block: list[Statement], name: str, value: Expression) -> int | None:
    """Which statement reads a variable, if its value would still be the same there."""
    for at, statement in enumerate(block):
        if name in tree.names_in(statement) and not (isinstance(statement, Assign) and statement.target == Var(name)):
            return at
        if not isinstance(statement, Assign) or isinstance(statement.target, Element):
            break
        if statement.target.name in (name, *tree.names_in(value)):
            break
    return None


def _statement_with(statement: Statement, name: str, value: Expression) -> Statement:
    def put(expression: Expression) -> Expression:
        match expression:
            case Var() if expression.name == name:
                return value
            case Element():
                return replace(expression, index=put(expression.index))
            case Binary(op, left, right):
                return binary(op, put(left), put(right))
            case Compare():
                return replace(expression, left=put(expression.left), right=put(expression.right))
        return expression

    if isinstance(statement, If):
        return replace(statement, test=put(statement.test))
    assert isinstance(statement, Assign | Return)
    if isinstance(statement, Assign) and isinstance(statement.target, Element):
        statement = replace(statement, target=replace(statement.target, index=put(statement.target.index)))
    return replace(statement, value=put(statement.value))
