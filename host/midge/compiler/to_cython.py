"""The Cython build, for the host. Like viper, a kernel takes any contiguous buffer and trusts its caller on sizes."""

from collections.abc import Iterator

from midge.compiler.text import body_lines
from midge.compiler.tree import (
    UNSIGNED_SHIFT,
    Binary,
    Buffer,
    Compare,
    Const,
    Element,
    Expression,
    Kernel,
    Program,
    Var,
)

ELEMENT_TYPES = {8: "uint8_t", 16: "uint16_t", 32: "int32_t"}
HEAD = """\
# cython: language_level=3, warn.maybe_uninitialized=False, warn.unreachable=False
from cpython.buffer cimport PyBUF_SIMPLE, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memset
BUILD = "cython"
"""


def cython_module(program: Program) -> str:
    functions = (line for kernel in program.kernels for line in (*_c_function(kernel), *_python_function(kernel)))
    return "\n".join([HEAD, *program.constant_lines(), *functions, ""])


def _value(expression: Expression) -> str:
    match expression:
        case Const(number):
            return f"(<int32_t>({number}))"
        case Var(name):
            return name
        case Element(Buffer(name, bits), index, offset):
            return f"(<{ELEMENT_TYPES[bits]}*>{name})[<Py_ssize_t>{_value(index)} + {offset}]"
        case Binary(">>", left, right):
            return f"(<int32_t>{_value(left)} >> {_value(right)})"
        case Binary(op, left, right):  # unsigned, since C leaves signed overflow undefined
            spelled = ">>" if op == UNSIGNED_SHIFT else op
            return f"(<int32_t>(<uint32_t>{_value(left)} {spelled} <uint32_t>{_value(right)}))"
        case Compare(op, left, right, unsigned):
            cast = "<uint32_t>" if unsigned else "<int32_t>"
            return f"(<int32_t>({cast}{_value(left)} {op} {cast}{_value(right)}))"


def _test(expression: Expression) -> str:
    """Cython takes any cast constant for true, even 0."""
    return f"({_value(expression)} != 0)"


def _c_function(kernel: Kernel) -> Iterator[str]:
    """Exported with `api`, so that Numba code can call it too."""
    parameters = ", ".join(f"{'void*' if isinstance(p, Buffer) else 'int32_t'} {p.name}" for p in kernel.parameters)
    yield f"cdef api int32_t run_{kernel.name}({parameters}) noexcept nogil:"
    yield from (f"    cdef int32_t {name}" for name in kernel.local_names())
    yield from body_lines(kernel.body, _value, _test)


def _python_function(kernel: Kernel) -> Iterator[str]:
    buffers = [p for p in kernel.parameters if isinstance(p, Buffer)]
    parameters = ", ".join(p.name if p in buffers else f"int64_t {p.name}" for p in kernel.parameters)
    arguments = ", ".join(f"{p.name}_view.buf" if p in buffers else f"<int32_t>{p.name}" for p in kernel.parameters)
    yield f"def {kernel.name}({parameters}):"
    yield "    cdef int32_t result"
    yield from (f"    cdef Py_buffer {buffer.name}_view" for buffer in buffers)
    yield from (f"    memset(&{buffer.name}_view, 0, sizeof(Py_buffer))" for buffer in buffers)
    yield "    try:"
    for buffer in buffers:
        access = "PyBUF_WRITABLE" if kernel.writes(buffer) else "PyBUF_SIMPLE"
        yield f"        PyObject_GetBuffer({buffer.name}, &{buffer.name}_view, {access})"
    yield "        with nogil:"
    yield f"            result = run_{kernel.name}({arguments})"
    yield "        return result"
    yield "    finally:"
    yield "        pass"
    yield from (f"        PyBuffer_Release(&{buffer.name}_view)" for buffer in buffers)
