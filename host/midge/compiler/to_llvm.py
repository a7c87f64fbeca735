"""A flat kernel as LLVM IR. Every value is an i32, so nothing is widened and no runtime helper is needed."""

import itertools
from collections.abc import Sequence

from midge.compiler import tree
from midge.compiler.tree import Binary, Buffer, Compare, Const, Element, Expression, Kernel, Statement, Var

INSTRUCTIONS = {"+": "add", "-": "sub", "*": "mul", "&": "and", "|": "or", "^": "xor", "<<": "shl", ">>": "ashr"}
INSTRUCTIONS[tree.UNSIGNED_SHIFT] = "lshr"
ORDERINGS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
# Without these LLVM would call memset or read a table in another section, and nothing on the board links either.
ATTRIBUTES = 'optsize nounwind "no-builtins" "no-jump-tables"="true" "frame-pointer"="none"'
LONG_HELPER = 200  # statements; a shorter one gains too much from its callers' constants to be called


def llvm_ir(kernel: Kernel) -> str:
    """The kernel comes first, and then its long shared helpers."""
    writer = _Writer({}, ['!0 = !{!"llvm.loop.unroll.full"}', '!1 = !{!"llvm.loop.unroll.disable"}'])
    signature = writer.start(kernel.parameters, kernel.body)
    writer.statements(kernel.body, again="", done="")
    lines = [f"define i32 @{kernel.name}({signature}) {ATTRIBUTES} {{", *writer.lines, "unreachable", "}"]
    return "\n".join([*lines, *(text for _, text in writer.helpers.values()), *writer.metadata])


def _sums(loop: tree.Loop) -> list[str]:
    """The variables that a loop only builds up: each is read once, to compute its own next value."""
    statements = list(tree.walk(loop.body))
    uses = [name for statement in statements for name in tree.names_in(statement)]
    values: dict[Expression, Expression] = {s.target: s.value for s in statements if isinstance(s, tree.Assign)}
    return [
        variable.name
        for variable, value in values.items()
        if isinstance(variable, Var)
        and uses.count(variable.name) == 2
        and variable.name in tree.names_in(values.get(value, value))
    ]


class _Writer:
    """For one function. `helpers` has the name and the text of each shared helper so far."""

    def __init__(self, helpers: dict[tuple[object, ...], tuple[str, str]], metadata: list[str]) -> None:
        self.helpers, self.metadata = helpers, metadata
        self.lines: list[str] = []
        self.serials = itertools.count()

    def start(self, parameters: Sequence[Var | Buffer], body: list[Statement]) -> str:
        """Make room for the variables. Returns the parameters' declarations."""
        integers = [p.name for p in parameters if isinstance(p, Var)]
        names = {name for statement in tree.walk(body) for name in tree.names_in(statement)}
        self.lines += (f"%{name} = alloca i32" for name in sorted({*integers, *names}))
        self.lines += (f"store i32 %{name}.given, ptr %{name}" for name in integers)
        return ", ".join(f"i32 %{p.name}.given" if isinstance(p, Var) else f"ptr noalias %{p.name}" for p in parameters)

    def call(self, body: list[Statement], call: tree.Call) -> None:
        buffers = {buffer.name: buffer for buffer in tree.buffers_in(body)}
        kind, key = f"[{len(call.results)} x i32]", (call.helper, call.buffers)
        if key not in self.helpers:
            writer = _Writer(self.helpers, self.metadata)
            signature, results = writer.start([*buffers.values(), *call.arguments], body), "poison"
            writer.loop(tree.Loop(body))
            for index, result in enumerate(call.results):
                results = writer.compute(f"insertvalue {kind} {results}, i32 {writer.value(result)}, {index}")
            name = f"helper.{len(self.helpers)}"
            head = f"define internal {kind} @{name}({signature}) {ATTRIBUTES} {{"
            self.helpers[key] = name, "\n".join([head, *writer.lines, f"ret {kind} {results}", "}"])
        given = [*(f"ptr %{name}" for name in buffers), *(f"i32 {self.value(each)}" for each in call.arguments)]
        results = self.compute(f"call {kind} @{self.helpers[key][0]}({', '.join(given)})")
        for index, result in enumerate(call.results):
            self.lines.append(
                f"store i32 {self.compute(f'extractvalue {kind} {results}, {index}')}, ptr %{result.name}"
            )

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
                case tree.Loop(body, _, tree.Call() as call) if len(list(tree.walk(body))) > LONG_HELPER:
                    self.call(body, call)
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
        # An empty instruction settles each sum. LLVM would put off the adding to the last turn, and spill the terms.
        for name in _sums(loop) if loop.unroll else ():
            settled = self.compute(f'call i32 asm sideeffect "", "=r,0"(i32 {self.value(Var(name))})')
            self.lines.append(f"store i32 {settled}, ptr %{name}")
        self.end_block(f"br label %{top}, !llvm.loop !{hint}", done)
