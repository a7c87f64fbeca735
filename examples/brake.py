"""A rover that stops short of an obstacle, with no host. Run `midge flash --library`, and copy this file to main.py.

It is written for an OpenMV camera that faces forward. On another board, change `open_camera` and MOTOR_PIN.
A slow rover has a long time to contact even when it is near, so this one turns times into distances by its own speed.
"""

import math
import time
from collections import namedtuple

import csi
from machine import PWM, Pin

import midge_core

WIDTH, HEIGHT = 160, 120
SIDES = (0.35, 0.12, 0, 0.12, 0.35)  # the tangent from straight ahead to each sector, in a view 60° wide
MOTOR_PIN, MOTOR_HZ = "P7", 1000
TOP_M_PER_S, LAG_S = 1.4, 0.2  # the speed at full power, and how the speed lags the power; rough values do
HALF_WIDTH_M = 0.2  # with some to spare
STOP_M, FULL_M = 0.5, 2.6  # no power with less room than this, and full power with this much
CREEP = 0.2  # the least power until then, which keeps it moving enough to see
START_M = 1.5  # the room that it must be given: a camera at rest sees no distances
LEAST_M_PER_S = 0.2  # any slower, and the picture shows too little
SHRINK_S, GROW_M_PER_S = 0.12, 2.0  # it believes bad news quickly, and good news slowly
RISE_PER_S, BLIND_FALL_PER_S = 1.0, 1.5  # of the power
HUNG_MS = 200

State = namedtuple("State", ("power", "speed_m_per_s", "room_m", "sectors_s"))
START = State(0.0, 0.0, START_M, None)


def room_seen_m(sectors_s, speed_m_per_s):
    """To the nearest thing in the rover's way."""
    room_m = FULL_M + 1
    for sector, ttc_s in enumerate(sectors_s):
        if ttc_s > 0 and ttc_s * speed_m_per_s * SIDES[sector] < HALF_WIDTH_M:
            room_m = min(room_m, ttc_s * speed_m_per_s)
    return room_m


def control(state, sectors_s, step_s):
    """The next state. Its power is from 0 to 1."""
    speed_m_per_s = state.speed_m_per_s + (state.power * TOP_M_PER_S - state.speed_m_per_s) * step_s / (LAG_S + step_s)
    room_m = state.room_m - speed_m_per_s * step_s
    is_new = sectors_s is not state.sectors_s  # a repeated frame gives the same answer again
    can_see = is_new and not math.isnan(sectors_s[len(SIDES) // 2])
    if is_new and speed_m_per_s > LEAST_M_PER_S:
        more_m = room_seen_m(sectors_s, speed_m_per_s) - room_m
        if more_m < 0:
            room_m += more_m * step_s / (SHRINK_S + step_s)
        elif can_see:
            room_m += min(more_m, (speed_m_per_s + GROW_M_PER_S) * step_s)
    # Darkness, a blank wall or a frozen picture may hide something very near.
    power = state.power + (RISE_PER_S if can_see else -BLIND_FALL_PER_S) * step_s
    share = (room_m - STOP_M) / (FULL_M - STOP_M)
    power = max(min(power, CREEP + (1 - CREEP) * share, 1.0), 0.0) if share > 0 else 0.0
    return State(power, speed_m_per_s, room_m, sectors_s)


def open_camera():
    """Returns a function that waits for the next frame, and gives it as one grey byte a pixel."""
    camera = csi.CSI()
    camera.reset()
    camera.pixformat(csi.GRAYSCALE)
    camera.framesize(csi.QQVGA)
    camera.snapshot()  # the first may take long

    def next_frame():
        start_ms = time.ticks_ms()
        while (image := camera.snapshot(blocking=False)) is None:
            if time.ticks_diff(time.ticks_ms(), start_ms) > HUNG_MS:
                raise OSError("the camera has hung")
        return image.bytearray()

    return next_frame


def main():
    motor = PWM(Pin(MOTOR_PIN), freq=MOTOR_HZ, duty_u16=0)
    try:
        next_frame, contact = open_camera(), midge_core.TimeToContact(WIDTH, HEIGHT, sectors=len(SIDES))
        state, last_us = START, time.ticks_us()
        while True:
            frame, t_us = next_frame(), time.ticks_us()
            contact.update(frame, t_us)
            state, last_us = control(state, contact.sectors_s, time.ticks_diff(t_us, last_us) / 1e6), t_us
            motor.duty_u16(int(state.power * 65535))
    finally:
        motor.duty_u16(0)  # a program that has failed must not leave the motor running


if __name__ == "__main__":
    main()
