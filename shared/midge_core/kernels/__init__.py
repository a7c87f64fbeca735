"""Kernel sources. `midge.compiler` builds them all into one module, `midge_core._kernels`."""
