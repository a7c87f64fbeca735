import inspect
import sys

import dv_processing as dv
import neuromorphic_drivers as nd
import numpy as np
import pytest

import midge
from midge.sources.devices import inivation, prophesee_usb
from tests.midge.sources.camera_stand_ins import DAVIS, DVS128, REAL, Bus, CameraInputBase, Device, DVXplorer
from tests.midge.sources.samples import random_events

EVENTS = random_events(400, 128, 128)
REAL_OPEN = nd.open


@pytest.fixture(autouse=True)
def bus(monkeypatch):
    bus = Bus()
    bus.batches = np.split(EVENTS, [5, 100, 300])
    monkeypatch.setattr(dv.io, "camera", bus.inivation())
    monkeypatch.setattr(nd, "open", bus.open_prophesee)
    return bus


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def test_the_stand_ins_use_only_the_real_libraries_names(bus):
    for stand_in in (CameraInputBase, DAVIS, DVXplorer, DVS128):
        assert public(stand_in) <= public(getattr(REAL, stand_in.__name__))
    assert public(bus.inivation()) <= public(REAL)
    bus.model = DAVIS
    assert public(bus.inivation().discover()[0]) <= public(REAL.USBDevice.DeviceDescriptor)
    for chip in inivation._DAVIS_CHIPS.values():
        assert {f"set{chip}BiasCoarseFine", f"{chip}BiasCF"} <= public(REAL.DAVIS)
    assert public(Device) <= public(nd.device.Device)
    assert set(inspect.signature(bus.open_prophesee).parameters) <= set(inspect.signature(REAL_OPEN).parameters)


@pytest.mark.parametrize("model", [DAVIS, DVXplorer, DVS128, *prophesee_usb.MODELS])
def test_a_camera_is_recorded_and_let_go(bus, model, tmp_path, midge_cli):
    bus.model = model
    status, _, error = midge_cli("convert", "camera:00123", tmp_path / "a.aedat4", "--end", "50ms")
    recorded = midge.read(tmp_path / "a.aedat4").events()
    recorded["t"] += EVENTS["t"][0] - recorded["t"][0]
    assert status == 0 and recorded.tobytes() == EVENTS.tobytes()
    assert ("1 dropped" in error) == isinstance(model, str)
    assert not bus.open_cameras


@pytest.mark.parametrize(
    ("model", "bias", "setting"),
    [
        (DAVIS, "refractory=1049", {"Refractory": (4, 25)}),
        (DVXplorer, "ON=3", {"on": 3}),
        (DVS128, "diff_on=209996", {"DIFF_ON": 209996}),
        ("prophesee_evk4", "bias_diff_on=40", {"diff_on": 40, "diff_off": 0}),
    ],
)
def test_biases(bus, midge_cli, model, bias, setting):
    bus.model = model
    assert midge_cli("info", "camera:", "--end", "1ms", "--bias", bias)[0] == 0
    assert setting.items() <= bus.settings.items()
    for wrong, reason in ((bias + "00", " to "), ("gain=1", "has no bias gain; it has "), ("gain", "whole number")):
        status, _, error = midge_cli("info", "camera:", "--bias", wrong)
        assert status == 2 and reason in error


def test_a_davis_gives_frames(bus):
    bus.model = DAVIS
    frames = list(midge.read("camera:", end_us=3000).frames())
    assert [(frame.t_us, frame.pixels[0, 0]) for frame in frames] == [(0, 2), (1000, 4), (2000, 6)]


@pytest.mark.parametrize("model", [DVXplorer, "prophesee_evk4"])
def test_unplugging_keeps_what_was_recorded(bus, model, tmp_path, midge_cli):
    bus.model, bus.unplugged_after = model, 12
    status, _, error = midge_cli("convert", "camera:", tmp_path / "a.npz")
    assert status == 3 and "Check its cable" in error
    assert len(midge.read(tmp_path / "a.npz").events()) == len(EVENTS)


def test_doctor_says_why_a_camera_is_not_usable(bus, midge_cli, monkeypatch):
    def doctor(source="camera:"):
        status, out, _ = midge_cli("doctor", source)
        return f"{status} {out.splitlines()[-1]}"

    assert doctor().startswith("3 FAILED") and "found no iniVation or Prophesee camera" in doctor()
    bus.model = "prophesee_evk4"
    assert doctor().startswith("0 ok") and "400 events" in doctor()
    assert "serial number 999" in doctor("camera:999")
    bus.batches = []
    assert doctor().startswith("3 FAILED") and "lens cap" in doctor()
    bus.fault = "Access denied (insufficient permissions)"
    assert "Access denied" in doctor() and "udev" in doctor()
    monkeypatch.setitem(sys.modules, "neuromorphic_drivers", None)
    assert "midge[cameras]" in doctor()
    bus.model, bus.fault = DVXplorer, None
    assert midge.read("camera:").width == 640


@pytest.mark.parametrize(("model", "words"), [(DVXplorer, "drops unknown"), ("prophesee_evk4", "1 dropped")])
def test_only_a_camera_that_can_tell_gives_a_count_of_drops(bus, midge_cli, monkeypatch, model, words):
    bus.model = model
    assert words in midge_cli("doctor", "camera:")[1]
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setattr("midge.cli.progress._DELAY_S", 0)
    assert f" ms, {words}" in midge_cli("info", "camera:", "--end", "600ms")[2]


def test_what_a_recording_of_a_camera_leaves_out_is_said(bus, midge_cli, tmp_path):
    bus.model = DAVIS
    error = midge_cli("convert", "camera:", tmp_path / "a.aedat4", "--end", "50ms")[2]
    assert "its frames are left out" in error and "the camera's IMU samples" in error
