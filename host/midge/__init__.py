"""Vision for small robots. Names load on first use, so that `import midge` and `midge --help` are instant."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from midge.app.convert import convert as convert
    from midge.app.demo import demo as demo
    from midge.app.doctor import doctor as doctor
    from midge.app.info import info as info
    from midge.app.plot import plot_info as plot_info
    from midge.app.statistics import EventStatistics as EventStatistics
    from midge.app.verify import verify as verify
    from midge.autopilot.steering import Autopilot as Autopilot
    from midge.board.flashing import flash as flash
    from midge.board.link import Board as Board
    from midge.board.link import connect as connect
    from midge.camera import Camera as Camera
    from midge.camera import read_camera as read_camera
    from midge.codes import Marker as Marker
    from midge.codes import code_book as code_book
    from midge.codes import read_codes as read_codes
    from midge.corners.finder import CornerFinder as CornerFinder
    from midge.corners.finder import find_corners as find_corners
    from midge.corners.training import train as train
    from midge.errors import BoardError as BoardError
    from midge.errors import InputError as InputError
    from midge.errors import MidgeError as MidgeError
    from midge.errors import MismatchError as MismatchError
    from midge.events import EVENT_DTYPE as EVENT_DTYPE
    from midge.intruders.features import CornerEventDetector as CornerEventDetector
    from midge.intruders.features import FeatureTracker as FeatureTracker
    from midge.intruders.monitor import IntruderMonitor as IntruderMonitor
    from midge.labeling.filter import LabelingFilter as LabelingFilter
    from midge.led.book_files import led_codes as led_codes
    from midge.led.leds import Led as Led
    from midge.led.programming import led_off as led_off
    from midge.led.programming import led_program as led_program
    from midge.led.programming import led_show as led_show
    from midge.markers.pose.estimator import PoseEstimator as PoseEstimator
    from midge.markers.tracker import MarkerTracker as MarkerTracker
    from midge.sources import Frame as Frame
    from midge.sources import Recording as Recording
    from midge.sources import read as read
    from midge.ttc.estimator import TimeToContact as TimeToContact
    from midge.viewer import Viewer as Viewer

_HOMES = {
    "Autopilot": "autopilot.steering",
    "Viewer": "viewer",
    "TimeToContact": "ttc.estimator",
    "connect": "board.link",
    "verify": "app.verify",
    "Board": "board.link",
    "Camera": "camera",
    "read_camera": "camera",
    "demo": "app.demo",
    "EventStatistics": "app.statistics",
    "plot_info": "app.plot",
    "PoseEstimator": "markers.pose.estimator",
    "Led": "led.leds",
    "led_codes": "led.book_files",
    "led_off": "led.programming",
    "led_program": "led.programming",
    "led_show": "led.programming",
    "train": "corners.training",
    "CornerFinder": "corners.finder",
    "find_corners": "corners.finder",
    "Marker": "codes",
    "code_book": "codes",
    "read_codes": "codes",
    "MarkerTracker": "markers.tracker",
    "IntruderMonitor": "intruders.monitor",
    "CornerEventDetector": "intruders.features",
    "FeatureTracker": "intruders.features",
    "LabelingFilter": "labeling.filter",
    "BoardError": "errors",
    "EVENT_DTYPE": "events",
    "Frame": "sources",
    "InputError": "errors",
    "MidgeError": "errors",
    "MismatchError": "errors",
    "Recording": "sources",
    "convert": "app.convert",
    "doctor": "app.doctor",
    "flash": "board.flashing",
    "info": "app.info",
    "read": "sources",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'midge' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"midge.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
