"""The ACT-CORNER paper's section IV as it is written, in floats, and the textbook forms of what midge adds."""

import cv2
import numpy as np

OFFSETS = np.mgrid[-5:6, -5:6].reshape(2, -1).T


def halved(image):
    height, width = np.array(image.shape) // 2
    return (image[: 2 * height, : 2 * width].reshape(height, 2, width, 2).sum(axis=(1, 3)) + 2) // 4


def window(image, centre):
    places = (centre + OFFSETS).astype(np.float32)
    return cv2.remap(image, places[None], None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)[0]


def lucas_kanade(before, after, point, levels=2):
    """The flow of one point."""
    flow = np.zeros(2)
    if levels:
        flow = 2 * lucas_kanade(halved(before), halved(after), (point - 0.5) / 2, levels - 1)
    before, after = np.float32(before), np.float32(after)
    gradients = np.array([window(before, point + step) - window(before, point - step) for step in np.eye(2)]).T / 2
    for _ in range(8):
        flow += np.linalg.lstsq(gradients, window(before, point) - window(after, point + flow))[0]
    return flow


def flow_vectors(before, after, points):
    """Section IV-A: rows of x, y, u, v, for the points that come back to where they were."""
    flows = [lucas_kanade(before, after, point) for point in points]
    backs = [lucas_kanade(after, before, point + flow) for point, flow in zip(points, flows, strict=True)]
    return np.hstack([points, flows])[np.linalg.norm(np.add(flows, backs), axis=1) < 0.5]


def time_to_contact(vectors):
    """Section IV-B: 20 fits of 5 vectors to eq. 9, the best of which gives eqs. 5 and 6."""
    random, rows = np.random.default_rng(0), np.c_[np.ones(len(vectors)), vectors[:, :2]]
    fits = []
    for flow in vectors[:, 2:].T:
        chosen = [random.choice(len(vectors), 5, replace=False) for _ in range(20)]
        trials = [np.linalg.lstsq(rows[five], flow[five])[0] for five in chosen]
        fits.append(min(trials, key=lambda trial, flow=flow: np.abs(rows @ trial - flow).sum()))
    return 2 / (fits[0][1] + fits[1][2])


def zoom_filter(agility, zooms, variances, strides, shared_share, first_acceleration):
    """A Kalman filter in matrices, on the zoom, its change, this frame's noise and the last frame's."""
    state, shared = np.array([zooms[0], 0, 0, 0]), shared_share * variances[0]
    covariance = np.diag([variances[0], (first_acceleration * agility * zooms[0]) ** 2, shared, 0])
    covariance[0, 2] = covariance[2, 0] = -shared
    seen = np.array([1, 0, 1, -1])
    for zoom, variance, stride in zip(zooms[1:], variances[1:], strides[1:], strict=True):
        growth = (1 + zoom) * stride
        step = np.array([[growth, growth * stride, 0, 0], [0, growth * stride, 0, 0], [0, 0, 0, 0], [0, 0, 1, 0]])
        state, covariance = step @ state, step @ covariance @ step.T
        covariance[:2, :2] += (agility * zoom) ** 2
        covariance[2, 2] = shared_share * variance
        gain = covariance @ seen / (seen @ covariance @ seen + (1 - 2 * shared_share) * variance)
        state, covariance = state + gain * (zoom - seen @ state), covariance - np.outer(gain, seen @ covariance)
        yield state[0], covariance[0, 0]
