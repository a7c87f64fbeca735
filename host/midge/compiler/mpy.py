"""Compile for a MicroPython board, through mpy-cross."""

import subprocess
import tempfile
from pathlib import Path

import mpy_cross

from midge.compiler import MODULES
from midge.compiler.to_thumb import thumb_function
from midge.compiler.to_viper import viper_functions
from midge.compiler.tree import Kernel, KernelError, Program

# Their kernels are most of the code, and all code that a board has imported takes its RAM.
FLOW_FILES = ("affine_fit", "cells", "obstacles", "pivot", "pyramid", "recruit", "rotation", "tracks")
LOADER = """
def __getattr__(name):
    if name not in _LATER:
        raise AttributeError(name)
    import gc, sys, midge_core, midge_core._flow_kernels as module
    for each in _LATER:
        globals()[each] = getattr(module, each)
    del sys.modules[module.__name__], midge_core._flow_kernels
    gc.collect()  # or the buffers that come next would lie between pieces of garbage
    return globals()[name]

def unload():
    if ARCHITECTURE.startswith("arm"):  # an ESP32 keeps code outside the heap, and never frees it
        for name in _LATER:
            globals().pop(name, None)
"""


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


def compile_module(program: Program, name: str, build: str, architecture: str) -> bytes:
    """`name` is one of MODULES. The first loads the second when it is asked for a kernel of optic flow."""
    kernels = [kernel for kernel in program.kernels if Path(kernel.place.rpartition(":")[0]).stem in FLOW_FILES]
    head = []
    if name == MODULES[0]:
        head = [f"BUILD = {build!r}", f"ARCHITECTURE = {architecture!r}", *program.constant_lines()]
        head += [f"_LATER = {tuple(kernel.name for kernel in kernels)!r}", LOADER]
        kernels = [kernel for kernel in program.kernels if kernel not in kernels]

    def source(kernels: list[Kernel]) -> list[str]:
        return [thumb_function(k, architecture) for k in kernels] if build == "native" else viper_functions(kernels)

    try:
        return compile_python(
            "\n".join(["import micropython", *head, *source(kernels), ""]), f"{name}.py", architecture
        )
    except KernelError:
        for kernel in kernels:  # find the one to blame
            compile_python("\n".join([*source([kernel]), ""]), kernel.place, architecture)
        raise
