"""Simulated patterned floors that slide under a 160×120 camera."""

import cv2
import numpy as np

from midge_core._kernels import INLIERS, SLIDE_BITS, SLIDE_X, SLIDE_Y
from midge_core.flow import OpticFlow
from tests.approaches import noisy, wall

PLACES = (np.arange(320) / 2 - 79.75) + 1j * (np.arange(240)[:, None] / 2 - 59.75)  # two samples a pixel each way


def line(periods, period_px):
    return np.clip(1.25 - np.abs(periods - np.rint(periods)) * period_px, 0, 1)


def square(periods, period_px):
    return np.clip(np.sin(2 * np.pi * periods) * period_px / 3, -1, 1)


PATTERNS = {
    "tiles": lambda a, b, px: 190 - 110 * np.maximum(line(a, px), line(b, px)),
    "checks": lambda a, b, px: 128 + 70 * square(a, px) * square(b, px),
    "bricks": lambda a, b, px: 90 + 100 * np.maximum(line(a / 2 + np.floor(b) / 2, 2 * px), line(b, px)),
    "dots": lambda a, b, px: 128 + 35 * (np.cos(2 * np.pi * a) + np.cos(2 * np.pi * b)),
    "stripes": lambda a, b, px: 128 + 70 * square(a, px),
    "plain": lambda a, b, px: np.full(a.shape, 128.0),
}


def floor(pattern, period_px, angle_rad, steps_px, dirt=0.0):
    """`steps_px` are the flows, as complex numbers. `dirt` is the contrast of a texture that does not repeat."""
    views = []
    for moved in np.cumsum([0, *steps_px]):
        places = (PLACES - moved).astype(np.complex64)
        turned = places * np.complex64(np.exp(-1j * angle_rad) / period_px)
        view = PATTERNS[pattern](turned.real, turned.imag, period_px)
        if dirt:
            stains = cv2.remap(
                wall(), 2 * places.real + 400, 2 * places.imag + 300, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT
            )
            view += dirt * (stains - 125.0)
        views.append(cv2.resize(view, (160, 120), interpolation=cv2.INTER_AREA))
    return noisy(np.array(views))


def flows_px(frames):
    """The point tracker's own, from frame 1 on, as complex numbers."""
    tracker, flows = OpticFlow(160, 120), []
    for frame in frames:
        tracker.track(frame.tobytes())
        flows.append(complex(tracker.state[SLIDE_X], tracker.state[SLIDE_Y]) if tracker.state[INLIERS] else np.nan)
    return np.array(flows[1:]) / 2**SLIDE_BITS


def shares(flows, steps_px):
    """Of the flows that are right, and wrong."""
    errors_px = np.abs(flows - steps_px)
    return np.mean(errors_px <= 0.3), np.mean(errors_px > 0.3)
