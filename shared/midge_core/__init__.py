"""What runs on both the board and the host. It is MicroPython, and imports nothing else of midge's."""

import sys

from midge_core.corners import CornerFinder
from midge_core.flow import OpticFlow
from midge_core.labeling import LabelingFilter, event_word

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from midge_core.contact import TimeToContact

__all__ = ["CornerFinder", "LabelingFilter", "OpticFlow", "TimeToContact", "event_word"]


def __getattr__(name: str) -> object:
    """Saves the RAM of a program that needs no time to contact."""
    if name == "TimeToContact":
        from midge_core.contact import TimeToContact

        return TimeToContact
    if sys.implementation.name == "micropython":  # it would not go on to look for a submodule
        return __import__("midge_core." + name, None, None, [name])
    raise AttributeError(f"module 'midge_core' has no attribute {name!r}")
