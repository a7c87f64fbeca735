import itertools
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from midge.board.ports import open_port
from midge.board.repl import raw_repl
from midge.errors import BoardError
from tests.pico_fixtures import USERS_MAIN_PY, prints, repl_of, write_files
from tests.support import ROOT

emulated_pico = pytest.importorskip("tools.emulated_pico")
build = pytest.importorskip("tools.emulated_pico.build")

SPIN = """
import machine, time
@micropython.asm_thumb
def spin(r0):
    label(again)
    sub(r0, 1)
    bne(again)
def cycles(turns):
    start = time.ticks_us()
    spin(turns)
    return time.ticks_diff(time.ticks_us(), start) * (machine.freq() // 1000000)
"""
SQUARE_WAVE = """
import machine, rp2, time
@rp2.asm_pio(set_init=rp2.PIO.OUT_LOW)
def wave():
    set(pins, 1)[9]
    set(pins, 0)[29]
machine_0 = rp2.StateMachine(0, wave, freq=100_000, set_base=machine.Pin(2))
machine_0.active(1)
time.sleep_ms(10)
machine_0.active(0)
"""
# Runs every 16-bit opcode from the same random state on stock rp2040js and on the fast core.
COMPARE_CORES = """
const { RP2040 } = require("rp2040js");
const { routeMemory, tableDispatch } = require("./tools/emulated_pico/core.js");
const [stock, fast] = [new RP2040(), new RP2040()];
routeMemory(fast);
const steps = new Map([[stock, () => stock.core.executeInstruction()], [fast, tableDispatch(fast.core)]]);
let seed = 1, compared = 0, defined;
const random = () => (seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0);
stock.logger = { warn: () => (defined = false), info() {}, error() {} };
fast.logger = stock.logger;
stock.sram.set(stock.sram.map(() => random() >>> 24));
fast.sram.set(stock.sram);
for (let opcode = 0; opcode < 0xe800; opcode++) {
  const usesMemory = (opcode >= 0x5000 && opcode < 0x9000) || opcode >> 12 === 0xc;
  const registers = Array.from({ length: 16 }, () => (usesMemory ? 0x20001000 + (random() >>> 24) * 4 : random()));
  if (opcode >> 12 === 5) registers[(opcode >> 6) & 7] = 0x100;
  if (opcode >> 12 === 5 && ((opcode >> 6) & 7) === ((opcode >> 3) & 7)) registers[(opcode >> 6) & 7] = 0x10001000;
  const flags = random(), states = [];
  defined = true;
  for (const [chip, step] of steps) {
    chip.core.registers.set(registers);
    Object.assign(chip.core, { SP: 0x20008000, PC: 0x20010000, APSR: flags, interruptsUpdated: false });
    chip.writeUint16(chip.core.PC, opcode);
    if (defined) states.push(`${step()} ${chip.core.registers} ${chip.core.APSR}`);
  }
  if (defined && states[0] !== states[1]) throw new Error(`${opcode.toString(16)}: ${states.join(" and ")}`);
  compared += defined;
}
if (Buffer.compare(stock.sram, fast.sram)) throw new Error("memories differ");
console.log(compared);
"""


def run(pico, code, expression="None"):
    with repl_of(pico) as repl:
        repl.run(code)
        return repl.evaluate(expression)


def test_the_boards_clock_counts_core_cycles(blank_pico):
    idle, *busy = run(blank_pico, SPIN, "[cycles(turns) for turns in (1, 1, 1000001, 1000001, 1000001)][1:]")
    # A subtraction takes one cycle and a taken branch two. The clock ticks every 125 cycles.
    assert [cycles - idle for cycles in busy] == pytest.approx([3_000_000] * 3, abs=250)


def test_the_fast_core_matches_stock_rp2040js_on_every_narrow_opcode(emulator):
    environment = os.environ | {"NODE_PATH": str(build.build().node_modules)}
    done = subprocess.run(["node", "-e", COMPARE_CORES], cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) > 55_000


def test_main_py_runs_after_a_power_cycle(blank_pico):
    with repl_of(blank_pico) as repl:
        write_files(repl, {"/main.py": USERS_MAIN_PY})
    blank_pico.power_cycle()
    assert prints(blank_pico, b"my robot")


def test_pio_edges_are_logged_at_the_dividers_pace(emulator, tmp_path):
    with emulator(edges=tmp_path / "edges") as pico:
        run(pico, SQUARE_WAVE)
    edges = [edge for edge in emulated_pico.read_edges(pico.edges) if edge.pin == 2][2:42]
    spans_ns = {(first.level, second.t_ns - first.t_ns) for first, second in itertools.pairwise(edges)}
    assert spans_ns == {(1, 100_000), (0, 300_000)}


@pytest.mark.parametrize(
    ("access", "bits"), [("x = ptr32(at + 2)[0]", 32), ("ptr32(at + 1)[0] = 0", 32), ("x = ptr16(at + 1)[0]", 16)]
)
def test_an_unaligned_access_is_a_fault(blank_pico, access, bits):
    code = f"@micropython.viper\ndef touch(data: ptr8):\n at = int(data)\n {access}\ntouch(bytearray(8))"
    with pytest.raises(BoardError, match="stopped answering"):
        run(blank_pico, code)
    with pytest.raises(emulated_pico.EmulatorCrashError, match=f"unaligned {bits}-bit"):
        blank_pico.power_off()


def test_the_command_serves_a_port_and_node_dies_with_it(emulator, tmp_path):
    command = [sys.executable, "-m", "tools.emulated_pico"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = Path(server.stdout.readline().strip())
            with open_port(str(port)) as serial_port, raw_repl(serial_port) as repl:
                assert repl.evaluate("6 * 7") == 42
            device = port.resolve()
            holder = os.open(device, os.O_RDONLY | os.O_NOCTTY)  # so that no other test's pty takes the number
        finally:
            server.kill()
    deadline = time.monotonic() + 30
    while device.exists() and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not device.exists()
    os.close(holder)


def test_a_build_cut_short_is_not_kept_and_a_whole_one_is_made_once(tmp_path):
    def cut_short(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    def whole(folder):
        (folder / "whole").touch()

    with pytest.raises(KeyboardInterrupt):
        build.cached(tmp_path / "part", "recipe", cut_short)
    folder = build.cached(tmp_path / "part", "recipe", whole)
    assert [file.name for file in folder.iterdir()] == ["whole"]
    assert build.cached(tmp_path / "part", "recipe", cut_short) == folder
    assert build.cached(tmp_path / "part", "another recipe", whole) != folder


def test_a_user_without_root_gets_the_command_to_run(emulator, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setattr("shutil.which", lambda name, *_: name != "npm")
    with pytest.raises(build.UnavailableError, match=r"sudo apt-get install .* npm$"):
        build.build()


def test_a_named_uf2_is_used(emulator, monkeypatch, tmp_path):
    monkeypatch.setenv("MIDGE_PICO_UF2", str(tmp_path / "mine.uf2"))
    with pytest.raises(build.UnavailableError, match=r"mine\.uf2"):
        build.build()
    (tmp_path / "mine.uf2").touch()
    assert build.build().micropython_uf2 == tmp_path / "mine.uf2"
