"""OBSTACLE_DISTANCE, from made-up sectors and a loopback vehicle that reports its motion."""

import contextlib
import math
import time

import numpy as np
import pytest
from pymavlink.dialects.v20 import common as mavlink

import midge
from midge.autopilot import motion, steering
from midge.camera import Camera
from tests.midge.autopilot.test_steering import Source
from tests.midge.autopilot.vehicle import Vehicle

CAMERA = Camera.from_fov(62, 160, 120)  # its five sectors meet at ±6.9° and ±19.8°
UNKNOWN, CLEAR = 65535, 1001
NAN, INF = math.nan, math.inf


class Flight:
    def __init__(self, vehicle, autopilot):
        self.vehicle, self.autopilot, self.t_s = vehicle, autopilot, 0
        vehicle.wait()
        self.first_messages = vehicle.messages()

    def report(self, velocity_m_s, attitude_deg=(0, 0, 0), **sender):
        """Returns once midge has heard it."""
        listener, heard = self.autopilot._motion, []
        listener.hear = lambda message: (motion.Motion.hear(listener, message), heard.append(message.get_type()))
        self.vehicle.tell(
            mavlink.MAVLink_local_position_ned_message(0, 0, 0, 0, *velocity_m_s),
            mavlink.MAVLink_attitude_message(0, *np.radians(attitude_deg), 0, 0, 0),
            **sender,
        )
        deadline_s = time.monotonic() + 10
        while "ATTITUDE" not in heard:
            assert time.monotonic() < deadline_s
            time.sleep(0.005)

    def message(self, *times_s):
        self.t_s += 1
        dtype = [("t_s", "f8"), *((f"ttc_{sector}_s", "f4") for sector in range(len(times_s)))]
        self.autopilot.update(np.array([(self.t_s, *times_s)], dtype))
        (message,) = self.vehicle.messages("OBSTACLE_DISTANCE")
        return message

    def ranges_cm(self, *times_s):
        """The bins that are not unknown, by their bearing in degrees."""
        distances = self.message(*times_s).distances
        return {(5 * index + 180) % 360 - 180: cm for index, cm in enumerate(distances) if cm != UNKNOWN}


@pytest.fixture
def fly(monkeypatch):
    monkeypatch.setattr(motion, "MAX_AGE_S", 60)  # a busy machine must not make a report stale
    with contextlib.ExitStack() as stack:

        def start(**options):
            vehicle = stack.enter_context(Vehicle())
            options = {"autopilot": "px4", "send": "obstacles", "camera": CAMERA} | options
            return Flight(vehicle, stack.enter_context(midge.Autopilot(vehicle.url, Source(), **options)))

        yield start


def wall_cm(depth_m, bearings_deg, heading_deg=0):
    ranges_cm = {at: 100 * depth_m / math.cos(math.radians(at - heading_deg)) for at in bearings_deg}
    return pytest.approx(ranges_cm, abs=1)


@pytest.mark.parametrize("autopilot", ["ardupilot", "px4"])
def test_a_wall_is_ranges_along_each_bearing(fly, autopilot):
    (flight := fly(autopilot=autopilot)).report((1.5, 0, 0))
    assert flight.ranges_cm(2, 2, 2, 2, 2) == flight.ranges_cm(2) == wall_cm(3, range(-30, 31, 5))
    message = flight.message(2)
    assert (message.frame, message.increment, message.increment_f) == (mavlink.MAV_FRAME_BODY_FRD, 5, 5)
    assert (message.angle_offset, message.min_distance, message.max_distance + 1) == (0, 10, CLEAR)


def test_left_is_anticlockwise_and_a_shared_bin_is_never_clearer_than_its_sectors(fly):
    (flight := fly()).report((1, 0, 0))
    ranges_cm = flight.ranges_cm(2, INF, 50, NAN, 0.01)
    assert {at: ranges_cm.pop(at) for at in (-30, -25, -20)} == wall_cm(2, (-30, -25, -20))
    assert ranges_cm == dict.fromkeys((-15, -10, -5, 0), CLEAR) | dict.fromkeys((20, 25, 30), 11)


