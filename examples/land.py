"""A drone that lands at constant divergence. Run `midge flash --library`, and copy this file to main.py.

It is written for an OpenMV camera that faces down, and gives the throttle to a flight controller that keeps the drone
level. Holding the time to contact steady makes the speed fall with the height. A gain that suits 3 m would shake the
drone at 0.3 m, so the gain falls with the height too, which the divergence itself keeps track of.
"""

import math
import time
from collections import namedtuple

import csi
from machine import PWM, Pin

import midge_core

WIDTH, HEIGHT = 160, 120
THROTTLE_PIN, PULSE_HZ, IDLE_NS, FULL_NS = "P7", 200, 1_000_000, 2_000_000
FOOT_PIN = "P0"  # a switch to ground, which closes on touchdown
HOVER_THROTTLE, START_M = 0.5, 2.5  # the throttle that holds it up, and the height that it starts at; rough values do
GRAVITY_M_PER_S2, MAX_M_PER_S2 = 9.81, 3.0
TTC_S = 2.5  # it touches down at the camera's height over its feet, divided by this
LOWEST_M = 0.3  # the gain falls no further, so that an error in the height cannot take it to 0
SPEED_GAIN_PER_S = 3.0
SEEN_PER_S, SAG_PER_S2 = 4.0, 4.0  # how quickly what it sees corrects its speed, and its idea of HOVER_THROTTLE
HUNG_MS = 100

State = namedtuple("State", ("throttle", "height_m", "sink_m_per_s", "sag_m_per_s2", "estimate"))
START = State(HOVER_THROTTLE, START_M, None, 0.0, None)


def control(state, estimate, step_s):
    """The next state. Its throttle is from 0 to 1."""
    can_see = estimate is not state.estimate and not math.isnan(estimate.ttc_s)  # a repeated frame repeats the estimate
    throttle, height_m, sink_m_per_s, sag_m_per_s2, _ = state
    if sink_m_per_s is None:  # it may be sinking already, so the first estimate is taken whole
        return State(throttle, height_m, height_m / estimate.ttc_s if can_see else None, sag_m_per_s2, estimate)
    sink_m_per_s += (sag_m_per_s2 + (1 - throttle / HOVER_THROTTLE) * GRAVITY_M_PER_S2) * step_s
    height_m -= (height_m / estimate.ttc_s if can_see else sink_m_per_s) * step_s
    if can_see:
        surprise_m_per_s = height_m / estimate.ttc_s - sink_m_per_s
        sink_m_per_s += SEEN_PER_S * surprise_m_per_s * step_s
        sag_m_per_s2 += SAG_PER_S2 * surprise_m_per_s * step_s
    wanted_m_per_s = height_m / TTC_S if can_see else 0  # when blind, it stops by dead reckoning
    lift_m_per_s2 = sag_m_per_s2 + SPEED_GAIN_PER_S * (sink_m_per_s - wanted_m_per_s) + sink_m_per_s / TTC_S
    throttle = HOVER_THROTTLE * (1 + min(max(lift_m_per_s2, -MAX_M_PER_S2), MAX_M_PER_S2) / GRAVITY_M_PER_S2)
    return State(throttle, max(height_m, LOWEST_M), sink_m_per_s, sag_m_per_s2, estimate)


def open_camera():
    """Returns a function that waits for the next frame, and gives it as one grey byte a pixel, or None."""
    camera = csi.CSI()
    camera.reset()
    camera.pixformat(csi.GRAYSCALE)
    camera.framesize(csi.QQVGA)
    camera.snapshot()  # the first may take long

    def next_frame():
        start_ms = time.ticks_ms()
        while (image := camera.snapshot(blocking=False)) is None:
            if time.ticks_diff(time.ticks_ms(), start_ms) > HUNG_MS:
                return None
        return image.bytearray()

    return next_frame


def main():
    throttle, foot = PWM(Pin(THROTTLE_PIN), freq=PULSE_HZ, duty_u16=0), Pin(FOOT_PIN, Pin.IN, Pin.PULL_UP)
    try:
        next_frame, contact = open_camera(), midge_core.TimeToContact(WIDTH, HEIGHT)
        state, last_us = START, time.ticks_us()
        while foot.value():
            frame, t_us = next_frame(), time.ticks_us()
            estimate = contact.update(frame, t_us) if frame else contact.estimate
            state, last_us = control(state, estimate, time.ticks_diff(t_us, last_us) / 1e6), t_us
            throttle.duty_ns(int(IDLE_NS + state.throttle * (FULL_NS - IDLE_NS)))
    except BaseException:
        throttle.duty_u16(0)  # with no pulses, the flight controller's failsafe takes over
        raise
    throttle.duty_ns(IDLE_NS)


if __name__ == "__main__":
    main()
