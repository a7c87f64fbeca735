"""Where a track will be: constant acceleration (3.8.2 to 3.8.4), as a Kalman filter. Lengths are px, and times ms.

Both axes share one covariance, p00 to p22. The process noise, `jerk`, grows while the residuals lean one way, so a
slow marker is smoothed and a swerving one is followed.
"""

import math

from midge.jit import step
from midge.markers.state import Flash, Track

SPEED_PER_RADIUS = 1.5  # px/ms; a new track's likely speed, for each px of radius
ACCELERATION = 0.1  # px/ms²; and its likely acceleration
LEAST_JERK, FIRST_JERK, MOST_JERK = 1e-8, 1e-5, 1e-1  # px²/ms⁵
JERK_DECAY, DRIFT_GAIN = 0.93, 0.3
FORGETS_US = 100_000  # blinks this far apart say nothing of the velocity at either
CALM_DRIFT = 1.0  # in variances of one residual; by chance the squared drift is a third of this


@step
def noise_px2(flash: Flash) -> float:
    """The variance of a flash's position. Few pixels place an LED coarsely, and so do scattered ones."""
    scatter = max(1 - flash.m00 / (math.pi * flash.radius_px**2), 0.0)
    return float(0.008 + (0.25 + scatter * flash.radius_px**2) / flash.m00)


@step
def start(track: Track, flash: Flash) -> None:
    track.t_us, track.x, track.y = flash.onset_us, flash.x, flash.y
    track.vx = track.vy = track.ax = track.ay = track.drift_x = track.drift_y = 0.0
    track.p00, track.p11, track.p22 = noise_px2(flash), (SPEED_PER_RADIUS * flash.radius_px) ** 2, ACCELERATION**2
    track.p01 = track.p02 = track.p12 = 0.0
    track.jerk = FIRST_JERK


@step
def position(track: Track, t_us: float) -> tuple[float, float]:
    dt = (t_us - track.t_us) * 1e-3
    return track.x + dt * (track.vx + dt / 2 * track.ax), track.y + dt * (track.vy + dt / 2 * track.ay)


@step
def variance_px2(track: Track, t_us: float) -> float:
    dt = abs(t_us - track.t_us) * 1e-3
    high = track.p12 + dt * (track.p22 / 4 + dt * track.jerk * 0.05)
    return float(track.p00 + dt * (2 * track.p01 + dt * (track.p11 + track.p02 + dt * high)))


@step
def _predict(track: Track, t_us: float) -> None:
    t_us = max(t_us, track.t_us)
    dt, jerk = (t_us - track.t_us) * 1e-3, track.jerk
    track.x, track.y = position(track, t_us)
    track.vx, track.vy = track.vx + dt * track.ax, track.vy + dt * track.ay
    track.p00 = variance_px2(track, t_us)
    track.p01 += dt * (track.p11 + track.p02 + dt * (1.5 * track.p12 + dt * (track.p22 / 2 + dt * jerk / 8)))
    track.p02 += dt * (track.p12 + dt * (track.p22 / 2 + dt * jerk / 6))
    track.p11 += dt * (2 * track.p12 + dt * (track.p22 + dt * jerk / 3))
    track.p12 += dt * (track.p22 + dt * jerk / 2)
    track.p22 += dt * jerk
    track.t_us = t_us


@step
def _adapt(track: Track, error_x: float, error_y: float, noise: float) -> None:
    track.drift_x += DRIFT_GAIN * (error_x - track.drift_x)
    track.drift_y += DRIFT_GAIN * (error_y - track.drift_y)
    surprise = (track.drift_x**2 + track.drift_y**2) / (CALM_DRIFT * (track.p00 + noise))
    track.jerk = min(max(track.jerk * (surprise**2 + 1 if surprise > 1 else JERK_DECAY), LEAST_JERK), MOST_JERK)
    if surprise > 2:  # a bounce or a jolt: what was known of the velocity no longer holds
        track.p00 += (surprise - 2) * noise
        track.p11 += (surprise - 2) * noise / 4


@step
def update(track: Track, flash: Flash, bias_px: float) -> None:
    """`bias_px` is how far off the flash may be because it is partly hidden or mixed with another."""
    if flash.onset_us - track.t_us > FORGETS_US:
        start(track, flash)
        return
    _predict(track, flash.onset_us)
    error_x, error_y, noise = flash.x - track.x, flash.y - track.y, noise_px2(flash) + bias_px**2
    _adapt(track, error_x, error_y, noise)
    p00, p01, p02, inverse = track.p00, track.p01, track.p02, 1 / (track.p00 + noise)
    k0, k1, k2 = p00 * inverse, p01 * inverse, p02 * inverse
    track.x, track.vx, track.ax = track.x + k0 * error_x, track.vx + k1 * error_x, track.ax + k2 * error_x
    track.y, track.vy, track.ay = track.y + k0 * error_y, track.vy + k1 * error_y, track.ay + k2 * error_y
    track.p00, track.p01, track.p02 = k0 * noise, k1 * noise, k2 * noise
    track.p11, track.p12, track.p22 = track.p11 - k1 * p01, track.p12 - k1 * p02, track.p22 - k2 * p02
