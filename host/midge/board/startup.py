"""What midge's main.py starts: the firmware, the marker, or both, in whichever order they were installed."""

from typing import NamedTuple

from midge.board.files import BoardFiles
from midge.board.repl import SERVE


class Startup(NamedTuple):
    firmware: bool = False
    marker: bool = False

    @classmethod
    def of(cls, files: BoardFiles) -> "Startup":
        """Neither, if main.py is the user's."""
        program = files.main_program() or ""
        return cls("midge_board" in program, "midge_marker" in program)

    @property
    def program(self) -> str:
        if self.firmware and self.marker:
            return "import midge_board, midge_marker; midge_marker.run(midge_board.serve)\n"
        return "import midge_marker; midge_marker.run()\n" if self.marker else f"{SERVE}\n"
