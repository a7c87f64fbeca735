"""The programs in examples/, in closed loop on the host and with a stand-in camera on the emulated Pico."""

import base64
import math

import numpy as np
import pytest

import midge
from midge_core.contact import UNKNOWN
from tests.approaches import noisy, view
from tests.pico_fixtures import repl_of, write_files
from tools.bench import closed_loop

STEP_S = closed_loop.STEP_S


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_the_rover_stops_short_and_stays_there(seed):
    run = closed_loop.brake(seed)
    assert 0.1 < run.gap_m < 0.6 and run.top_m_per_s > 0.7 and run.last_m_per_s < 0.001


@pytest.mark.parametrize("seed", [2, 4])
def test_the_rover_passes_the_poles_and_the_doorway(seed):
    run = closed_loop.steer(seed)
    assert run.is_through and run.gap_m > 0


@pytest.mark.parametrize("seed", [0, 2])
def test_the_drone_lands_softly(seed):
    run = closed_loop.land(seed)
    assert run.gap_m <= 0 and run.last_m_per_s < 0.1


@pytest.mark.parametrize(
    ("job", "m_per_s"), [(closed_loop.brake, 0.001), (closed_loop.steer, 0.001), (closed_loop.land, 0.25)]
)
def test_a_hung_camera_stops_the_robot(job, m_per_s):
    run = job(0, hang_s=2.5)
    assert run.gap_m > 0 and abs(run.last_m_per_s) < m_per_s and run.seconds < 5


@pytest.mark.parametrize("name", ["brake", "steer"])
@pytest.mark.parametrize("blind_s", [math.nan, None])
def test_a_blind_or_repeated_frame_never_adds_power(name, blind_s):
    program = closed_loop.example(name)
    state, powers = program.START, []
    for _ in range(20):
        state = program.control(state, [9.0] * 5, STEP_S)
    for _ in range(30):
        powers.append(state.power)
        state = program.control(state, [blind_s] * 5 if blind_s else state.sectors_s, STEP_S)
    assert powers[0] > 0.5 and (np.diff(powers) <= 0).all() and state.power == 0


def test_a_blind_drone_brakes():
    land = closed_loop.example("land")
    state = land.START
    for _ in range(2):
        state = land.control(state, UNKNOWN._replace(ttc_s=land.TTC_S), STEP_S)
    for _ in range(60):
        state = land.control(state, UNKNOWN, STEP_S)
        assert state.throttle >= land.HOVER_THROTTLE
    assert state.sink_m_per_s < 0.01


# It hangs when its frames run out. The foot's switch closes a little later.
STAND_IN_CAMERA = """
import builtins, machine, time
GRAYSCALE, QQVGA = "grey", (160, 120)
class CSI:
    def reset(self): self.file = open("frames", "rb")
    def pixformat(self, kind): assert kind == GRAYSCALE
    def framesize(self, size): self.pixels = builtins.bytearray(size[0] * size[1])
    def bytearray(self): return self.pixels
    def snapshot(self, blocking=True):
        if blocking: return self
        if not self.file.readinto(self.pixels):
            late.append(duty())
            time.sleep_ms(30)
            return None
        if not duties: self.due_us = time.ticks_us()
        duties.append(duty())
        self.due_us = time.ticks_add(self.due_us, 100_000)
        time.sleep_us(time.ticks_diff(self.due_us, time.ticks_us()))
        return self
class Pin:
    IN = PULL_UP = None
    def __new__(cls, name, *_): return object.__new__(cls) if name == "P0" else machine.Pin(int(name[1:]))
    def value(self): return len(late) < 12
duties, late = [], []
def duty(): return (machine.mem32[0x40050048] >> 16 & 0xFFFF) / (machine.mem32[0x4005004C] + 1)  # GPIO 7's PWM
"""


@pytest.fixture
def run_on_pico(blank_pico):
    def run(name, frames):
        """The duty before each frame, then while the camera hangs, and at the end; and the error that ended it."""
        source = (closed_loop.EXAMPLES / f"{name}.py").read_bytes()
        midge.flash(blank_pico.port, library=True)
        with repl_of(blank_pico) as repl:
            write_files(repl, {"/csi.py": STAND_IN_CAMERA.encode(), "/robot.py": source})
            repl.run("import binascii\nfile = open('frames', 'wb')")
            for piece in frames.reshape(-1, 4800):
                repl.run(f"file.write(binascii.a2b_base64({base64.b64encode(piece)!r}))")
            repl.run("file.close()")
            repl.reset()
            repl.run("import robot, csi\nrobot.Pin, error = csi.Pin, ''")
            repl.run("try: robot.main()\nexcept OSError as caught: error = str(caught)")
            return repl.evaluate("(csi.duties, csi.late, csi.duty(), error)")

    return run


def test_the_braking_example_on_the_emulated_pico(run_on_pico):
    """At 10 frames a second: a far wall, darkness, and then a wall under 1 s away."""
    far, near = (view(1 - step / 100) for step in range(6)), (view(1 - step / 8) for step in range(5))
    duties, _, last, error = run_on_pico("brake", noisy([*far, view(1) * 0, *near]))
    assert duties[:9] == pytest.approx([0, 0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.35, 0.2], abs=0.02)
    assert duties[-1] == last == 0 and error == "the camera has hung"


def test_the_steering_example_on_the_emulated_pico(run_on_pico):
    duties, _, last, error = run_on_pico("steer", noisy([view(1 - step / 100) for step in range(5)]))
    assert duties == pytest.approx([0, 0, 0.1, 0.2, 0.3], abs=0.03)
    assert last == 0 and error == "the camera has hung"


def test_the_landing_example_on_the_emulated_pico(run_on_pico):
    """It sinks too fast, and then the camera hangs. Pulses of 1 and 1.5 ms are duties of 0.2 and 0.3."""
    duties, late, last, error = run_on_pico("land", noisy([view(1 - step / 16) for step in range(4)]))
    assert duties[1] == pytest.approx(0.3, abs=0.002) and min(duties[-1], *late) > 0.3
    assert last == pytest.approx(0.2, abs=0.002) and not error
