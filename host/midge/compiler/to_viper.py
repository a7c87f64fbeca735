"""The viper build: for boards whose processor only MicroPython's own emitter knows (ESP32, RISC-V).

A shared helper becomes a function. Its numbers and addresses pass through one array, since a call would box them, and
large ones on the heap.
"""

from collections.abc import Iterator

from midge.compiler import tree
from midge.compiler.folding import folded
from midge.compiler.slots import shared_names
from midge.compiler.text import body_lines
from midge.compiler.tree import Binary, Buffer, Call, Compare, Const, Element, Expression, Kernel, Loop, Statement, Var

SMALL_INT_LIMIT = 2**30  # viper takes a larger literal for an object
OPEN_ARRAY = "passed = ptr32(_passed)"


def viper_functions(kernels: list[Kernel]) -> list[str]:
    helpers: dict[str, str] = {}
    functions = [_kernel_function(folded(kernel), helpers) for kernel in kernels]
    functions += [f"@micropython.viper\ndef {name}():\n{body}" for body, name in helpers.items()]
    calls = [(s.body, s.call) for k in kernels for s in tree.walk(k.body) if isinstance(s, Loop) and s.call]
    words = max((len(tree.buffers_in(body)) + len(call.arguments + call.results) for body, call in calls), default=0)
    return [f"_passed = bytearray({4 * words})", *functions]


def _kernel_function(kernel: Kernel, helpers: dict[str, str]) -> str:
    numbers = [p for p in kernel.parameters if isinstance(p, Var)]
    pointers = {p: p.name for p in kernel.parameters if isinstance(p, Buffer)}
    printer = _Printer(shared_names(kernel.body, numbers, []), pointers, helpers)
    declared = (
        f"{p.name}: ptr{p.bits}" if isinstance(p, Buffer) else f"{printer.value(p)}: int" for p in kernel.parameters
    )
    lines = ["@micropython.viper", f"def {kernel.name}({', '.join(declared)}) -> int:"]
    if any(isinstance(statement, Loop) and statement.call for statement in tree.walk(kernel.body)):
        lines.append(f"    {OPEN_ARRAY}")
    return "\n".join([*lines, *printer.lines(kernel.body)])


def _helper_body(body: list[Statement], call: Call, helpers: dict[str, str]) -> str:
    """It names nothing of its caller's, so each call of a helper gives the same text."""
    once: list[Statement] = [Loop(body)]
    pointers = {buffer: f"buffer{index}" for index, buffer in enumerate(tree.buffers_in(body))}
    printer = _Printer(shared_names(once, call.arguments, call.results), pointers, helpers)
    taken = [(name, f"ptr{buffer.bits}") for buffer, name in pointers.items()]
    taken += [(printer.value(argument), "") for argument in call.arguments]
    lines = [f"    {name} = {cast}(passed[{index}])" for index, (name, cast) in enumerate(taken)]
    lines += printer.lines(once)
    lines += [f"    passed[{index}] = {printer.value(result)}" for index, result in enumerate(call.results)]
    return "\n".join([f"    {OPEN_ARRAY}", *lines])


class _Printer:
    """For one function. `helpers` has the name of each helper's body so far."""

    def __init__(self, names: dict[str, str], pointers: dict[Buffer, str], helpers: dict[str, str]) -> None:
        self.names, self.pointers, self.helpers = names, pointers, helpers

    def lines(self, body: list[Statement]) -> Iterator[str]:
        return body_lines(body, self.value, self.test, self.call)

    def call(self, body: list[Statement], call: Call) -> Iterator[str]:
        given = [
            *(f"int({self.pointer(buffer)})" for buffer in tree.buffers_in(body)),
            *map(self.value, call.arguments),
        ]
        yield from (f"passed[{index}] = {value}" for index, value in enumerate(given))
        text = _helper_body(body, call, self.helpers)
        yield self.helpers.setdefault(text, f"_helper{len(self.helpers)}") + "()"
        yield from (f"{self.value(result)} = passed[{index}]" for index, result in enumerate(call.results))

    def pointer(self, buffer: Buffer) -> str:
        return self.pointers.get(buffer) or f"ptr{buffer.bits}({buffer.name})"

    def value(self, expression: Expression) -> str:
        value = self.value
        match expression:
            case Const(number) if abs(number) >= SMALL_INT_LIMIT:
                return f"(int({number >> 16}) << 16 | {number & 0xFFFF})"  # the cast stops the parser from folding it
            case Const(number):
                return f"({number})"
            case Var(name):
                return self.names[name]
            case Element(buffer, index, offset):
                position = offset if index == Const(0) else f"{value(index)} + {offset}" if offset else value(index)
                return f"{self.pointer(buffer)}[{position}]"
            case Binary(op, left, right) if op == tree.UNSIGNED_SHIFT:
                return f"int(uint({value(left)}) >> {value(right)})"
            case Binary(op, left, right):
                return f"({value(left)} {op} {value(right)})"
            case Compare():
                return f"int{self.test(expression)}"

    def test(self, expression: Expression) -> str:
        if not isinstance(expression, Compare):
            return self.value(expression)
        cast = "uint" if expression.unsigned else ""
        return f"({cast}({self.value(expression.left)}) {expression.op} {cast}({self.value(expression.right)}))"
