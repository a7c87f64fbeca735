"""Check and lower a kernel's statements, inlining its helpers: a viper call is slow and can allocate."""

import ast
import itertools
from collections.abc import Iterator
from pathlib import Path

from midge.compiler import tree
from midge.compiler.expressions import ZERO, ExpressionLowering, Function, Value, binary
from midge.compiler.tree import Assign, Break, Buffer, Compare, Const, Element, Expression, If, Loop, Var

MAX_ARGUMENTS = 4  # asm_thumb passes r0 to r3


def lower_kernel(function: Function) -> tree.Kernel:
    node = function.node
    lowering = FunctionLowering(function, itertools.count(), callers=())
    declared = lowering.declared_parameters()
    if len(declared) > MAX_ARGUMENTS:
        raise lowering.refuse(node, f"a kernel takes at most {MAX_ARGUMENTS} arguments: put the rest in a buffer")
    if result_count(node) != 1:
        raise lowering.refuse(node, "a kernel returns one int")
    parameters: list[Var | Buffer] = []
    for name, bits in declared.items():
        variable = lowering.new_variable(name)
        parameters.append(Buffer(variable.name, bits) if bits else variable)
        lowering.scope[name] = parameters[-1]
    lowering.lower_body()
    return tree.Kernel(node.name, parameters, lowering.emitted, function.source.place(node))


def result_count(node: ast.FunctionDef) -> int | None:
    match node.returns:
        case ast.Constant(None):
            return 0
        case ast.Name("int"):
            return 1
        case ast.Subscript(ast.Name("tuple"), ast.Tuple(elements)):
            return len(elements)
    return None


def assigned_names(node: ast.AST) -> set[str]:
    return {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}


