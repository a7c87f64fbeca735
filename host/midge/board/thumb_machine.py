"""Run the native build's Thumb code under Unicorn, faulting where a Cortex-M0+ would and past a buffer's end."""

import ctypes
import mmap
from collections.abc import Callable
from typing import Any

import unicorn
from unicorn import arm_const

from midge.compiler.cache import kernel_code
from midge.compiler.tree import Buffer, Kernel, Program, wrap
from midge.errors import BoardError

ARENA_BYTES = 4 << 20  # the largest buffer
CODE_START, CODE_BYTES = 0x1000_0000, 1 << 18
RETURN_ADDRESS = CODE_START + CODE_BYTES - 4
STACK_TOP, STACK_BYTES = 0x2000_0000, 1024  # a board's whole stack is only a few times this
ARENA_STARTS = (0x3000_0000, 0x5000_0000, 0x7000_0000, 0x9000_0000)  # one for each argument, with nothing between
ARGUMENT_REGISTERS = (
    arm_const.UC_ARM_REG_R0,
    arm_const.UC_ARM_REG_R1,
    arm_const.UC_ARM_REG_R2,
    arm_const.UC_ARM_REG_R3,
)


class ThumbKernels:
    """Stands in for the module `midge_core._kernels`."""

    BUILD = "native"

    def __init__(self, program: Program, architecture: str = "armv6m") -> None:
        self.ARCHITECTURE, self.KERNEL_HASH = architecture, program.source_hash
        self.cpu: Any = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)  # UC_MODE_MCLASS allows unaligned reads
        model = arm_const.UC_CPU_ARM_CORTEX_M0 if architecture == "armv6m" else arm_const.UC_CPU_ARM_CORTEX_M4
        self.cpu.ctl_set_cpu_model(model)
        self.cpu.mem_map(CODE_START, CODE_BYTES, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        self.cpu.mem_map(STACK_TOP - STACK_BYTES, STACK_BYTES, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
        self._arenas = [self._map_arena(start) for start in ARENA_STARTS]
        address = CODE_START
        for kernel in program.kernels:
            code = kernel_code(kernel, architecture)
            self.cpu.mem_write(address, code)
            setattr(self, kernel.name, self._function(kernel, address))
            address += len(code) + -len(code) % 4

    def _map_arena(self, start: int) -> memoryview:
        memory = mmap.mmap(-1, ARENA_BYTES)
        pointer = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        self.cpu.mem_map_ptr(start, ARENA_BYTES, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE, pointer)
        return memoryview(memory)

    def _function(self, kernel: Kernel, address: int) -> Callable[..., int]:
        written = [isinstance(p, Buffer) and kernel.writes(p) for p in kernel.parameters]
        at_end = False

        def call(*arguments: Any) -> int:
            nonlocal at_end
            at_end = not at_end  # unmapped memory can touch only one end of a buffer, so the ends take turns
            results = []
            for slot, (parameter, argument) in enumerate(zip(kernel.parameters, arguments, strict=True)):
                if isinstance(parameter, Buffer):
                    data = memoryview(argument).cast("B")
                    offset = (ARENA_BYTES - len(data)) & -(parameter.bits // 8) if at_end else 0
                    copy = self._arenas[slot][offset : offset + len(data)]
                    copy[:] = data
                    results += [(data, copy)] * written[slot]
                    argument = ARENA_STARTS[slot] + offset
                self.cpu.reg_write(ARGUMENT_REGISTERS[slot], argument & 0xFFFFFFFF)
            self.cpu.reg_write(arm_const.UC_ARM_REG_SP, STACK_TOP)
            self.cpu.reg_write(arm_const.UC_ARM_REG_LR, RETURN_ADDRESS | 1)
            try:
                self.cpu.emu_start(address | 1, RETURN_ADDRESS)
            except unicorn.UcError as error:
                raise BoardError(f"{kernel.name} ({kernel.place}) faulted on the virtual board: {error}") from None
            for data, copy in results:
                data[:] = copy
            return wrap(self.cpu.reg_read(arm_const.UC_ARM_REG_R0))

        return call
