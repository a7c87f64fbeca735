import itertools

import numpy as np
import pytest
from hypothesis import assume, given

import midge
from midge.corners.quality import fitness, harris_corners, quality
from midge_core.weights import TRAINED
from tests import strategies
from tests.oracles import act_corner as oracle
from tools.photos import photo_files


@pytest.fixture(scope="module")
def unseen(shared):
    return [next(midge.read(file, resize=(160, 120)).frames()).pixels for file in photo_files(held_out=True)]


def assert_follows(pool, frame, weights):
    finder = midge.CornerFinder(weights)
    corners = set(map(tuple, finder.process(frame).tolist()))
    allowed, required = oracle.allowed_and_required(pool)
    assert required <= corners
    assert len(required) <= finder.found <= len(corners & allowed)
    if finder.found == 25:
        assert not any(oracle.overlap(a, b) for a, b in itertools.combinations(corners, 2))


@given(strategies.frames(), strategies.weights())
def test_the_kernel_follows_the_literal_transcription(frame, weights):
    pool, tied = oracle.refined_pool(frame, weights)
    assume(not tied)
    assert_follows(pool, frame, weights)


def test_the_kernel_follows_the_literal_transcription_on_photos(unseen):
    pools = [(*oracle.refined_pool(frame, TRAINED), frame) for frame in unseen[::4]]
    clear = [(pool, frame) for pool, tied, frame in pools if not tied]
    assert len(clear) > 15
    for pool, frame in clear:
        assert_follows(pool, frame, TRAINED)


@given(strategies.frames(), strategies.weights())
def test_there_are_always_25_places_inside_the_frame(frame, weights):
    corners = midge.find_corners(frame, weights)
    assert corners.shape == (25, 2)
    assert (corners >= 2).all() and (corners < np.subtract(frame.shape[::-1], 2)).all()


def test_a_blank_frame_gives_the_grid_and_counts_no_corner():
    finder = midge.CornerFinder()
    assert len(np.unique(finder.process(np.full((120, 160), 90, np.uint8)), axis=0)) == 25
    assert finder.found == 0


def test_quality_on_unseen_photos(unseen):
    assert quality(unseen, midge.find_corners) >= 0.7


def test_the_quality_scale_runs_from_random_places_to_harris(unseen):
    random = np.random.default_rng(1)
    assert quality(unseen, harris_corners) == pytest.approx(1)
    assert quality(unseen, lambda _: random.integers(0, (160, 120), (25, 2), np.int32)) == pytest.approx(0, abs=0.03)


def test_fitness_counts_no_pixel_twice():
    corners = np.array([[5, 5], [5, 5], [7, 5], [0, 0]], np.int32)
    assert fitness(np.ones((20, 20), np.float32), corners, np.zeros((20, 20), bool)) == 25 + 10 + 9


def test_views_and_read_only_frames_give_what_their_copies_give():
    frame = np.random.default_rng(0).integers(0, 256, (200, 200), np.uint8)
    frame.flags.writeable = False
    for view in (frame, frame[10:130, 20:180], frame[::-1], frame.T):
        assert np.array_equal(midge.find_corners(view), midge.find_corners(view.copy()))


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (np.zeros((120, 160, 3), np.uint8), "2-D"),
        (np.zeros((120, 160)), "float64"),
        (np.zeros((17, 160), np.uint8), "160x17"),
        (np.zeros((20, 8193), np.uint8), "8192"),
        (None, "NoneType"),
    ],
)
def test_a_bad_frame_is_refused(frame, cause):
    with pytest.raises(midge.InputError, match=cause):
        midge.find_corners(frame)
