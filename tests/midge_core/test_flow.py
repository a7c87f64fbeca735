"""The kernels and the filter against their textbook forms."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import midge
from midge_core import _kernels, expansion
from midge_core.flow import OpticFlow, words
from tests import strategies
from tests.approaches import approach, noisy, view
from tests.oracles import optic_flow as oracle


@given(strategies.frames())
def test_the_pyramid_is_means_of_four(frame):
    levels = [frame]
    for _ in range(_kernels.LEVELS):
        levels.append(oracle.halved(levels[-1]))
    expected = [0] * 3 + np.concatenate([level.ravel() for level in levels[1:]]).tolist()
    pyramid = bytearray(len(expected))
    _kernels.build_pyramid(pyramid, 3, frame, frame.shape[0] << 16 | frame.shape[1])
    assert list(pyramid) == expected


@given(strategies.frames())
def test_doubling_is_bilinear(frame):
    region = frame[2:-1, 3:]
    expected = cv2.resize(np.float32(region), None, fx=2, fy=2)
    doubled, size = np.empty(expected.shape, np.uint8), expected.shape[0] << 16 | expected.shape[1]
    _kernels.crop_doubled(doubled, frame, np.int32([2 * frame.shape[1] + 3, frame.shape[1], size]))
    assert np.abs(doubled - expected).max() <= 0.5


@pytest.mark.parametrize(("ttc_frames", "right_px", "down_px"), [(40, 0, 0), (15, 0.3, -0.6), (25, 2.4, 1.7)])
def test_vectors_and_time_to_contact_are_the_papers(ttc_frames, right_px, down_px):
    frames = noisy([view(1), view(ttc_frames / (ttc_frames + 1), right_px, down_px)])
    estimator = midge.TimeToContact(fps=1)
    ours = [estimator.update(frame) for frame in frames][1]
    theirs = oracle.flow_vectors(*frames, estimator.vectors[:, :2])
    assert len(theirs) == len(estimator.vectors) >= 15
    assert np.median(np.linalg.norm(theirs - estimator.vectors, axis=1)) < 0.1
    assert ours.ttc_s == pytest.approx(oracle.time_to_contact(theirs), rel=0.05)
    assert ours.ttc_s == pytest.approx(ttc_frames, rel=0.02)
    assert (ours.flow_x, ours.flow_y) == pytest.approx((right_px, down_px), abs=0.05)


@given(strategies.randoms, st.integers(0, 10), st.sampled_from([0.001, 0.02, 0.2]))
def test_the_fit_recovers_an_affine_field_among_outliers(random, outliers, size):
    slopes = np.eye(2) * random.uniform(-size, size) + random.uniform(-1, 1, (2, 2)) * min(size / 4, 0.005)
    places, slide = random.uniform(-100, 100, (36, 2)), random.uniform(-8, 8, 2)
    flows = slide + places @ slopes.T + random.normal(0, 0.01, places.shape)
    flows[random.choice(36, outliers, replace=False)] += random.choice([-1, 1], (outliers, 2)) * 3
    weights = random.integers(300, 1000, (36, 1)) * [1, 0.2, 1]
    vectors, model = np.rint(np.c_[places * 1024, flows * 1024, weights]).astype(np.int32), words(_kernels.MODEL_WORDS)
    assert 36 - outliers - _kernels.fit_affine(vectors, 36, model) in (0, 1)
    assert model[_kernels.ZOOM] / 2**_kernels.SLOPE_BITS == pytest.approx(slopes.trace() / 2, abs=2e-4)
    assert np.array(model[:2]) / 2**_kernels.SLIDE_BITS == pytest.approx(slide, abs=0.02 + size / 5)


@given(strategies.randoms)
def test_the_zoom_filter_is_a_kalman_filter(random):
    zooms, variances, strides = (
        random.uniform(0.01, 0.02, 20),
        random.uniform(1e-8, 1e-6, 20),
        random.uniform(0.5, 2, 20),
    )
    ours = expansion.ZoomFilter(0.01, zooms[0], variances[0])
    theirs = oracle.zoom_filter(0.01, zooms, variances, strides, expansion.SHARED_NOISE, expansion.FIRST_ACCELERATION)
    for index, expected in enumerate(theirs, 1):
        ours.update(zooms[index], variances[index], strides[index])
        assert (ours.zoom, ours.variance) == pytest.approx(expected, rel=1e-6, abs=0)


def test_points_that_are_where_they_were_guessed_need_no_pyramid():
    flow, efforts = OpticFlow(160, 120), []
    for frame in approach()[0][:10]:
        flow.track(frame.tobytes())
        efforts.append(flow.state[_kernels.SPENT])
    assert max(efforts[3:]) <= 4 * _kernels.MAX_VECTORS + 16  # one patch for each, and a second for a few
    assert flow.count >= 30


def test_a_buffer_of_the_wrong_size_is_refused():
    with pytest.raises(ValueError, match="19199 bytes, not 19200"):
        OpticFlow(160, 120).track(bytes(19199))
