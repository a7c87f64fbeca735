// What stock rp2040js lacks: writable flash, the PIO's clock divider, and a log of GPIO edges.
"use strict";

const fs = require("node:fs");
const { GPIOPinState } = require("rp2040js");
const { SRAM_START, fault } = require("./core.js");

const ROM_FUNCTION_TABLE = 0x14; // RP2040 datasheet, "Bootrom Contents"
const BKPT = 0xbe00;
const BX_LR = 0x4770;
const PIO_CTRL = 0;

function romFunction(chip, code) {
  let entry = chip.readUint16(ROM_FUNCTION_TABLE);
  while (chip.readUint16(entry) !== Buffer.from(code).readUint16LE()) entry += 4;
  return chip.readUint16(entry + 2) & ~1;
}

/** Back the flash with a file. Each write goes straight through, so killing the process is a power cut. */
function attachFlash(chip, path) {
  const file = fs.openSync(path, "r+");
  chip.flash.set(fs.readFileSync(file));
  const save = (offset, count) => fs.writeSync(file, chip.flash, offset, count, offset);
  const erase = (offset, count) => {
    chip.flash.fill(0xff, offset, offset + count);
    save(offset, count);
  };
  const program = (offset, source, count) => {
    for (let i = 0; i < count; i++) chip.flash[offset + i] &= chip.sram[source - SRAM_START + i];
    save(offset, count);
  };
  // The two boot ROM routines become breakpoints, which cost the other instructions nothing.
  const routines = [
    [romFunction(chip, "RE"), erase],
    [romFunction(chip, "RP"), program],
  ];
  for (const [address] of routines) new Uint16Array(chip.bootrom.buffer).set([BKPT, BX_LR], address / 2);
  chip.onBreak = () => {
    const routine = routines.find(([address]) => address === chip.core.PC - 2);
    if (routine) routine[1](...chip.core.registers);
    else fault(chip.core, "breakpoint or undefined instruction");
  };
}

/** Step each state machine on the emulated clock, at its own divider and with its delays. */
function clockStateMachines(chip) {
  for (const pio of chip.pio) {
    const starters = pio.machines.map((machine) => {
      let running = false;
      const alarm = chip.clock.createAlarm(() => {
        running = machine.enabled;
        if (!running) return;
        const before = machine.cycles;
        machine.step();
        pio.checkChangedPins();
        const divider = (machine.clockDivInt || 0x10000) + machine.clockDivFrac / 256;
        alarm.schedule((Math.max(1, machine.cycles - before) * divider * 1e9) / chip.clkSys);
      });
      return () => {
        if (machine.enabled && !running) alarm.schedule(0);
        running ||= machine.enabled;
      };
    });
    pio.run = () => {};
    const write = pio.writeUint32.bind(pio);
    pio.writeUint32 = (offset, value) => {
      write(offset, value);
      if (offset === PIO_CTRL) starters.forEach((start) => start());
    };
  }
}

/** Append a line per driven edge: pin, level, nanoseconds since power-on. */
function logEdges(chip, path) {
  const file = fs.openSync(path, "w");
  chip.gpio.forEach((gpio, pin) =>
    gpio.addListener((state) => {
      if (state !== GPIOPinState.Low && state !== GPIOPinState.High) return;
      fs.writeSync(file, `${pin} ${Number(state === GPIOPinState.High)} ${Math.round(chip.clock.nanos)}\n`);
    }),
  );
}

module.exports = { attachFlash, clockStateMachines, logEdges };
