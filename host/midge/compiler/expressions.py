"""Check and lower a kernel's expressions. Whatever the builds might compute differently is refused here."""

import ast
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from midge.compiler import tree
from midge.compiler.tree import Assign, Binary, Buffer, Compare, Const, Element, Expression, If, KernelError, Var

OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^"}
SHIFTS = {ast.LShift: "<<", ast.RShift: ">>"}
COMPARISONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
ZERO = Const(0)

Value = Expression | Buffer


@dataclass
class Source:
    """One file of kernels: the constants and functions that its code can name."""

    path: str
    names: dict[str, "Const | Function"] = field(default_factory=dict)

    def place(self, node: ast.stmt | ast.expr | ast.arg) -> str:
        return f"{self.path}:{node.lineno}"


@dataclass(frozen=True, eq=False)
class Function:
    source: Source
    node: ast.FunctionDef

    def is_marked(self, decorator: str) -> bool:
        return decorator in map(ast.unparse, self.node.decorator_list)


def binary(op: str, left: Expression, right: Expression) -> Expression:
    """Folds constants, and moves them outward in sums so that an index's offset is easy to split off."""
    match op, left, right:
        case _, Const(a), Const(b):
            return Const(tree.wrap(tree.ARITHMETIC[op](a, b)))
        case "-", _, Const(b):
            return binary("+", left, Const(tree.wrap(-b)))
        case "+", Const(), _:
            return binary("+", right, left)
        case "+", _, Const(0):
            return left
        case "+", Binary("+", inner, Const(a)), Const(b):
            return binary("+", inner, Const(tree.wrap(a + b)))
        case "+" | "-", Binary("+", inner, Const() as constant), _:
            return binary("+", binary(op, inner, right), constant)
    return Binary(op, left, right)


