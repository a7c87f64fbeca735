"""A two-wheeled rover that steers round obstacles. Run `midge flash --library`, and copy this file to main.py.

It is written for an OpenMV camera that faces forward. On another board, change `open_camera` and WHEEL_PINS.
It turns times into distances by its own speed, and heads for the gap that is nearest to the way it started.
"""

import math
import time
from collections import namedtuple

import csi
from machine import PWM, Pin

import midge_core

WIDTH, HEIGHT = 160, 120
BEARINGS_RAD = (-0.43, -0.23, 0, 0.23, 0.43)  # of the sectors, in a view 60° wide
HALF_SECTOR_RAD = 0.11
WHEEL_PINS, MOTOR_HZ = ("P7", "P8"), 1000  # left and right
TOP_M_PER_S, LAG_S = 1.4, 0.2  # a wheel's speed at full power, and how the speed lags the power; rough values do
TRACK_M, HALF_WIDTH_M = 0.25, 0.2  # between the wheels, and half the body with some to spare
STOP_M, FULL_M = 0.35, 2.8  # no power with less room than this, and full power with this much
CREEP = 0.2  # the least power until then, which keeps it moving enough to see
START_M, FAR_M = 1.5, 3.5  # the room that it must be given, and the most that counts
LEAST_M_PER_S = 0.2  # any slower, and the picture shows too little
SHRINK_S, GROW_M_PER_S = 0.05, 3.0  # it believes bad news quickly, and good news slowly
POWER_PER_S = 1.0  # how fast the power rises, and falls when it cannot see
TURN_PER_S, MAX_TURN_RAD_PER_S = 2.5, 0.8
AIM_M = 2.5  # it aims at its starting line, this far ahead
DETOUR_M_PER_RAD, SWERVE_M_PER_RAD = 1.5, 0.5  # the room that it takes to leave the aim, and to change its mind
SHY_M, SHY_RAD = 1.5, 0.3  # it leans away from what is nearer than this, by up to this
HUNG_MS = 200

State = namedtuple("State", "power turn_rad_per_s way_rad speed_m_per_s heading_rad right_m ranges_m sectors_s")
START = State(0.0, 0.0, 0.0, 0.0, 0.0, 0.0, [START_M] * len(BEARINGS_RAD), None)
UNKNOWN_S = (float("nan"),) * len(BEARINGS_RAD)
POWER_PER_TURN_S = TRACK_M / 2 / TOP_M_PER_S


def clamped(value, limit):
    return min(max(value, -limit), limit)


def turned(ranges_m, turn_rad):
    """As the rover turns, each sector takes over from its neighbour."""
    beside_m = ranges_m[1:] + ranges_m[-1:] if turn_rad > 0 else ranges_m[:1] + ranges_m[:-1]
    share = min(abs(turn_rad) / (2 * HALF_SECTOR_RAD), 1)
    return [range_m + share * (beside_m[sector] - range_m) for sector, range_m in enumerate(ranges_m)]


def next_range_m(range_m, ttc_s, speed_m_per_s, step_s):
    range_m -= speed_m_per_s * step_s
    if math.isnan(ttc_s) or speed_m_per_s < LEAST_M_PER_S:
        return range_m
    more_m = (min(ttc_s * speed_m_per_s, FAR_M) if ttc_s > 0 else FAR_M) - range_m
    return range_m + min(more_m * step_s / (SHRINK_S + step_s), (speed_m_per_s + GROW_M_PER_S) * step_s)


def room_m(ranges_m, way_rad):
    """How far the whole body could go that way."""
    return min(
        range_m
        for sector, range_m in enumerate(ranges_m)
        if range_m * max(abs(BEARINGS_RAD[sector] - way_rad) - HALF_SECTOR_RAD, 0) < HALF_WIDTH_M
    )


def best_way_rad(ranges_m, aim_rad, last_rad):
    """The sector with the most room for the least detour, and then a little away from what is near beside it."""

    def worth_m(sector):
        way_rad = BEARINGS_RAD[sector]
        toll_m = DETOUR_M_PER_RAD * abs(way_rad - aim_rad) + SWERVE_M_PER_RAD * abs(way_rad - last_rad)
        return (ranges_m[sector] + room_m(ranges_m, way_rad)) / 2 - toll_m

    best = max(range(len(ranges_m)), key=worth_m)
    way_rad = BEARINGS_RAD[best] + clamped(aim_rad - BEARINGS_RAD[best], HALF_SECTOR_RAD) / 2
    left_m, right_m = min(ranges_m[:best], default=SHY_M), min(ranges_m[best + 1 :], default=SHY_M)
    return way_rad + SHY_RAD * (min(right_m, SHY_M) - min(left_m, SHY_M)) / SHY_M


def control(state, sectors_s, step_s):
    """The next state. Its power is from 0 to 1, and its angles are positive to the right."""
    speed_m_per_s = state.speed_m_per_s + (state.power * TOP_M_PER_S - state.speed_m_per_s) * step_s / (LAG_S + step_s)
    heading_rad = state.heading_rad + state.turn_rad_per_s * step_s
    right_m = state.right_m + speed_m_per_s * math.sin(heading_rad) * step_s
    new_s = sectors_s if sectors_s is not state.sectors_s else UNKNOWN_S  # a repeated frame repeats the answer
    ranges_m = turned(state.ranges_m, heading_rad - state.heading_rad)
    ranges_m = [next_range_m(ranges_m[at], ttc_s, speed_m_per_s, step_s) for at, ttc_s in enumerate(new_s)]
    way_rad = best_way_rad(ranges_m, -math.atan(right_m / AIM_M) - heading_rad, state.way_rad)
    turn_rad_per_s = clamped(TURN_PER_S * way_rad, MAX_TURN_RAD_PER_S)

    # Darkness, a blank wall or a frozen picture may hide something very near.
    power = state.power + (-POWER_PER_S if math.isnan(new_s[len(new_s) // 2]) else POWER_PER_S) * step_s
    share = (room_m(ranges_m, 0) - STOP_M) / (FULL_M - STOP_M)
    most = min(CREEP + (1 - CREEP) * share, 1 - abs(turn_rad_per_s) * POWER_PER_TURN_S) if share > 0 else 0.0
    power = max(min(power, most), 0.0)
    turn_rad_per_s = clamped(turn_rad_per_s, power / POWER_PER_TURN_S)  # neither wheel runs backward
    return State(power, turn_rad_per_s, way_rad, speed_m_per_s, heading_rad, right_m, ranges_m, sectors_s)


def wheel_powers(state):
    """Left and right, from 0 to 1."""
    difference = state.turn_rad_per_s * POWER_PER_TURN_S
    return state.power + difference, state.power - difference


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
    wheels = [PWM(Pin(pin), freq=MOTOR_HZ, duty_u16=0) for pin in WHEEL_PINS]
    try:
        next_frame, contact = open_camera(), midge_core.TimeToContact(WIDTH, HEIGHT, sectors=len(BEARINGS_RAD))
        state, last_us = START, time.ticks_us()
        while True:
            frame, t_us = next_frame(), time.ticks_us()
            contact.update(frame, t_us)
            state, last_us = control(state, contact.sectors_s, time.ticks_diff(t_us, last_us) / 1e6), t_us
            for side, power in enumerate(wheel_powers(state)):
                wheels[side].duty_u16(int(power * 65535))
    finally:
        for wheel in wheels:
            wheel.duty_u16(0)  # a program that has failed must not leave the motors running


if __name__ == "__main__":
    main()
