"""Takes lens distortion and rotation out of flow vectors, as section IV-B assumes, and fits again."""

from array import array

import cv2
import numpy as np
from numpy.typing import NDArray

from midge.camera import Camera
from midge_core._kernels import MODEL_WORDS, PIXEL_BITS, VECTOR_WORDS, fit_affine
from midge_core.flow import MAX_WORKING_SIDE, OpticFlow, words

PIXEL = 1 << PIXEL_BITS
MAX_FLOW_PX = 128


def vectors_px(flow: OpticFlow) -> NDArray[np.float64]:
    """Rows of x, y, u, v in the frame's own pixels."""
    vectors = _rows(flow)[:, :4].astype(np.float64) * (flow.scale / PIXEL)
    vectors[:, :2] += flow.centre
    return vectors


def _rows(flow: OpticFlow) -> NDArray[np.int32]:
    return np.frombuffer(flow.vectors, np.int32).reshape(-1, VECTOR_WORDS)[: flow.count]


def corrected_model(flow: OpticFlow, camera: Camera, turn_rad: NDArray[np.float64]) -> "array[int]":
    """The fit that a pinhole camera would give if it had not turned by the rotation vector `turn_rad`."""
    vectors = vectors_px(flow)
    rays = camera.undistort(np.concatenate([[flow.centre], vectors[:, :2], vectors[:, :2] + vectors[:, 2:]]))
    centre, starts, ends = rays[0], rays[1 : 1 + flow.count], rays[1 + flow.count :]
    rotation = cv2.Rodrigues(turn_rad)[0]
    turned = ends @ rotation[:, :2].T + rotation[:, 2]
    focal_px = np.array([camera.fx, camera.fy]) / flow.scale
    places, flows = (starts - centre) * focal_px, (turned[:, :2] / turned[:, 2:] - starts) * focal_px
    # A fisheye's rim lies farther out than the kernel's numbers reach.
    usable = ((np.abs(places) <= MAX_WORKING_SIDE / 2) & (np.abs(flows) <= MAX_FLOW_PX)).all(axis=1)
    rows, model = _rows(flow)[usable], words(MODEL_WORDS)
    rows[:, :2], rows[:, 2:4] = np.rint(places[usable] * PIXEL), np.rint(flows[usable] * PIXEL)
    fit_affine(rows, len(rows), model)
    return model
