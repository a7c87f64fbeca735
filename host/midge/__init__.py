"""Vision for small robots. Names load on first use, so that `import midge` and `midge --help` are instant."""

import importlib
import re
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

# The imports above are the one list of names. Type checkers follow them, and here they are read as text.
with open(__file__, encoding="utf-8") as _source:  # noqa: PTH123 (pathlib is slow to load)
    _HOMES = {name: home for home, name in re.findall(r"^    from (\S+) import (\w+) as", _source.read(), re.MULTILINE)}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'midge' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(_HOMES[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
