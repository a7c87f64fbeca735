"""The native build: LLVM's Thumb code, wrapped as data in a MicroPython `asm_thumb` function."""

import io
import struct
from typing import Any

import llvmlite.binding as llvm
from elftools.elf.elffile import ELFFile

from midge.compiler.to_llvm import llvm_ir
from midge.compiler.tree import Kernel, KernelError

CORTEX_M0_PLUS = ("thumbv6m-none-eabi", "cortex-m0plus")
CORTEX_M3 = ("thumbv7m-none-eabi", "cortex-m3")
CORTEX_M4 = ("thumbv7em-none-eabi", "cortex-m4")  # the M7 and M33 run its integer code too
CORES = {"armv6m": CORTEX_M0_PLUS, "armv7m": CORTEX_M3} | dict.fromkeys(
    ("armv7em", "armv7emsp", "armv7emdp"), CORTEX_M4
)
# Strict alignment, since firmware may trap unaligned access; no FPU registers, which asm_thumb does not save.
FEATURES = "+strict-align,+soft-float,-fpregs"
HALFWORDS_PER_LINE = 16


def optimised(kernel: Kernel, architecture: str) -> tuple[llvm.TargetMachine, llvm.ModuleRef]:
    triple, cpu = CORES[architecture]
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple(triple).create_target_machine(
        cpu=cpu, features=FEATURES, opt=3, reloc="pic", codemodel="default"
    )
    module = llvm.parse_assembly(llvm_ir(kernel))
    module.triple, module.data_layout = triple, str(machine.target_data)
    module.verify()
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=2))
    passes.getModulePassManager().run(module, passes)
    return machine, module


def machine_code(kernel: Kernel, architecture: str) -> bytes:
    """Position-independent code that follows the ARM calling convention and starts at a 4-byte boundary."""
    machine, module = optimised(kernel, architecture)
    elf: Any = ELFFile(io.BytesIO(machine.emit_object(module)))
    if elf.has_section(".rel.text"):
        needed = [s.name for s in elf.get_section_by_name(".symtab").iter_symbols() if s["st_shndx"] == "SHN_UNDEF"]
        what = ", ".join(filter(None, needed)) or "a data section"
        raise KernelError(kernel.place, f"cannot link {kernel.name} for {architecture}: it needs {what}")
    return bytes(elf.get_section_by_name(".text").data())


def thumb_function(kernel: Kernel, architecture: str) -> str:
    halfwords = [hex(halfword) for (halfword,) in struct.iter_unpack("<H", machine_code(kernel, architecture))]
    rows = (halfwords[start : start + HALFWORDS_PER_LINE] for start in range(0, len(halfwords), HALFWORDS_PER_LINE))
    registers = ", ".join(f"r{number}" for number in range(len(kernel.parameters)))
    # The way past the code is a `bl` too: a plain `b` reaches only 2 kB.
    body = ["bl(entry)", "bl(done)", "align(4)", "label(entry)"]
    body += [*(f"data(2, {', '.join(row)})" for row in rows), "label(done)"]
    return "\n    ".join([f"@micropython.asm_thumb\ndef {kernel.name}({registers}) -> int:", *body])
