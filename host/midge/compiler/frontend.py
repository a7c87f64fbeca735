"""Read a folder of kernel sources into one checked, flat program."""

import ast
import hashlib
import itertools
from pathlib import Path

from midge.compiler.expressions import Function, Source
from midge.compiler.functions import FunctionLowering, lower_kernel
from midge.compiler.tree import Const, Kernel, KernelError, Program

TYPES_MODULE = "midge_core.viper"
KERNELS_PACKAGE = "midge_core.kernels"


def read_program(folder: Path) -> Program:
    reader = _Reader(folder)
    for path in sorted(folder.glob("*.py")):
        reader.source(path.stem)
    # Hashing the lowered code, not the text, keeps an edited comment from outdating every flashed board.
    meaning = repr([(k.name, k.parameters, k.body) for k in reader.kernels]) + repr(reader.constants)
    return Program(reader.kernels, reader.constants, hashlib.sha256(meaning.encode()).hexdigest()[:16])


class _Reader:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.sources: dict[str, Source] = {}
        self.kernels: list[Kernel] = []
        self.constants: dict[str, int] = {}

    def source(self, module: str) -> Source:
        if module in self.sources:
            return self.sources[module]
        path = self.folder / f"{module}.py"
        source = self.sources[module] = Source(str(path))
        text = path.read_text(encoding="utf-8")
        try:
            compile(text, path, "exec")  # also catches what ast.parse lets by, such as a stray `break`
        except SyntaxError as error:
            raise KernelError(f"{path}:{error.lineno}", error.msg) from None
        nodes = ast.parse(text).body
        for node in nodes:
            self.define(source, node)
        for node in nodes:
            self.export(source, node)
        return source

    def define(self, source: Source, node: ast.stmt) -> None:
        found: dict[str, Const | Function | None] = {}
        match node:
            case ast.Expr(ast.Constant(str())) | ast.Assign([ast.Name("__all__")], ast.List()):
                pass
            case ast.ImportFrom(module) if module == TYPES_MODULE:
                pass
            case ast.ImportFrom(str(module), aliases) if self.is_sibling(module):
                names = self.source(module.rpartition(".")[2]).names
                found = {alias.asname or alias.name: names.get(alias.name) for alias in aliases}
            case ast.Assign([ast.Name(name)], ast.Call(ast.Name("const"), [value], [])):
                found = {name: _constant(source, value)}
            case ast.FunctionDef(name, _, _, [] | [ast.Name("viper" | "shared")]):
                found = {name: Function(source, node)}
            case _:
                raise KernelError(
                    source.place(node),
                    "a kernel file holds only const(...), functions and imports of other kernel files",
                )
        for name, definition in found.items():
            if definition is None or name in source.names:
                raise KernelError(source.place(node), f"{name} is {'defined twice' if definition else 'not defined'}")
            source.names[name] = definition

    def is_sibling(self, module: str) -> bool:
        package, _, name = module.rpartition(".")
        return package == KERNELS_PACKAGE and (self.folder / f"{name}.py").exists()

    def export(self, source: Source, node: ast.stmt) -> None:
        """Kernels, and the constants in __all__, share the one built module."""
        match node:
            case ast.FunctionDef(name, _, _, [ast.Name("viper")]):
                names = [name]
            case ast.Assign([ast.Name("__all__")], listed):
                names = [name for name in ast.literal_eval(listed) if isinstance(source.names.get(name), Const)]
            case _:
                return
        for name in names:
            if name in self.constants or name in (kernel.name for kernel in self.kernels):
                raise KernelError(source.place(node), f"another kernel file also exports {name}")
            match source.names[name]:
                case Const(value):
                    self.constants[name] = value
                case function:
                    self.kernels.append(lower_kernel(function))


def _constant(source: Source, node: ast.expr) -> Const:
    empty = ast.parse("def constant() -> None: pass").body[0]
    assert isinstance(empty, ast.FunctionDef)
    value = FunctionLowering(Function(source, empty), itertools.count(), callers=()).value(node)
    if not isinstance(value, Const):
        raise KernelError(source.place(node), "const() takes arithmetic on numbers and other constants")
    return value
