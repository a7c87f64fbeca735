"""Compile for a MicroPython board, through mpy-cross."""

import subprocess
import tempfile
from pathlib import Path

import mpy_cross

from midge.compiler.to_thumb import thumb_function
from midge.compiler.to_viper import viper_function
from midge.compiler.tree import KernelError, Program


def compile_python(source: str, name: str, architecture: str) -> bytes:
    """`name` is the file name that the board's tracebacks show."""
    with tempfile.TemporaryDirectory() as folder:
        plain, compiled = Path(folder, "module.py"), Path(folder, "module.mpy")
        plain.write_text(source, encoding="utf-8")
        arguments = (f"-march={architecture}", "-X", "heapsize=16M", "-s", name, "-o", str(compiled), str(plain))
        process = mpy_cross.run(*arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        complaint = process.communicate()[0].strip()
        if process.returncode:
            raise KernelError(name, f"mpy-cross refuses it for {architecture}: {complaint.splitlines()[-1]}")
        return compiled.read_bytes()


def compile_program(program: Program, build: str, architecture: str) -> bytes:
    functions = [thumb_function(k, architecture) if build == "native" else viper_function(k) for k in program.kernels]
    lines = ["import micropython", f"BUILD = {build!r}", f"ARCHITECTURE = {architecture!r}"]
    lines += [*program.constant_lines(), *functions, ""]
    try:
        return compile_python("\n".join(lines), "_kernels.py", architecture)
    except KernelError:
        for kernel, function in zip(program.kernels, functions, strict=True):  # find the one to blame
            compile_python(function + "\n", kernel.place, architecture)
        raise