def test_the_speed_is_that_along_the_cameras_axis(fly):
    (flight := fly()).report((5, 2, 0), (0, 0, 90))  # facing east, and drifting north
    assert flight.ranges_cm(1)[0] == 200
    flight.report((2, 0, -1), (0, -20, 0))  # nose down, and climbing
    assert flight.ranges_cm(1)[0] == round(100 * (2 * math.cos(math.radians(20)) - math.sin(math.radians(20))))


def test_a_camera_may_face_any_way_and_be_upside_down(fly):
    (flight := fly(mount="0,0,90")).report((0, 1, 0))
    assert flight.ranges_cm(2, NAN) == wall_cm(2, range(60, 91, 5), 90)
    (flight := fly(mount="180,0,180")).report((-1, 0, 0))
    assert flight.ranges_cm(2, NAN) == wall_cm(2, range(-180, -149, 5), 180)


def test_a_fisheye_gives_its_own_bearings(fly):
    (flight := fly(camera=Camera(160, 120, 72, 72, 79.5, 59.5, (0, 0, 0, 0), "equidistant"))).report((1, 0, 0))
    assert flight.ranges_cm(1, 1, 1, 1, 1) == wall_cm(1, range(-60, 61, 5))


@pytest.mark.parametrize(
    ("velocity_m_s", "pitch_deg"),
    [((0.1, 0, 0), 0), ((-1, 0, 0), 0), ((0, 3, 0), 0), ((NAN, 0, 0), 0), ((3, 0, 0), -45)],
)
def test_motion_that_gives_no_distance_is_unknown(fly, velocity_m_s, pitch_deg):
    (flight := fly()).report(velocity_m_s, (0, pitch_deg, 0))
    assert not flight.ranges_cm(2, INF, 500)


def test_receding_and_hovering_at_a_crawl_are_not_clear(fly):
    (flight := fly()).report((0.3, 0, 0))
    assert not flight.ranges_cm(-2, INF, NAN)


def test_no_speed_or_an_old_one_is_unknown_and_is_told_once(fly, monkeypatch, caplog):
    monkeypatch.setattr(steering, "SPEED_PATIENCE_S", 0)
    flight = fly()
    assert not flight.ranges_cm(2, INF) and not flight.ranges_cm(2, INF)
    assert caplog.text.count("no LOCAL_POSITION_NED") == 1
    flight.report((1, 0, 0))
    assert flight.ranges_cm(2, INF)
    monkeypatch.setattr(motion, "MAX_AGE_S", 0.01)
    time.sleep(0.02)
    assert not flight.ranges_cm(2, INF)


def test_only_the_vehicles_own_autopilot_is_heard(fly):
    (flight := fly()).vehicle.sendto(b"\xfd\x05 damaged message, and more", flight.vehicle.peer)
    flight.report((3, 0, 0), system=7)
    assert flight.ranges_cm(1)[0] == 300
    flight.report((1, 0, 0))
    flight.report((2, 0, 0), system=7)
    flight.report((2, 0, 0), component=mavlink.MAV_COMP_ID_GIMBAL)
    assert flight.ranges_cm(1)[0] == 100


def test_the_motion_is_asked_for_until_it_comes(fly):
    flight = fly()
    asked = [m for m in flight.first_messages if m.get_type() == "COMMAND_LONG"]
    while len(asked) < 4 and flight.vehicle.wait():
        asked += flight.vehicle.messages("COMMAND_LONG")
    assert [(m.command, m.param1, m.param2) for m in asked[:4]] == [(511, 32, 50_000), (511, 30, 50_000)] * 2
    listener = motion.Motion()
    for _ in range(20):
        listener.hear(mavlink.MAVLink_attitude_message(0, 0, 0, 0, 0, 0, 0))
    assert [m.param1 for m in listener.requests()] == [32]
