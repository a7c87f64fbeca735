"""JSON Lines and MCAP, read back by other libraries."""

import json
import math

import numpy as np
import pytest
from rosbags.highlevel import AnyReader

import midge
from midge.markers import job as markers
from midge.sinks import open_rows
from midge.ttc.job import ESTIMATES

MARKERS = np.array(
    [(1_800_000_000_000_100 + 400 * n, n % 2 - 1, 1.5 + n, 2.25, 2000) for n in range(6)],
    [("t_us", "i8"), ("id", "i4"), ("x", "f4"), ("y", "f4"), ("period_us", "f4")],
)
POSES = np.array(
    [(1500, name, 0.1, 0.2, 1.5, 0.8, 0, 0.6, 0) for name in ("drone", '2 "é"')],
    [("t_us", "i8"), ("body", "U8"), *((name, "f8") for name in ("x", "y", "z", "qw", "qx", "qy", "qz"))],
)
TTC = np.array(
    [(1, 0.5, math.nan, math.nan, math.nan, math.nan), (2, 1.0, 2.5, 0.75, 3, -4)],
    [("frame", "i8"), ("t_s", "f8"), *((name, "f4") for name in ("ttc_s", "divergence_per_s", "flow_x", "flow_y"))],
)


def written(path, rows, cuts=()):
    table = {MARKERS.dtype: markers.MARKERS, POSES.dtype: markers.POSES, TTC.dtype: ESTIMATES}[rows.dtype]
    with open_rows(path, rows.dtype, table) as sink:
        for part in np.split(rows, cuts):
            sink.write(part)
    return path


def ros_messages(path):
    with AnyReader([path]) as reader:
        return [(c.topic, c.msgtype, t_ns, reader.deserialize(data, c.msgtype)) for c, t_ns, data in reader.messages()]


@pytest.mark.parametrize("rows", [MARKERS, POSES, TTC])
def test_json_lines_hold_every_column_and_null_for_unknown(tmp_path, rows):
    lines = written(tmp_path / "rows.jsonl", rows, [1]).read_text().splitlines()
    expected = [{n: v if v == v else None for n, v in zip(rows.dtype.names, row, strict=True)} for row in rows.tolist()]
    assert [json.loads(line, parse_constant=pytest.fail) for line in lines] == expected


@pytest.mark.parametrize("cuts", [(), (1, 2, 4)])
def test_markers_are_point_clouds_that_lose_nothing(tmp_path, cuts):
    messages, rows = ros_messages(written(tmp_path / "m.mcap", MARKERS, cuts)), []
    assert {message[:2] for message in messages} == {("/midge/markers", "sensor_msgs/msg/PointCloud2")}
    assert [message[3].width for message in messages] == [3, 2, 1]
    for _, _, t_ns, cloud in messages:
        assert t_ns == cloud.header.stamp.sec * 10**9 + cloud.header.stamp.nanosec
        points = cloud.data.view([(field.name, {5: "<i4", 7: "<f4"}[field.datatype]) for field in cloud.fields])
        rows += [(t_ns // 1000 - int(p["age_us"]), p["id"], p["x"], p["y"], p["period_us"]) for p in points]
    assert rows == MARKERS.tolist()


def test_each_body_has_a_topic_of_poses(tmp_path):
    (topic, kind, t_ns, stamped), other = ros_messages(written(tmp_path / "p.mcap", POSES))
    assert (topic, kind, t_ns) == ("/midge/poses/drone", "geometry_msgs/msg/PoseStamped", 1_500_000)
    assert (stamped.pose.position.z, stamped.pose.orientation.w, stamped.pose.orientation.y) == (1.5, 0.8, 0.6)
    assert other[0] == "/midge/poses/body_2_x20_x22_xe9_x22"


def test_time_to_contact_is_nan_when_unknown(tmp_path):
    messages = ros_messages(written(tmp_path / "t.mcap", TTC))
    unknown, known = (content.data for topic, *_, content in messages if topic == "/midge/ttc")
    assert math.isnan(unknown) and known == 2.5
    flow = [content.vector for topic, *_, content in messages if topic == "/midge/flow"][1]
    assert (flow.x, flow.y, flow.z) == (3, -4, 0.75)


def test_no_rows_make_an_empty_bag(tmp_path):
    assert ros_messages(written(tmp_path / "none.mcap", MARKERS[:0])) == []


def test_a_time_that_ros_cannot_hold_is_refused(tmp_path):
    rows = POSES.copy()
    rows["t_us"] = -5
    with pytest.raises(midge.InputError, match="ROS time"):
        written(tmp_path / "p.mcap", rows)
    assert not list(tmp_path.iterdir())
