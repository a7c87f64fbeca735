"""Frames, weights and event streams, with extreme values likely."""

import cv2
import numpy as np
from hypothesis import strategies as st

from midge.corners.weights_file import LIMITS
from midge.events import from_columns
from midge_core.weights import TRAINED

randoms = st.integers(0, 2**32).map(np.random.default_rng)


@st.composite
def frames(draw, max_side=90):
    random, shape = draw(randoms), [draw(st.integers(18, max_side)) for _ in range(2)]
    noise = random.integers(0, 256, shape, np.uint8)
    blobs = cv2.GaussianBlur(noise, (0, 0), 1.2)
    black_and_white = [(image > 127) * np.uint8(255) for image in (noise, blobs)]
    return draw(st.sampled_from([noise, blobs, *black_and_white, noise >> 6, np.full_like(noise, noise[0, 0])]))


@st.composite
def weights(draw):
    random, limits = draw(randoms), np.concatenate(list(LIMITS.values()))
    anything = random.integers(-limits, limits + 1)
    gentle = np.where(limits > 10, anything // 64, anything)
    return tuple(np.array(draw(st.sampled_from([TRAINED, gentle, anything, np.sign(anything) * limits]))).tolist())


@st.composite
def streams(draw, max_count=400):
    """Events on a 2048×2048 sensor, crowded enough to form groups."""
    random, count = draw(randoms), draw(st.integers(1, max_count))
    side = draw(st.sampled_from([2, 4, 8, 20]))
    corner = [draw(st.sampled_from([0, 1000, 2048 - side])) for _ in "xy"]
    gaps_us = draw(
        st.sampled_from([[0], [0, 0, 1], [0, 1, 2, 9], [0, 25, 49, 50, 51], [0, 2, 5, 5, 300, 3600 * 10**6]])
    )
    start_us = draw(st.sampled_from([0, -500, 2**31 - 100, 2**32 - 100, 2**62]))
    x, y = random.integers(0, side, (2, count)) + np.reshape(corner, (2, 1))
    return from_columns(start_us + random.choice(gaps_us, count).cumsum(), x, y, random.integers(0, 2, count))


def crowded_events(count, seed=0):
    """On a 64×64 sensor, with about half of them in groups."""
    random = np.random.default_rng(seed)
    return from_columns(random.integers(0, 3, count).cumsum(), *random.integers(0, (12, 12, 2), (count, 3)).T)
