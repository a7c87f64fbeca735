"""A rover that brakes before it touches, with no host. Run `midge flash --library`, and copy this file to main.py.

It is written for an OpenMV camera that faces forward. On another board, change `open_camera` and MOTOR_PIN.
"""

import math
import time

import csi
from machine import PWM, Pin

import midge_core

WIDTH, HEIGHT = 160, 120
MOTOR_PIN, MOTOR_HZ = "P7", 1000
STOP_S, CLEAR_S = 0.7, 2.0  # no power this near to contact, and full power this far from it
SIGMAS = 2  # it acts on the soonest contact that the estimate allows
CREEP = 0.15  # the most power when it cannot see; 0 makes it stop
RISE_PER_FRAME = 0.02  # it speeds up gently, and slows at once


def allowed_power(estimate):
    """From 0 to 1."""
    divergence_per_s = estimate.divergence_per_s + SIGMAS * estimate.divergence_sigma_per_s
    if divergence_per_s <= 0:
        return 1.0
    return min(max((2 / divergence_per_s - STOP_S) / (CLEAR_S - STOP_S), 0.0), 1.0)


def next_power(power, estimate):
    if math.isnan(estimate.ttc_s):  # darkness or a blank wall, which may be very near: never speed up
        return min(power, CREEP)
    return min(power + RISE_PER_FRAME, allowed_power(estimate))


def open_camera():
    """Returns a function that waits for the next frame, and gives it as one grey byte a pixel."""
    camera = csi.CSI()
    camera.reset()
    camera.pixformat(csi.GRAYSCALE)
    camera.framesize(csi.QQVGA)
    return lambda: camera.snapshot().bytearray()


def main():
    motor, power = PWM(Pin(MOTOR_PIN), freq=MOTOR_HZ, duty_u16=0), 0.0
    try:
        next_frame, contact = open_camera(), midge_core.TimeToContact(WIDTH, HEIGHT)
        while True:
            power = next_power(power, contact.update(next_frame(), time.ticks_us()))
            motor.duty_u16(int(power * 65535))
    finally:
        motor.duty_u16(0)  # a program that has failed must not leave the motor running


if __name__ == "__main__":
    main()