class ExpressionLowering(ABC):
    """Turns expressions into `tree` values, adding to `emitted` any statements that must run first."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.emitted: list[tree.Statement] = []

    @abstractmethod
    def lookup(self, node: ast.Name) -> Value: ...

    @abstractmethod
    def new_variable(self, hint: str) -> Var: ...

    @abstractmethod
    def inline(self, function: Function, call: ast.Call) -> list[Expression]: ...

    def refuse(self, node: ast.stmt | ast.expr | ast.arg, reason: str) -> KernelError:
        return KernelError(self.source.place(node), reason)

    @contextmanager
    def block(self) -> Iterator[list[tree.Statement]]:
        outer, self.emitted = self.emitted, []
        yield self.emitted
        self.emitted = outer

    def snapshot(self, value: Expression) -> Var:
        variable = self.new_variable("value")
        self.emitted.append(Assign(variable, value))
        return variable

    def stable(self, value: Expression) -> Expression:
        """A value that can be used twice, or after a store. Helpers cannot assign their caller's variables."""
        return value if isinstance(value, Const | Var) else self.snapshot(value)

    def values(self, nodes: Sequence[ast.expr]) -> list[Value]:
        """Left to right, as Python does, even when a later one calls a helper that stores."""
        values: list[Value] = []
        for node in nodes:
            with self.block() as first:
                value = self.value(node)
            if first:
                values = [v if isinstance(v, Buffer) else self.stable(v) for v in values]
            self.emitted += first
            values.append(value)
        return values

    def integers(self, *nodes: ast.expr) -> list[Expression]:
        integers = []
        for node, value in zip(nodes, self.values(nodes), strict=True):
            if isinstance(value, Buffer):
                raise self.refuse(node, "a buffer is not a number: addresses differ between builds, so pass an index")
            integers.append(value)
        return integers

    def integer(self, node: ast.expr) -> Expression:
        return self.integers(node)[0]

    def value(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(int(number)) if not isinstance(number, bool):
                if not -(2**31) <= number < 2**32:
                    raise self.refuse(node, f"{number} does not fit in 32 bits")
                return Const(tree.wrap(number))
            case ast.Name():
                return self.lookup(node)
            case ast.Subscript():
                return self.element(node)
            case ast.UnaryOp(ast.USub(), operand):
                return binary("-", ZERO, self.integer(operand))
            case ast.UnaryOp(ast.Invert(), operand):
                return binary("^", self.integer(operand), Const(-1))
            case ast.BinOp(left, op, right):
                return self.arithmetic(node, op, *self.integers(left, right))
            case ast.IfExp(test, body, orelse):
                result, condition = self.new_variable("choice"), self.condition(test)
                self.emitted.append(If(condition, self.assigned(result, body), self.assigned(result, orelse)))
                return result
            case ast.Call(ast.Name(name), arguments, []):
                return self.call(node, name, arguments)
            case ast.Compare() | ast.BoolOp() | ast.UnaryOp(ast.Not()):
                raise self.refuse(node, "viper does not mix truth values with numbers: write int(a < b)")
        raise self.refuse(node, f"`{ast.unparse(node)}` is outside the kernel subset, which has only 32-bit integers")

    def assigned(self, variable: Var, node: ast.expr) -> list[tree.Statement]:
        with self.block() as statements:
            value = self.integer(node)
            statements.append(Assign(variable, value))
        return statements

    def element(self, node: ast.Subscript) -> Element:
        buffer = self.value(node.value)
        if not isinstance(buffer, Buffer):
            raise self.refuse(node, "only a buffer can be indexed")
        match self.integer(node.slice):
            case Const(offset) if offset < 0:
                raise self.refuse(node, "a negative index reads before the buffer, not from its end")
            case Const(offset):
                return Element(buffer, ZERO, offset)
            case Binary("+", index, Const(offset)) if abs(offset) < 2**24:
                return Element(buffer, index, offset)
            case index:
                return Element(buffer, index, 0)

    def arithmetic(
        self, node: ast.expr | ast.stmt, op: ast.operator, left: Expression, right: Expression
    ) -> Expression:
        if type(op) in OPERATORS:
            return binary(OPERATORS[type(op)], left, right)
        if type(op) in SHIFTS:
            return binary(SHIFTS[type(op)], left, self.shift_count(node, right))
        if not isinstance(op, ast.FloorDiv | ast.Mod):
            raise self.refuse(node, "this operator is outside the kernel subset, which has only 32-bit integers")
        match left, right:
            case Const(a), Const(b) if b:
                return Const(tree.wrap(a // b if isinstance(op, ast.FloorDiv) else a % b))
            case _, Const(b) if b > 0 and b.bit_count() == 1:
                shift, mask = Const(b.bit_length() - 1), Const(b - 1)
                return binary(">>", left, shift) if isinstance(op, ast.FloorDiv) else binary("&", left, mask)
        raise self.refuse(node, "cannot link a division, as a Cortex-M0+ has none: divide by a constant power of two")

    def shift_count(self, node: ast.expr | ast.stmt, count: Expression) -> Expression:
        match count:
            case Const(most) | Binary("&", _, Const(most)) if 0 <= most < 32:
                return count
        raise self.refuse(node, "processors differ on shifts outside 0 to 31: use a constant, or write (count & 31)")

    def condition(self, node: ast.expr) -> Expression:
        """A value that is non-zero when `node` holds."""
        match node:
            case ast.Constant(True):
                return Const(1)
            case ast.UnaryOp(ast.Not(), operand):
                return Compare("==", self.condition(operand), ZERO)
            case ast.BoolOp(op, [first, *others]):
                result = self.snapshot(self.condition(first))
                undecided = result if isinstance(op, ast.And) else Compare("==", result, ZERO)
                for other in others:
                    with self.block() as statements:
                        outcome = self.condition(other)
                        statements.append(Assign(result, outcome))
                    self.emitted.append(If(undecided, statements, []))
                return result
            case ast.Compare(left, [op], [right]) if type(op) in COMPARISONS:
                operands = [unsigned_operand(left), unsigned_operand(right)]
                if operands.count(None) == 1:
                    raise self.refuse(node, "a comparison is signed or unsigned: put uint() on both sides or neither")
                a, b = self.integers(operands[0] or left, operands[1] or right)
                return Compare(COMPARISONS[type(op)], a, b, unsigned=None not in operands)
            case ast.Compare():
                raise self.refuse(node, "compare two numbers at a time, with < <= > >= == or !=")
        return self.integer(node)

    def call(self, node: ast.Call, name: str, arguments: list[ast.expr]) -> Value:
        function = self.source.names.get(name)
        if isinstance(function, Function):
            results = self.inline(function, node)
            if len(results) != 1:
                raise self.refuse(node, f"{name} returns {len(results)} values, not 1")
            return results[0]
        match name, arguments:
            case "int", [ast.BinOp(left, ast.RShift(), right)] if operand := unsigned_operand(left):
                value, count = self.integers(operand, right)
                return binary(tree.UNSIGNED_SHIFT, value, self.shift_count(node, count))
            case "int", [ast.Compare() as comparison]:
                return self.condition(comparison)
            case "min" | "max", [_, _]:
                first, second = self.integers(*arguments)
                return self.extreme("<" if name == "min" else ">", first, second)
            case "abs", [argument]:
                value = self.stable(self.integer(argument))
                return self.extreme(">", value, binary("-", ZERO, value))
            case "ptr8" | "ptr16" | "ptr32", [argument]:
                buffer = self.value(argument)
                if not isinstance(buffer, Buffer) or buffer.bits < tree.ELEMENT_BITS[name]:
                    raise self.refuse(node, "cast only a buffer, to narrower elements: unaligned reads fault on an M0+")
                return Buffer(buffer.name, tree.ELEMENT_BITS[name])
            case "uint" | "int", _:
                raise self.refuse(node, "casts are only for uint(a) < uint(b), int(uint(a) >> n) and int(a < b)")
        raise self.refuse(node, f"cannot link this call to {name}: kernels call only helpers, min, max and abs")

    def extreme(self, beats: str, first: Expression, second: Expression) -> Expression:
        result, rival = self.snapshot(first), self.stable(second)
        self.emitted.append(If(Compare(beats, rival, result), [Assign(result, rival)], []))
        return result


def unsigned_operand(node: ast.expr) -> ast.expr | None:
    match node:
        case ast.Call(ast.Name("uint"), [operand], []):
            return operand
    return None
