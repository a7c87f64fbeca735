// One power-on of an emulated Pico: node main.js PTY_MASTER_FD BOOT_ROM FLASH [EDGES]. Started by pico.py.
// Prints a line once USB is up. Ends when standard input closes, and so with its parent.
"use strict";

const fs = require("node:fs");
const { ConsoleLogger, LogLevel, RP2040 } = require("rp2040js");
const { FLASH_START, routeMemory, tableDispatch } = require("./core.js");
const { attachFlash, clockStateMachines, logEdges } = require("./peripherals.js");
const { SerialBridge } = require("./serial.js");

const STEPS_PER_TURN = 50_000; // about a millisecond between looks at the port
const LEAD_NS = 200_000; // how far a sleeping core may run ahead of the wall clock: enough for USB's short waits
const FLUSH_RETRY_MS = 5;
const LONGEST_NAP_MS = 60_000;

const [master, bootRomPath, flashPath, edgesPath] = process.argv.slice(2);
const chip = new RP2040();
const { core, clock } = chip;
chip.logger = new ConsoleLogger(LogLevel.Error, false);
console.warn = () => {}; // about the second core's mailbox, at every soft reset; standard error is for faults
chip.loadBootrom(new Uint32Array(new Uint8Array(fs.readFileSync(bootRomPath)).buffer));
attachFlash(chip, flashPath);
clockStateMachines(chip);
if (edgesPath) logEdges(chip, edgesPath);
routeMemory(chip);
const execute = tableDispatch(core);
core.PC = FLASH_START;

const nextAlarmNs = () => clock.nextAlarm?.nanos ?? Infinity;

/** Returns true if the core sleeps until after `horizonNs`, and false if it has more to do. */
function run(horizonNs) {
  for (let step = 0; step < STEPS_PER_TURN; step++) {
    if (!core.waiting) clock.tick((execute() * 1e9) / chip.clkSys);
    else if (nextAlarmNs() <= horizonNs) clock.tick(clock.nanosToNextAlarm);
    else return true;
  }
  return false;
}

// A sleeping core keeps pace with the wall clock, so that timeouts on both ends agree. A busy one falls behind,
// and that time is written off.
let originNs = performance.now() * 1e6;
const dueNs = () => performance.now() * 1e6 - originNs;

function catchUp() {
  const nowNs = dueNs();
  const asleep = run(nowNs + LEAD_NS);
  if (asleep) clock.tick(Math.max(0, nowNs - clock.nanos));
  else originNs += dueNs() - clock.nanos;
  return asleep;
}

let cancelTurn = () => {};
function scheduleTurn(napMs) {
  cancelTurn();
  const timer = napMs ? setTimeout(turn, napMs) : setImmediate(turn);
  cancelTurn = () => (napMs ? clearTimeout(timer) : clearImmediate(timer));
}

function turn() {
  const asleep = catchUp();
  const limitMs = serial.flush() ? LONGEST_NAP_MS : FLUSH_RETRY_MS;
  scheduleTurn(asleep ? Math.max(1, Math.min(limitMs, (nextAlarmNs() - dueNs()) / 1e6)) : 0);
}

const serial = new SerialBridge(chip, Number(master), {
  onConnected: () => fs.writeSync(1, "connected\n"),
  onInput: () => {
    catchUp(); // the silence before these bytes has to pass first
    scheduleTurn(0);
  },
});
process.stdin.on("close", () => process.exit()).resume();
turn();
