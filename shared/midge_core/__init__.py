"""What runs on both the board and the host. It is MicroPython, and imports nothing else of midge's."""

import sys

from midge_core.corners import CornerFinder
from midge_core.flow import OpticFlow
from midge_core.labeling import LabelingFilter, event_word

__all__ = ["CornerFinder", "LabelingFilter", "OpticFlow", "TimeToContact", "event_word"]

if sys.implementation.name != "micropython":
    from midge_core.contact import TimeToContact
else:

    def __getattr__(name: str) -> object:
        """Saves the RAM of a program that needs no time to contact. MicroPython also comes here for submodules."""
        module = __import__("midge_core." + ("contact" if name == "TimeToContact" else name), None, None, [name])
        return module.TimeToContact if name == "TimeToContact" else module
