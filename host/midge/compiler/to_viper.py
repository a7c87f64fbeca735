"""The viper build: for boards whose processor only MicroPython's own emitter knows (ESP32, RISC-V)."""

from midge.compiler.slots import shared_names
from midge.compiler.text import body_lines
from midge.compiler.tree import UNSIGNED_SHIFT, Binary, Buffer, Compare, Const, Element, Expression, Kernel, Var

SMALL_INT_LIMIT = 2**30  # viper takes a larger literal for an object


def viper_function(kernel: Kernel) -> str:
    declared = {p.name: p.bits for p in kernel.parameters if isinstance(p, Buffer)}
    names = shared_names(kernel)

    def value(expression: Expression) -> str:
        match expression:
            case Const(number) if abs(number) >= SMALL_INT_LIMIT:
                return f"(int({number >> 16}) << 16 | {number & 0xFFFF})"  # the cast stops the parser from folding it
            case Const(number):
                return f"({number})"
            case Var(name):
                return names.get(name, name)
            case Element(Buffer(name, bits), index, offset):
                pointer = name if bits == declared[name] else f"ptr{bits}({name})"
                position = offset if index == Const(0) else f"{value(index)} + {offset}" if offset else value(index)
                return f"{pointer}[{position}]"
            case Binary(op, left, right) if op == UNSIGNED_SHIFT:
                return f"int(uint({value(left)}) >> {value(right)})"
            case Binary(op, left, right):
                return f"({value(left)} {op} {value(right)})"
            case Compare():
                return f"int{test(expression)}"

    def test(expression: Expression) -> str:
        if not isinstance(expression, Compare):
            return value(expression)
        cast = "uint" if expression.unsigned else ""
        return f"({cast}({value(expression.left)}) {expression.op} {cast}({value(expression.right)}))"

    parameters = ", ".join(f"{p.name}: {f'ptr{p.bits}' if isinstance(p, Buffer) else 'int'}" for p in kernel.parameters)
    head = ["@micropython.viper", f"def {kernel.name}({parameters}) -> int:"]
    return "\n".join([*head, *body_lines(kernel.body, value, test)])
