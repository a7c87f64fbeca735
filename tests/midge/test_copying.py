"""A job that is pickled or copied in mid-stream goes on as the original does, and leaves the original alone."""

import copy
import functools
import pickle

import numpy as np
import pytest

import midge
from midge.app.statistics import INTERVALS
from tests.approaches import approach
from tests.flights import CAMERA, SHAPES, Flight, markers_of
from tests.midge.intruders.scenes import SIZE, simulated
from tests.midge.markers.scenes import BOOK, SENSOR, led, scene_of

BODY = markers_of(next(iter(SHAPES.values())))
WAYS = {"pickle": lambda job: pickle.loads(pickle.dumps(job)), "deepcopy": copy.deepcopy, "copy": copy.copy}


@functools.cache
def blinks():
    unknown = midge.Marker(-1, (700, 1100))
    return scene_of(led(BOOK[3], 40, 40, vx=100), led(unknown, 110, 80), duration_us=200_000).events()


def yard():
    return simulated("pan")[1]


def tracker():
    return midge.MarkerTracker(SENSOR.width, SENSOR.height)


def rows(job, packet):
    return [job.process(packet)]


def rows_and_tracks(job, packet):
    return [job.process(packet), job.tracks()]


def poses_and_outcomes(job, packet):
    return [job.process(packet), np.array(list(job.outcomes()["drone"].values()))]


def rows_and_corners(job, packet):
    return [job.process(packet), job.corners, np.array(job.background_px_per_s)]


def histograms(job, packet):
    job.process(packet)
    return [job.density(), *map(job.counts, INTERVALS)]


def frames():
    return approach(rough=True)[0][40:49]


def estimates(job, frames):
    return [np.nan_to_num([job.update(frame) for frame in frames]), job.vectors]


def corners(job, frames):
    return [np.array([job.process(frame) for frame in frames]), job.is_corner]


# How to make the job, its input, and what it gives for a packet.
JOBS = {
    "filter": (lambda: midge.LabelingFilter(SENSOR.width, SENSOR.height), blinks, rows),
    "corners": (midge.CornerFinder, frames, corners),
    "time to contact": (lambda: midge.TimeToContact(30, camera=midge.Camera.from_fov(60, 160, 120)), frames, estimates),
    "markers": (tracker, blinks, rows_and_tracks),
    "pose": (lambda: midge.PoseEstimator(CAMERA, BODY), lambda: Flight(0).rows(BODY, 100_000), poses_and_outcomes),
    "intruders": (lambda: midge.IntruderMonitor(*SIZE, 0.8), yard, rows_and_corners),
    "intruders with a gyro": (
        lambda: midge.IntruderMonitor(*SIZE, imu=np.array_split(simulated("pan")[0].imu(), 20)),
        yard,
        rows_and_corners,
    ),
    "paper": (lambda: midge.IntruderMonitor(*SIZE, 0.5, preset="paper"), yard, rows_and_corners),
    "corner events": (lambda: midge.CornerEventDetector(*SIZE), yard, rows),
    "features": (midge.FeatureTracker, lambda: midge.CornerEventDetector(*SIZE).process(yard()), rows),
    "statistics": (lambda: midge.EventStatistics(SENSOR.width, SENSOR.height), blinks, histograms),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", JOBS)
def test_a_copy_and_its_original_both_go_on_as_if_there_were_no_other(name, way):
    make, stream, feed = JOBS[name]
    before, *after = np.array_split(stream(), 3)
    untouched, original = make(), make()
    feed(untouched, before)
    feed(original, before)
    duplicate = WAYS[way](original)
    for packet in after:
        expected = feed(untouched, packet)
        assert len(expected[0])
        for job in (duplicate, original):
            assert [part.tolist() for part in feed(job, packet)] == [part.tolist() for part in expected]


@pytest.mark.parametrize("way", WAYS)
def test_a_monitor_that_draws_from_a_stream_refuses_and_takes_nothing_from_it(way):
    packets = (packet for packet in [simulated("pan")[0].imu()])
    with pytest.raises(TypeError, match=r"cannot be pickled or copied; give imu=list"):
        WAYS[way](midge.IntruderMonitor(*SIZE, imu=packets))
    assert len(list(packets)) == 1


@pytest.mark.parametrize("way", WAYS)
def test_a_job_on_a_board_or_a_gyro_file_refuses(way, tmp_path):
    with midge.connect("virtual") as board:
        on_events = [kind(64, 64, board=board) for kind in (midge.LabelingFilter, midge.MarkerTracker)]
        for job in (*on_events, midge.CornerFinder(board=board), midge.TimeToContact(board=board)):
            with pytest.raises(TypeError, match="the board on the virtual port cannot be pickled or copied"):
                WAYS[way](job)
    (tmp_path / "gyro.csv").write_text("0,0,0,0\n")
    with pytest.raises(TypeError, match="cannot be pickled or copied; pass gyro_rad_per_s"):
        WAYS[way](midge.TimeToContact(camera=CAMERA, gyro=tmp_path / "gyro.csv"))


def test_a_trackers_pickle_leaves_out_the_room_for_larger_sensors():
    job = tracker()
    job.process(blinks())
    assert len(pickle.dumps(job)) < 2 << 20
