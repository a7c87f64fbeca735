import textwrap
from itertools import product

import pytest

from midge.compiler import MODULES, THUMB_ARCHITECTURES, VIPER_ONLY_ARCHITECTURES, builds_for, cache, to_llvm
from midge.compiler.frontend import read_program
from midge.compiler.mpy import compile_module
from midge.compiler.tree import KernelError
from midge_core import _kernels

HEAD = "@viper\ndef kernel(data: ptr8, a: int, b: int) -> int:\n"
BAD_BODIES = {
    "return a // b  #!": "cannot link a division",
    "return a % 3  #!": "cannot link a division",
    "return a / 2  #!": "only 32-bit integers",
    "return a + 0.5  #!": "only 32-bit integers",
    "return 0x100000000  #!": "does not fit",
    "return a << b  #!": "shifts outside 0 to 31",
    "return a >> 32  #!": "shifts outside 0 to 31",
    "return a << (b & 63)  #!": "shifts outside 0 to 31",
    "return len(data)  #!": "cannot link this call to len",
    "return data + 1  #!": "a buffer is not a number",
    "return a[0]  #!": "only a buffer can be indexed",
    "return data[-1]  #!": "negative index",
    "return ptr32(data)[0]  #!": "unaligned",
    "return (a < b) + 1  #!": "truth values",
    "return int(0 < a < b)  #!": "two numbers at a time",
    "return int(uint(a) < b)  #!": "both sides or neither",
    "return uint(a) + 1  #!": "casts are only for",
    "return missing  #!": "not a variable or a constant",
    "if a:\n    c = 1\nreturn c  #!": "may be read before it is set",
    "for i in range(a):\n    c = i\nreturn c  #!": "may be read before it is set",
    "while True:\n    if a:\n        break\n    c = 1\nreturn c  #!": "may be read before it is set",
    "c = data\nc = 1  #!\nreturn c": "changes type",
    "c = [a]  #!\nreturn a": "outside the kernel subset",
    "assert a  #!\nreturn a": "outside the kernel subset",
    "for i in range(0, a, b):  #!\n    pass\nreturn a": "step is a constant",
    "for i in unrolled(a):  #!\n    pass\nreturn a": "constant limits",
    "a, b = 1, 2, 3  #!\nreturn a": "3 values cannot go into 2",
    "return a\nreturn b  #!": "can never run",
    "return kernel(data, a, b)  #!": "recursive",
    "break  #!": "outside loop",
}
BAD_FILES = {HEAD + textwrap.indent(body, "    "): reason for body, reason in BAD_BODIES.items()} | {
    "\nimport math  #!": "holds only const",
    "\nSIZE = 4  #!": "holds only const",
    "A = const(1)\nA = const(2)  #!": "defined twice",
    "@viper\ndef kernel(a: int, b: int, c: int, d: int, e: int) -> int:  #!\n    return a": "at most 4 arguments",
    "@viper\ndef kernel(a) -> int:  #!\n    return a": "annotate a",
    "@viper\ndef kernel(a: int) -> int:  #!\n    if a:\n        return a": "can end without returning",
    f"def helper(wide: ptr32) -> int:\n    return 0\n{HEAD}    return helper(data)  #!": "takes wide as ptr32",
    f"def helper(a: int) -> int:\n    while True:\n        return a  #!\n{HEAD}    return helper(a)": "inside a loop",
}


def program_of(folder, source):
    (folder / "example.py").write_text(source + "\n")
    return read_program(folder)


@pytest.mark.parametrize(("source", "reason"), BAD_FILES.items(), ids=BAD_FILES.values())
def test_source_that_builds_could_run_differently_is_refused_with_file_and_line(tmp_path, source, reason):
    line = source[: source.index("#!")].count("\n") + 1
    with pytest.raises(KernelError, match=rf"example\.py:{line}: .*{reason}"):
        program_of(tmp_path, source)


def test_code_that_needs_a_runtime_helper_is_refused_with_file_and_line(tmp_path, monkeypatch):
    program = program_of(tmp_path, HEAD + "    for i in range(a):\n        data[i] = 0\n    return 0")
    assert compile_module(program, "_kernels", "native", "armv6m")
    monkeypatch.setattr(to_llvm, "ATTRIBUTES", "nounwind")  # lets LLVM turn the loop into a call
    with pytest.raises(KernelError, match=r"example\.py:2: cannot link kernel for armv6m: it needs .*memset"):
        compile_module(program, "_kernels", "native", "armv6m")


def test_the_hash_follows_the_code_and_not_its_comments(tmp_path):
    sources = ("    return a + 1", "    # why\n    return a + 1", "    return a + 2")
    first, commented, changed = (program_of(tmp_path, HEAD + body).source_hash for body in sources)
    assert first == commented != changed


def test_the_host_build_is_of_the_installed_source():
    assert cache.installed_program().source_hash == _kernels.KERNEL_HASH, "run make to rebuild it"


@pytest.mark.parametrize("architecture", THUMB_ARCHITECTURES + VIPER_ONLY_ARCHITECTURES)
def test_the_kernels_build_for_every_board_and_are_then_cached(architecture, monkeypatch):
    modules = [cache.kernels_module(*each, architecture) for each in product(MODULES, builds_for(architecture))]
    assert all(module.startswith(b"M\x06") for module in modules)
    monkeypatch.delattr("midge.compiler.mpy.compile_module")
    assert [cache.kernels_module(*each, architecture) for each in product(MODULES, builds_for(architecture))] == modules


def test_a_cache_that_is_empty_or_cannot_be_written_costs_only_time(tmp_path, monkeypatch):
    [kernel] = program_of(tmp_path, HEAD + "    return a + b").kernels
    monkeypatch.setattr("platformdirs.user_cache_path", lambda *_, **__: tmp_path / "cache")
    code = cache.kernel_code(kernel, "armv6m")
    [cached] = tmp_path.rglob("*.bin")
    cached.write_bytes(b"")
    assert cache.kernel_code(kernel, "armv6m") == cached.read_bytes() == code != b""
    monkeypatch.setattr("platformdirs.user_cache_path", lambda *_, **__: tmp_path / "example.py")
    assert cache.kernel_code(kernel, "armv6m") == code
