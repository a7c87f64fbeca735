"""Generates the Cython build of the kernels when the package is built."""

import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

sys.path.insert(0, "host")
from midge.compiler.frontend import read_program
from midge.compiler.to_cython import cython_module

generated = Path("build/cython/_kernels.pyx")
generated.parent.mkdir(parents=True, exist_ok=True)
generated.write_text(cython_module(read_program(Path("shared/midge_core/kernels"))), encoding="utf-8")
# Kernels read one buffer through pointers of several widths, which MSVC allows unasked.
flags = [] if sys.platform == "win32" else ["-O3", "-fno-strict-aliasing", "-g0"]
sources = {"midge_core._kernels": str(generated), "midge._packets": "host/midge/_packets.pyx"}
extensions = [Extension(name, [source], extra_compile_args=flags) for name, source in sources.items()]
setup(ext_modules=cythonize(extensions, build_dir="build/cython", quiet=True))
