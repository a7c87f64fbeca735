"""One front end and three builds for the kernels in `midge_core.kernels`. See docs/kernels.md.

This file, the front end and the Cython build import only the standard library: `setup.py` runs them.
"""

MODULES = ("_kernels", "_flow_kernels")  # on a board
THUMB_ARCHITECTURES = ("armv6m", "armv7m", "armv7em", "armv7emsp", "armv7emdp")
VIPER_ONLY_ARCHITECTURES = ("xtensa", "xtensawin", "rv32imc")  # 64-bit ones are left out: their ints do not wrap at 32


def builds_for(architecture: str) -> tuple[str, ...]:
    """The builds that run on a board, best first. `architecture` is mpy-cross's name for its processor."""
    if architecture in THUMB_ARCHITECTURES:
        return ("native", "viper")
    return ("viper",) if architecture in VIPER_ONLY_ARCHITECTURES else ()
