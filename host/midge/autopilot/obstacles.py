"""From times to contact across the view, and the vehicle's speed, to ranges round the vehicle."""

import math

import numpy as np
from numpy.typing import NDArray

from midge.autopilot.mount import Rotation
from midge.camera import Camera

Floats = NDArray[np.float64]
# Bins go clockwise from straight ahead, all the way round. PX4 reads 360 / BIN_DEG of them, however many a message
# holds, and misplaces them unless they line up with its own.
BINS, BIN_DEG = 72, 5
MIN_RANGE_M, MAX_RANGE_M = 0.1, 10.0  # constant, since PX4 takes another longest range for another sensor
MIN_SPEED_M_S = 0.2  # an autopilot's velocity may be off by half of this
HOVER_S = 20.0  # a sector that shows no expansion is taken to be at least this far from contact
MAX_MOUNT_TILT_DEG = 20
MAX_TILT_DEG = 35  # with the vehicle's own; past this the sectors are of the ground or the sky
SAMPLES_A_SECTOR = 32


def is_level(rotation: Rotation, within_deg: float) -> bool:
    """Whether the image's columns are upright, either way up."""
    return bool(abs(rotation[2, 1]) >= math.cos(math.radians(within_deg)))


class Fan:
    """Which bins each sector covers. `mount` takes vectors from the camera's axes to the vehicle's."""

    def __init__(self, camera: Camera, mount: Rotation, sectors: int) -> None:
        self.sectors, self._mount = sectors, mount
        columns = (np.arange(sectors)[:, None] + np.linspace(0, 1, SAMPLES_A_SECTOR)) * camera.width / sectors - 0.5
        rays = camera.undistort(np.stack([columns, np.full_like(columns, (camera.height - 1) / 2)], axis=-1))
        per_depth = (rays @ mount[:, :2].T + mount[:, 2])[..., :2] @ [1, 1j]  # forward + i right; NaN off the lens
        heading = complex(mount[0, 2], mount[1, 2])  # bearings count from it here, so that none wraps
        bearings, seen = np.angle(per_depth / heading), np.isfinite(per_depth)
        lefts, rights = np.where(seen, bearings, np.inf).min(axis=1), np.where(seen, bearings, -np.inf).max(axis=1)
        bins = np.angle(np.exp(1j * np.radians(BIN_DEG * np.arange(BINS))) / heading)[:, None]
        half_bin, slack = math.radians(BIN_DEG / 2), 1e-6
        in_view = (bins >= lefts.min() - slack) & (bins <= rights.max() + slack)
        self._covers = in_view & (bins + half_bin > lefts + slack) & (bins - half_bin < rights - slack)
        order = np.argsort(bearings[seen])
        self._range_per_depth = np.interp(bins[:, 0], bearings[seen][order], np.abs(per_depth)[seen][order])

    def ranges_m(self, times_s: Floats, motion: tuple[Floats, Rotation] | None) -> Floats:
        """For each bin: inf if it is clear up to MAX_RANGE_M, and NaN if that is unknown."""
        unknown = np.full(BINS, np.nan)
        if motion is None:
            return unknown
        velocity_m_s, camera_to_world = motion[0], motion[1] @ self._mount
        speed_m_s = velocity_m_s @ camera_to_world[:, 2]
        if speed_m_s < MIN_SPEED_M_S or not is_level(camera_to_world, MAX_TILT_DEG):
            return unknown
        depths_m = np.where(times_s > 0, times_s * speed_m_s, np.nan)  # what recedes may be at any distance
        if speed_m_s * HOVER_S < MAX_RANGE_M:
            depths_m[np.isinf(depths_m)] = np.nan
        known = self._covers & ~np.isnan(depths_m)
        nearest_m = np.where(known, depths_m, np.inf).min(axis=1) * self._range_per_depth
        all_known = known.any(axis=1) & (known == self._covers).all(axis=1)
        return np.where(nearest_m <= MAX_RANGE_M, nearest_m, np.where(all_known, np.inf, np.nan))
