"""What arrives over loopback UDP, decoded as an autopilot would."""

import math
import socket
from pathlib import Path

import numpy as np
import pytest
from pymavlink.dialects.v20 import common as mavlink

import midge
from midge.camera import Camera
from tests.midge.autopilot.vehicle import Vehicle

CAMERA = Camera(640, 480, 500, 400, 320, 240)
MARKER = [("t_us", "i8"), ("id", "i4"), ("x", "f4"), ("y", "f4"), ("period_us", "f4")]
POSE = [("t_us", "i8"), ("body", "U8"), *((name, "f8") for name in ("x", "y", "z", "qw", "qx", "qy", "qz"))]
FLOW = [("t_s", "f8"), ("flow_x", "f4"), ("flow_y", "f4"), ("points", "i4")]
UPRIGHT = (1, 0, 0, 0)


class Source:
    """A live source on which every row is `late_s` old."""

    live, path, late_s = True, Path("camera:"), 0.002

    def lag_s(self, t_us):
        return self.late_s


@pytest.fixture
def vehicle():
    with Vehicle() as listening:
        yield listening


def sent(vehicle, dtype, rows, source=None, **options):
    options = {"autopilot": "ardupilot", "send": "landing", "camera": CAMERA} | options
    with midge.Autopilot(vehicle.url, source or Source(), **options) as autopilot:
        for row in rows:
            autopilot.update(np.array([row], dtype))
    return [message for message in vehicle.messages() if message.get_type() != "HEARTBEAT"]


def test_a_heartbeat_goes_out_in_mavlink_2_with_nothing_in_view(vehicle):
    with midge.Autopilot(vehicle.url, Source(), autopilot="px4", send="landing", camera=CAMERA, target=7):
        vehicle.wait()
    (heartbeat, *_) = vehicle.messages()
    assert (heartbeat.type, heartbeat.autopilot) == (mavlink.MAV_TYPE_ONBOARD_CONTROLLER, mavlink.MAV_AUTOPILOT_INVALID)
    assert heartbeat.get_msgbuf()[0] == 0xFD


@pytest.mark.parametrize(("autopilot", "angle"), [("ardupilot", math.atan), ("px4", float)])
def test_a_marker_becomes_angles_as_each_autopilot_reads_them(vehicle, autopilot, angle):
    (message,) = sent(vehicle, MARKER, [(0, 700, 570, 140, 2000)], autopilot=autopilot, target=700)
    assert (message.angle_x, message.angle_y) == pytest.approx((angle(0.5), angle(-0.25)))
    assert (message.frame, message.position_valid, message.distance) == (mavlink.MAV_FRAME_BODY_FRD, 0, 0)


def test_a_body_becomes_a_position_for_ardupilot_and_tangents_for_px4(vehicle):
    rows = [(0, "other", 9, 9, 9, *UPRIGHT), (0, "pad", 0.2, -0.4, 2, *UPRIGHT)]  # right, and towards the image's top
    (message,) = sent(vehicle, POSE, rows, target="pad")
    assert (message.x, message.y, message.z, message.position_valid) == pytest.approx((0.4, 0.2, 2, 1))
    assert message.distance == pytest.approx(math.hypot(0.4, 0.2, 2))
    (message,) = sent(vehicle, POSE, rows, target="pad", autopilot="px4")
    assert (message.angle_x, message.angle_y, message.position_valid) == pytest.approx((0.1, -0.2, 0))


@pytest.mark.parametrize(
    ("mount", "expected"),
    [("0,-90,90", (-0.2, 0.4, 2)), ("0,-90,180", (-0.4, -0.2, 2)), ("0,-45,0", (2.4 / 2**0.5, 0.2, 1.6 / 2**0.5))],
)
def test_another_mount_turns_the_target(vehicle, mount, expected):
    (message,) = sent(vehicle, POSE, [(0, "pad", 0.2, -0.4, 2, *UPRIGHT)], target="pad", mount=mount)
    assert (message.x, message.y, message.z) == pytest.approx(expected, abs=1e-6)


def test_a_target_at_or_above_the_horizon_is_not_sent(vehicle):
    assert not sent(vehicle, MARKER, [(0, 7, 320, 240, 2000), (10**6, 7, 320, 0, 2000)], target=7, mount="forward")


def test_a_camera_on_the_ceiling_gives_a_position_in_the_world(vehicle):
    facing_east = (0, "drone", 0.5, -1, 2, *UPRIGHT)  # its forward is the image's right
    facing_north = (10**6, "drone", 0, 0, 2, 0.5**0.5, 0, 0, -(0.5**0.5))
    options = {"send": "position", "target": "drone", "camera_at_m": (10, 20, -3)}
    east, north = sent(vehicle, POSE, [facing_east, facing_north], **options)
    assert (east.x, east.y, east.z) == pytest.approx((11, 20.5, -1))
    assert (east.roll, east.pitch, east.yaw) == pytest.approx((0, 0, math.pi / 2), abs=1e-6)
    assert (north.roll, north.pitch, north.yaw) == pytest.approx((0, 0, 0), abs=1e-6)
    assert math.isnan(east.covariance[0])


def test_flow_is_a_rate_for_ardupilot_and_a_sum_for_px4(vehicle):
    rows = [(frame / 90, 100, -200, 30) for frame in range(90)]
    rates = sent(vehicle, FLOW, rows, send="flow")
    assert [(m.flow_rate_x, m.flow_rate_y) for m in rates] == [pytest.approx((0.2, -0.5))] * len(rates)
    assert 29 <= len(rates) <= 31
    sums = sent(vehicle, FLOW, rows, send="flow", autopilot="px4")
    assert sum(m.integrated_y for m in sums) == pytest.approx(-0.5 * sum(m.integration_time_us for m in sums) / 1e6)
    assert sum(m.integration_time_us for m in sums) > 950_000
    assert math.isnan(sums[0].integrated_xgyro) and sums[0].distance == -1


