"""Print flat kernels as indented source. Viper and Cython differ only in how they spell a value."""

from collections.abc import Callable, Iterator

from midge.compiler.tree import Assign, Break, Call, Continue, Expression, If, Loop, Return, Statement

Spelling = Callable[[Expression], str]
Calling = Callable[[list[Statement], Call], Iterator[str]]


def body_lines(
    statements: list[Statement], value: Spelling, test: Spelling, call: Calling | None = None, indent: str = "    "
) -> Iterator[str]:
    """Without `call`, shared helpers stay inlined."""

    def nested(inner: list[Statement]) -> Iterator[str]:
        return body_lines(inner, value, test, call, indent + "    ")

    if not statements:
        yield f"{indent}pass"
    for statement in statements:
        match statement:
            case Assign(target, source):
                yield f"{indent}{value(target)} = {value(source)}"
            case If(condition, [], otherwise):
                yield f"{indent}if not {test(condition)}:"
                yield from nested(otherwise)
            case If(condition, body, otherwise):
                yield f"{indent}if {test(condition)}:"
                yield from nested(body)
                if otherwise:
                    yield f"{indent}else:"
                    yield from nested(otherwise)
            case Loop(body, _, Call() as variables) if call:
                yield from (indent + line for line in call(body, variables))
            case Loop(body):
                yield f"{indent}while True:"
                yield from nested(body)
            case Break():
                yield f"{indent}break"
            case Continue():
                yield f"{indent}continue"
            case Return(result):
                yield f"{indent}return {value(result)}"
