import numpy as np
import pytest

import midge
from tests.midge.sources import samples


def imu_words(t_us, readings):
    addresses = [1 << 31 | place << 28 | (value & 0xFFFF) << 12 | 3 << 10 for place, value in enumerate(readings)]
    return np.array([[address, t_us] for address in addresses], ">u4").tobytes()


def test_aedat2_samples_are_scaled_by_the_header_and_turned_to_the_camera(tmp_path):
    header = b'# AEChip: Davis346red\r\n# <entry key="ImuGyroScale" value="GyroFullScaleDegPerSec500"/>\r\n'
    sample = [4096, -4096, 2048, 0, 16384, -8192, 0]
    broken = imu_words(4000, sample)[:24]
    whole = b"".join(imu_words(5000 + index, sample) for index in range(10_000))  # some span two reads
    (tmp_path / "a.aedat").write_bytes(samples.davis(samples.random_events(5), header) + broken + whole)
    recording = midge.read(tmp_path / "a.aedat")
    imu = np.concatenate(list(recording.imu()))
    assert imu["t"].tolist() == list(range(5000, 15_000))
    assert imu[-1].tolist()[1:] == pytest.approx([-np.radians(250), -np.radians(125), 0, -9.807, -9.807, -4.903], 1e-3)
    assert np.concatenate(list(recording.between(6000, 6003).imu()))["t"].tolist() == [6000, 6001, 6002]
    assert len(recording.events()) == 5


def test_a_source_without_samples_gives_none(tmp_path):
    (tmp_path / "a.aedat").write_bytes(samples.davis(samples.random_events()))
    recording = midge.read(tmp_path / "a.aedat")
    assert not recording.has_imu
    assert list(recording.imu()) == []


@pytest.mark.parametrize("name", ["IMU_translBoxes_davis240c.aedat", "road_cars_static_davis346.aedat4"])
def test_an_upright_camera_feels_gravity_along_y(shared, name):
    recording = midge.read(shared / "recordings" / name)
    imu, events = np.concatenate(list(recording.imu())), recording.events()
    assert imu["accel_y"].mean() == pytest.approx(-9.8, abs=0.2)
    assert imu["t"][[0, -1]] - events["t"][[0, -1]] == pytest.approx([0, 0], abs=1000)


def test_aedat4_samples_agree_with_faery(shared):
    import faery

    path = shared / "recordings" / "road_cars_static_davis346.aedat4"
    with faery.aedat.Decoder(path) as decoder:
        theirs = np.concatenate([packet for track, packet in decoder if track.data_type == "imus"])
    ours = np.concatenate(list(midge.read(path).imu()))
    assert ours["t"].tolist() == theirs["t"].tolist()
    assert np.degrees(ours["gyro_y"]) == pytest.approx(theirs["gyroscope_y"], rel=1e-5)
    assert np.degrees(ours["gyro_z"]) == pytest.approx(-theirs["gyroscope_z"], rel=1e-5)