@pytest.mark.parametrize("rate_hz", [10, 30])
def test_ardupilot_before_4_7_reads_the_flow_from_the_whole_numbers(vehicle, rate_hz):
    rows = [(frame / rate_hz, 100, -200, 30) for frame in range(3)]
    messages = sent(vehicle, FLOW, rows, send="flow", rate_hz=rate_hz)
    assert [(m.flow_x / rate_hz, m.flow_y / rate_hz) for m in messages] == [pytest.approx((0.2, -0.5))] * 2


def test_a_camera_turned_on_its_axis_turns_the_flow(vehicle):
    (message,) = sent(vehicle, FLOW, [(0, 100, 0, 30), (0.03, 100, 0, 30)], send="flow", mount="0,-90,90")
    assert (message.flow_rate_x, message.flow_rate_y) == pytest.approx((0, 0.2), abs=1e-6)


def test_unknown_flow_has_quality_0_and_is_not_bridged(vehicle):
    rows = [(0, 1, 1, 30), (0.04, math.nan, math.nan, 0), (0.08, 50, 0, 30), (5, 50, 0, 30)]
    messages = sent(vehicle, FLOW, rows, send="flow", autopilot="px4")
    assert [m.quality for m in messages] == [0, 255, 0]
    assert [m.integrated_x for m in messages] == pytest.approx([0, 0.004, 0])
    assert messages[1].integration_time_us == 40_000


@pytest.mark.parametrize("autopilot", ["ardupilot", "px4"])
@pytest.mark.parametrize("fps", [30, 90])
def test_unknown_flow_comes_at_the_usual_rate(vehicle, autopilot, fps):
    rows = [(frame / fps, math.nan, math.nan, 0) for frame in range(2 * fps)]
    messages = sent(vehicle, FLOW, rows, send="flow", autopilot=autopilot)
    assert 59 <= len(messages) <= 61 and {m.quality for m in messages} == {0}
    assert all(m.flow_rate_x == 0 if autopilot == "ardupilot" else m.integration_time_us > 0 for m in messages)


def test_a_stuck_clock_is_quality_0_at_the_usual_rate(vehicle):
    source = Source()
    with midge.Autopilot(vehicle.url, source, autopilot="px4", send="flow", camera=CAMERA) as autopilot:
        for frame in range(90):
            source.late_s = frame / 90
            autopilot.update(np.array([(1, 50, 0, 30)], FLOW))
    qualities = [m.quality for m in vehicle.messages("OPTICAL_FLOW_RAD")]
    assert 27 <= len(qualities) <= 31 and not any(qualities)


@pytest.mark.parametrize(("step_us", "jitter_us"), [(1000, 0), (33_333, 3000)])
def test_thirty_messages_a_second_and_none_once_the_target_is_lost(vehicle, step_us, jitter_us):
    times_us = np.arange(0, 3_000_000, step_us)
    times_us += np.random.default_rng(0).integers(0, jitter_us + 1, len(times_us))
    rows = [(t_us, 7 if t_us < 2_000_000 else 8, 320 + t_us / 10**4, 240, 2000) for t_us in times_us]
    messages = sent(vehicle, MARKER, rows, target=7, autopilot="px4")
    assert 59 <= len(messages) <= 61
    assert messages[-1].angle_x < 200 / 500


def test_a_stale_row_is_not_sent(vehicle):
    source = Source()
    source.late_s = 0.15
    assert not sent(vehicle, MARKER, [(0, 7, 320, 240, 2000)], source, target=7)


def test_an_intruders_id_is_not_a_markers(vehicle):
    assert not sent(vehicle, MARKER[:4], [(0, 7, 320, 240)], target=7)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({}, "needs --target"),
        ({"target": -1}, "learned pattern"),
        ({"target": 7, "camera": None}, "--camera FILE or --fov"),
        ({"target": 7, "autopilot": None}, "--autopilot"),
        ({"target": 7, "send": "position"}, "name of a body"),
        ({"target": "drone", "send": "position"}, "--camera-at"),
        ({"send": "flow", "mount": "forward"}, "faces down"),
        ({"send": "obstacles", "mount": "down"}, "of level"),
        ({"send": "obstacles", "mount": "90,0,0"}, "of level"),
        ({"send": "obstacles", "camera": None}, "--camera FILE or --fov"),
        ({"target": 7, "mount": "sideways"}, "ROLL,PITCH,YAW"),
        ({"target": 7, "rate_hz": 0}, "rate"),
    ],
)
def test_what_could_steer_wrongly_is_refused_before_anything_is_sent(vehicle, options, reason):
    with pytest.raises(midge.InputError, match=reason):
        sent(vehicle, MARKER, [], **options)
    assert not vehicle.messages()


def test_a_url_is_never_taken_for_a_file_or_a_program(tmp_path):
    (program := tmp_path / "autopilot.elf").touch()
    for url in (str(program), "127.0.0.1:14550", "udpout:127.0.0.1:99999"):
        with pytest.raises(midge.InputError, match="not a MAVLink URL"):
            midge.Autopilot(url, Source(), autopilot="px4", send="flow", camera=CAMERA)


def test_a_tcp_autopilot_that_hangs_up_is_a_link_error():
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"tcp:127.0.0.1:{server.getsockname()[1]}"
        with midge.Autopilot(url, Source(), autopilot="px4", send="flow", camera=CAMERA) as autopilot:
            server.accept()[0].close()
            autopilot._connection._thread.join(10)
            with pytest.raises(midge.BoardError, match="lost the autopilot"):
                autopilot.update(np.empty(0, FLOW))
