"""Run kernel source under CPython with viper's arithmetic, without midge's compiler."""

import ast


def wrap(value):
    return (value + 2**31) % 2**32 - 2**31


class Unsigned(int):
    def __new__(cls, value):
        return super().__new__(cls, value % 2**32)


class Pointer:
    def __init__(self, buffer, code):
        self.buffer = getattr(buffer, "buffer", buffer)
        self.view = memoryview(self.buffer).cast("B").cast(code)

    def __getitem__(self, index):
        assert index >= 0
        return self.view[index]

    def __setitem__(self, index, value):
        assert index >= 0
        self.view[index] = wrap(value) if self.view.format == "i" else value % 256**self.view.itemsize


class Wrapping(ast.NodeTransformer):
    def visit(self, node):
        node = self.generic_visit(node)
        is_number = isinstance(node, ast.Constant) and type(node.value) is int
        if is_number or isinstance(node, ast.BinOp) or isinstance(getattr(node, "op", None), ast.USub):
            return ast.Call(ast.Name("wrap", ast.Load()), [node], [])
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            return [node, ast.parse(f"{node.target.id} = wrap({node.target.id})").body[0]]
        return None if isinstance(node, ast.ImportFrom) else node


def load(source):
    """The source's functions by name. Give them buffers through `ptr8`, `ptr16` and `ptr32`."""
    names = {f"ptr{bits}": lambda b, code=code: Pointer(b, code) for bits, code in ((8, "B"), (16, "H"), (32, "i"))}
    names |= {"wrap": wrap, "uint": Unsigned, "const": wrap, "unrolled": range, "viper": lambda function: function}
    names["shared"] = names["viper"]
    names["abs"] = lambda value: wrap(abs(value))
    exec(ast.unparse(Wrapping().visit(ast.parse(source))), names)
    return names
