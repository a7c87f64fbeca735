"""Filters the image's expansion over time, without assuming that the speed is constant.

A zoom is the distance covered in one interval over the distance that is left, so it is 1 / eq. 6's time to contact,
counted in intervals. Everything here is per interval, so it acts alike at any frame rate.
"""

import math

STEADY, AGILE = 2e-4, 1.5e-2  # how fast each filter lets the acceleration change, as a share of the speed
FIRST_ACCELERATION = 6  # in those units
SLOWEST_ZOOM = 2e-3  # from rest, the speed may change as if it were this
SHARED_NOISE = 0.4  # of a zoom's variance comes from each of its frames, and so recurs, negated, in the next zoom
MEMORY = 0.9  # of the evidence for each filter
MAX_SURPRISE = 16  # in variances; past it the motion has changed at once, and the past is dropped


class ZoomFilter:
    """A Kalman filter on the zoom, its change by acceleration, and the last frame's noise.

    With that noise in the state, slow motion is in effect measured over a baseline of many frames.
    """

    def __init__(self, agility: float, zoom: float, variance: float) -> None:
        self._agility = agility
        self.zoom, self._change, self._noise = zoom, 0.0, 0.0
        self.evidence = 0.0
        spread = FIRST_ACCELERATION * agility * max(abs(zoom), SLOWEST_ZOOM)
        shared = SHARED_NOISE * variance
        self.variance = variance
        self._covariance = 0.0, spread * spread, -shared, 0.0, shared  # of pairs of z, c and n: zc, cc, zn, cn, nn

    def update(self, measured: float, variance: float, stride: float) -> float:
        """`stride` is this interval over the last one. Returns the squared surprise, in variances."""
        zc, cc, zn, cn, nn = self._covariance
        # The same speed is a larger zoom once less distance is left.
        growth = (1 + measured) * stride
        change_growth = growth * stride
        zoom, change = growth * (self.zoom + stride * self._change), change_growth * self._change
        drift = self._agility * max(abs(measured), SLOWEST_ZOOM)
        drift *= drift
        zz = growth * growth * (self.variance + stride * (2 * zc + stride * cc)) + drift
        zc = growth * change_growth * (zc + stride * cc) + drift
        cc = change_growth * change_growth * cc + drift
        zn, cn = growth * (zn + stride * cn), change_growth * cn

        # measured = zoom + this frame's noise - the last frame's + noise of its own
        shared = SHARED_NOISE * variance
        with_zoom, with_change = zz - zn, zc - cn
        spread = max(with_zoom - zn + nn, 0.0) + variance - shared  # a board's floats have only 24 bits
        error = measured - zoom + self._noise
        zoom_gain, change_gain, noise_gain = with_zoom / spread, with_change / spread, shared / spread
        self.zoom, self._change, self._noise = (
            zoom + zoom_gain * error,
            change + change_gain * error,
            noise_gain * error,
        )
        self.variance = zz - zoom_gain * with_zoom
        self._covariance = (
            zc - zoom_gain * with_change,
            cc - change_gain * with_change,
            -zoom_gain * shared,
            -change_gain * shared,
            shared - noise_gain * shared,
        )
        surprise = error * error / spread
        self.evidence = MEMORY * self.evidence - (surprise + math.log(spread)) / 2
        return surprise


class Expansion:
    """Blends a filter for steady speed with one for changing speed, by how well each has predicted of late."""

    def __init__(self) -> None:
        self._filters: tuple[ZoomFilter, ZoomFilter] | None = None

    def update(self, measured: float, variance: float, stride: float) -> "tuple[float, float]":
        """Returns the zoom and its variance."""
        if self._filters:
            steady, agile = self._filters
            if min(steady.update(measured, variance, stride), agile.update(measured, variance, stride)) < MAX_SURPRISE:
                share = 1 / (1 + math.exp(min(agile.evidence - steady.evidence, 30)))
                apart = steady.zoom - agile.zoom
                variance = share * steady.variance + (1 - share) * (agile.variance + share * apart * apart)
                return agile.zoom + share * apart, variance
        self._filters = ZoomFilter(STEADY, measured, variance), ZoomFilter(AGILE, measured, variance)
        return measured, variance
