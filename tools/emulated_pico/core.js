// A faster and stricter Cortex-M0+ core. Results and cycle counts stay those of rp2040js.
"use strict";

const FLASH_START = 0x10000000;
const SRAM_START = 0x20000000;
const FIRST_WIDE_OPCODE = 0xe800;
const PC = 15;

/** Stop the emulator where a real chip would take a HardFault and hang. */
function fault(core, what) {
  console.error(`HardFault: ${what}, near pc 0x${core.PC.toString(16)}`);
  process.exit(1);
}

/** Refuse unaligned accesses, as the chip does, and reach SRAM and flash without searching the peripherals. */
function routeMemory(chip) {
  const { core } = chip;
  for (const Cells of [Uint8Array, Uint16Array, Uint32Array]) {
    const bits = 8 * Cells.BYTES_PER_ELEMENT;
    const shift = Math.log2(Cells.BYTES_PER_ELEMENT);
    const offset = (start) => `(address - ${start}) >>> ${shift}`;
    const aligned = `if (address & ${bits / 8 - 1}) unaligned(address);`;
    // Compiled from text, since closures would share one profile across the three widths.
    const compile = (source) =>
      new Function("chip", "sram", "flash", "unaligned", `return ${source}`)(
        chip,
        new Cells(chip.sram.buffer),
        new Cells(chip.flash.buffer),
        (address) => fault(core, `unaligned ${bits}-bit access to 0x${(address >>> 0).toString(16)}`),
      );
    const [sramCells, flashCells] = [chip.sram.length >> shift, chip.flash.length >> shift];
    core[`readUint${bits}`] = compile(`(address) => {
      ${aligned}
      if (${offset(SRAM_START)} < ${sramCells}) return sram[${offset(SRAM_START)}];
      if (${offset(FLASH_START)} < ${flashCells}) return flash[${offset(FLASH_START)}];
      return chip.readUint${bits}(address >>> 0);
    }`);
    core[`writeUint${bits}`] = compile(`(address, value) => {
      ${aligned}
      if (${offset(SRAM_START)} < ${sramCells}) sram[${offset(SRAM_START)}] = value;
      else chip.writeUint${bits}(address >>> 0, value);
    }`);
  }
}

/**
 * rp2040js finds each instruction by walking a chain of 80 `else if`s. This cuts the chain's source into one small
 * function per instruction, behind a table. Returns a function that runs one instruction and gives its cycles.
 */
function tableDispatch(core) {
  const branches = core.executeInstruction.toString().matchAll(/^ {8}(?:else )?if \((opcode.*)\) \{$([^]*?)^ {8}\}/gm);
  const scope = `const spRegister = 13, pcRegister = 15, LOG_NAME = "core";
    const signExtend8 = (value) => (value << 24) >> 24, signExtend16 = (value) => (value << 16) >> 16;`;
  const instructions = [...branches].map(([, condition, body]) => ({
    matches: new Function("opcode", "opcode2", `return ${condition}`),
    execute: new Function(
      "core",
      `${scope} return (opcode, opcodePC) => {
        let deltaCycles = 1; ${body.replaceAll("this", "core")}; return deltaCycles;
      }`,
    )(core),
  }));
  const undefinedInstruction = (opcode) => fault(core, `undefined instruction 0x${opcode.toString(16)}`);
  const table = Array.from({ length: FIRST_WIDE_OPCODE }, () => decodeOnFirstUse);
  function decodeOnFirstUse(opcode, address) {
    table[opcode] = instructions.find(({ matches }) => matches(opcode, 0))?.execute ?? undefinedInstruction;
    return table[opcode](opcode, address);
  }

  const { registers } = core;
  return () => {
    const address = registers[PC] & ~1;
    const opcode = core.readUint16(address);
    if (opcode >= FIRST_WIDE_OPCODE || core.interruptsUpdated) return core.executeInstruction();
    registers[PC] += 2;
    return table[opcode](opcode, address);
  };
}

module.exports = { SRAM_START, FLASH_START, fault, routeMemory, tableDispatch };
