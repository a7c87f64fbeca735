"""What runs on both the board and the host. It is MicroPython, and imports nothing else of midge's."""

from midge_core.contact import TimeToContact
from midge_core.corners import CornerFinder
from midge_core.flow import OpticFlow
from midge_core.labeling import LabelingFilter, event_word

__all__ = ["CornerFinder", "LabelingFilter", "OpticFlow", "TimeToContact", "event_word"]
