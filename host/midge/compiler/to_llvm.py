"""A flat kernel as LLVM IR. Every value is an i32, so nothing is widened and no runtime helper is needed."""

import itertools

from midge.compiler import tree
from midge.compiler.tree import Binary, Buffer, Compare, Const, Element, Expression, Kernel, Statement, Var

INSTRUCTIONS = {"+": "add", "-": "sub", "*": "mul", "&": "and", "|": "or", "^": "xor", "<<": "shl", ">>": "ashr"}
INSTRUCTIONS[tree.UNSIGNED_SHIFT] = "lshr"
ORDERINGS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
# Without these LLVM would call memset or read a table in another section, and nothing on the board links either.
ATTRIBUTES = 'nounwind "no-builtins" "no-jump-tables"="true" "frame-pointer"="none"'


def llvm_ir(kernel: Kernel) -> str:
    writer = _Writer()
    integers = [p.name for p in kernel.parameters if isinstance(p, Var)]
    writer.lines += (f"%{name} = alloca i32" for name in integers + kernel.local_names())
    writer.lines += (f"store i32 %{name}.given, ptr %{name}" for name in integers)
    writer.statements(kernel.body, again="", done="")
    parameters = (f"i32 %{p.name}.given" if isinstance(p, Var) else f"ptr noalias %{p.name}" for p in kernel.parameters)
    head = f"define i32 @{kernel.name}({', '.join(parameters)}) {ATTRIBUTES} {{"
    return "\n".join([head, *writer.lines, "unreachable", "}", *writer.metadata])


class _Writer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.metadata = ['!0 = !{!"llvm.loop.unroll.full"}', '!1 = !{!"llvm.loop.unroll.disable"}']
        self.serials = itertools.count()

    def compute(self, instruction: str) -> str:
        name = f"%v.{next(self.serials)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def labels(self, count: int) -> list[str]:
        return [f"block.{next(self.serials)}" for _ in range(count)]

    def end_block(self, terminator: str, following: str | None = None) -> None:
        self.lines += [terminator, f"{following or self.labels(1)[0]}:"]

    def address(self, element: Element) -> str:
        kind = f"i{element.buffer.bits}"
        # Not `inbounds`: the index alone may lie outside the buffer until the offset is added.
        base = self.compute(f"getelementptr {kind}, ptr %{element.buffer.name}, i32 {self.value(element.index)}")
        return self.compute(f"getelementptr {kind}, ptr {base}, i32 {element.offset}")

    def value(self, expression: Expression) -> str:
        match expression:
            case Const(number):
                return str(number)
            case Var(name):
                return self.compute(f"load i32, ptr %{name}")
            case Element(Buffer(_, bits)):
                loaded = self.compute(f"load i{bits}, ptr {self.address(expression)}")
                return loaded if bits == 32 else self.compute(f"zext i{bits} {loaded} to i32")
            case Binary(op, left, right):
                return self.compute(f"{INSTRUCTIONS[op]} i32 {self.value(left)}, {self.value(right)}")
            case Compare(op, left, right, unsigned):
                predicate = {"==": "eq", "!=": "ne"}.get(op) or ("u" if unsigned else "s") + ORDERINGS[op]
                truth = self.compute(f"icmp {predicate} i32 {self.value(left)}, {self.value(right)}")
                return self.compute(f"zext i1 {truth} to i32")

    def statements(self, statements: list[Statement], again: str, done: str) -> None:
        """`again` and `done` are where the innermost loop's `continue` and `break` go."""
        for statement in statements:
            match statement:
                case tree.Assign(Var(name), source):
                    self.lines.append(f"store i32 {self.value(source)}, ptr %{name}")
                case tree.Assign(Element(Buffer(_, bits)) as element, source):
                    value = self.value(source)
                    stored = value if bits == 32 else self.compute(f"trunc i32 {value} to i{bits}")
                    self.lines.append(f"store i{bits} {stored}, ptr {self.address(element)}")
                case tree.If(test, body, otherwise):
                    yes, no, after = self.labels(3)
                    truth = self.compute(f"icmp ne i32 {self.value(test)}, 0")
                    self.end_block(f"br i1 {truth}, label %{yes}, label %{no}", yes)
                    self.statements(body, again, done)
                    self.end_block(f"br label %{after}", no)
                    self.statements(otherwise, again, done)
                    self.end_block(f"br label %{after}", after)
                case tree.Loop():
                    self.loop(statement)
                case tree.Break():
                    self.end_block(f"br label %{done}")
                case tree.Continue():
                    self.end_block(f"br label %{again}")
                case tree.Return(result):
                    self.end_block(f"ret i32 {self.value(result)}")

    def loop(self, loop: tree.Loop) -> None:
        top, again, done = self.labels(3)
        hint = len(self.metadata)
        self.metadata.append(f"!{hint} = distinct !{{!{hint}, !{0 if loop.unroll else 1}}}")
        self.end_block(f"br label %{top}", top)
        self.statements(loop.body, again, done)
        self.end_block(f"br label %{again}", again)
        self.end_block(f"br label %{top}, !llvm.loop !{hint}", done)