class FunctionLowering(ExpressionLowering):
    """One kernel, or one call of a helper."""

    def __init__(self, function: Function, serials: Iterator[int], callers: tuple[Function, ...]) -> None:
        super().__init__(function.source)
        self.function, self.serials, self.callers = function, serials, callers
        self.scope: dict[str, Value] = {}
        self.assignable = assigned_names(function.node)
        self.maybe_unset = set(self.assignable)
        self.reachable = True
        self.loop_exits: list[list[set[str]]] = []  # per open loop: maybe_unset at each way out
        self.results = [self.new_variable(function.node.name) for _ in range(result_count(function.node) or 0)]

    def new_variable(self, hint: str) -> Var:
        return Var(f"{hint.strip('_') or 'unused'}_{next(self.serials)}")

    def declared_parameters(self) -> dict[str, int]:
        """Each parameter's element size in bits, or 0 for an int."""
        node, declared = self.function.node, {}
        signature = node.args
        if signature.defaults or signature.vararg or signature.kwarg or signature.kwonlyargs or signature.posonlyargs:
            raise self.refuse(node, "only plain positional parameters are allowed")
        if result_count(node) is None:
            raise self.refuse(node, "annotate the result as int, None or tuple[int, int]")
        for parameter in signature.args:
            kind = ast.unparse(parameter.annotation) if parameter.annotation else None
            if kind != "int" and kind not in tree.ELEMENT_BITS:
                raise self.refuse(parameter, f"annotate {parameter.arg} as int, ptr8, ptr16 or ptr32")
            declared[parameter.arg] = tree.ELEMENT_BITS.get(kind, 0)
        self.maybe_unset -= declared.keys()
        return declared

    def lookup(self, node: ast.Name) -> Value:
        if node.id in self.maybe_unset:
            raise self.refuse(node, f"{node.id} may be read before it is set, and each build would read other garbage")
        value = self.scope.get(node.id) or self.source.names.get(node.id)
        if value is None or isinstance(value, Function):
            raise self.refuse(node, f"{node.id} is not a variable or a constant")
        return value

    def inline(self, function: Function, call: ast.Call) -> list[Expression]:
        name = function.node.name
        if function in (*self.callers, self.function):
            raise self.refuse(call, f"{name} is recursive, so it cannot be inlined")
        helper = FunctionLowering(function, self.serials, (*self.callers, self.function))
        declared, is_shared = helper.declared_parameters(), function.is_marked("shared")
        if call.keywords or len(call.args) != len(declared):
            raise self.refuse(call, f"{name} takes {len(declared)} positional arguments")
        for (parameter, bits), value in zip(declared.items(), self.values(call.args), strict=True):
            if bits != (value.bits if isinstance(value, Buffer) else 0):
                raise self.refuse(call, f"{name} takes {parameter} as {f'ptr{bits}' if bits else 'int'}")
            if not isinstance(value, Buffer):
                value = self.snapshot(value) if is_shared or parameter in helper.assignable else self.stable(value)
            helper.scope[parameter] = value
        arguments = [value for value in helper.scope.values() if isinstance(value, Var)]
        helper.lower_body()
        returns_early = any(
            isinstance(n, ast.Return) and n is not function.node.body[-1] for n in ast.walk(function.node)
        )
        once = Loop([*helper.emitted, Break()])
        if is_shared:
            buffers = tuple(value.name for value in helper.scope.values() if isinstance(value, Buffer))
            label = f"{Path(function.source.path).stem}.{name}"
            once = Loop(once.body, call=tree.Call(label, buffers, arguments, helper.results))
        self.emitted += [once] if returns_early or is_shared else helper.emitted
        return list(helper.results)

    def lower_body(self) -> None:
        self.emitted += self.lowered(self.function.node.body)
        if self.reachable and self.results:
            raise self.refuse(self.function.node, f"{self.function.node.name} can end without returning a value")

    def lowered(self, nodes: list[ast.stmt]) -> list[tree.Statement]:
        with self.block() as statements:
            for node in nodes:
                if not self.reachable:
                    raise self.refuse(node, "this line can never run")
                self.statement(node)
        return statements

    def statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Pass() | ast.Expr(ast.Constant(str())):
                pass
            case ast.Expr(ast.Call() as call):
                self.several(call)
            case ast.Assign([ast.Tuple(targets)], value):
                values = [self.snapshot(v) for v in self.several(value)]
                if len(values) != len(targets):
                    raise self.refuse(node, f"{len(values)} values cannot go into {len(targets)} places")
                for target, each in zip(targets, values, strict=True):
                    self.assign(target, each)
            case ast.Assign([target], value):
                self.assign(target, self.value(value))
            case ast.AugAssign(ast.Name() as name, op, value):
                self.assign(name, self.arithmetic(node, op, *self.integers(name, value)))
            case ast.AugAssign(ast.Subscript() as target, op, value):
                element = self.element(target)
                element = Element(element.buffer, self.stable(element.index), element.offset)
                before = self.snapshot(element)
                after = self.arithmetic(node, op, before, self.integer(value))
                self.emitted.append(Assign(element, after))
            case ast.If():
                self.branch(node)
            case ast.While(test, _, []):
                with self.block() as head:
                    condition = self.condition(test)
                    if condition != Const(1):
                        head.append(If(condition, [], [Break()]))
                self.loop(node, head, exits=[] if condition == Const(1) else [set(self.maybe_unset)])
            case ast.For(ast.Name(), ast.Call(ast.Name("range" | "unrolled" as kind), [_, *_] as limits, []), _, []):
                self.counted_loop(node, limits, unroll=kind == "unrolled")
            case ast.Break():
                self.loop_exits[-1].append(set(self.maybe_unset))
                self.leave(Break())
            case ast.Continue():
                self.leave(tree.Continue())
            case ast.Return():
                self.finish(node)
            case _:
                raise self.refuse(node, f"`{ast.unparse(node).splitlines()[0]}` is outside the kernel subset")

    def several(self, node: ast.expr) -> list[Expression]:
        match node:
            case ast.Tuple(elements):
                return self.integers(*elements)
            case ast.Call(ast.Name(name)) if isinstance(function := self.source.names.get(name), Function):
                return self.inline(function, node)
        return [self.integer(node)]

    def assign(self, target: ast.expr, value: Value) -> None:
        if isinstance(target, ast.Subscript) and not isinstance(value, Buffer):
            with self.block() as first:
                element = self.element(target)
            stored = self.stable(value) if first else value
            self.emitted += [*first, Assign(element, stored)]
            return
        if not isinstance(target, ast.Name):
            raise self.refuse(target, "assign a number to a variable or to a buffer's element")
        if isinstance(value, Buffer):
            variable = self.scope.setdefault(target.id, value)
        else:
            variable = self.scope.setdefault(target.id, self.new_variable(target.id))
        if isinstance(variable, Var) and not isinstance(value, Buffer):
            self.emitted.append(Assign(variable, value))
        elif variable != value:
            raise self.refuse(target, f"{target.id} changes type or buffer: give each its own name")
        self.maybe_unset.discard(target.id)

    def leave(self, jump: tree.Statement | None) -> None:
        self.emitted += [jump] if jump else []
        self.reachable, self.maybe_unset = False, set()

    def branch(self, node: ast.If) -> None:
        condition, unset_before = self.condition(node.test), set(self.maybe_unset)
        body = self.lowered(node.body)
        body_ends, unset_after_body = self.reachable, self.maybe_unset
        self.reachable, self.maybe_unset = True, unset_before
        otherwise = self.lowered(node.orelse)
        self.reachable |= body_ends
        self.maybe_unset |= unset_after_body
        self.emitted.append(If(condition, body, otherwise))

    def loop(
        self, node: ast.While | ast.For, head: list[tree.Statement], exits: list[set[str]], unroll: bool = False
    ) -> None:
        self.loop_exits.append(exits)
        body = self.lowered(node.body)
        self.loop_exits.pop()
        self.reachable, self.maybe_unset = bool(exits), set().union(*exits)
        self.emitted.append(Loop(head + body, unroll))

    def counted_loop(self, node: ast.For, limits: list[ast.expr], unroll: bool) -> None:
        given = self.integers(*limits)
        start, stop, step = (*([ZERO] if len(given) == 1 else []), *given, Const(1))[:3]
        if len(given) > 3 or not isinstance(step, Const) or not step.value:
            raise self.refuse(node, "a range's step is a constant other than 0")
        if unroll and not all(isinstance(limit, Const) for limit in given):
            raise self.refuse(node, "only a loop with constant limits can be unrolled")
        counter, stop = self.snapshot(start), stop if isinstance(stop, Const) else self.snapshot(stop)
        unset_before = set(self.maybe_unset)
        with self.block() as head:
            head.append(If(Compare("<" if step.value > 0 else ">", counter, stop), [], [Break()]))
            self.assign(node.target, counter)
            head.append(Assign(counter, binary("+", counter, step)))
        self.loop(node, head, [unset_before], unroll)

    def finish(self, node: ast.Return) -> None:
        values = self.several(node.value) if node.value else []
        if len(values) != len(self.results):
            raise self.refuse(node, f"this returns {len(values)} values, but the annotation says {len(self.results)}")
        if not self.callers:
            self.leave(tree.Return(values[0]))
        elif self.loop_exits:
            raise self.refuse(node, "a helper cannot return from inside a loop: break, then return")
        else:
            self.emitted += map(Assign, self.results, values)
            self.leave(None if node is self.function.node.body[-1] else Break())
