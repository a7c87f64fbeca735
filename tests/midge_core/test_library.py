"""The examples in docs/boards.md of midge_core in a user's own program, run as they are."""

import re

import numpy as np
import pytest

import midge
from tests.pico_fixtures import repl_of
from tests.support import ROOT

# Native code checks nothing, so each of these would give a wrong result or write outside a buffer.
WRONG_BUFFERS = [
    "finder.find([0] * 160 * 120)",
    "labeling.mark(list(words), 3, keep)",
    "labeling.mark(words, 3, [0, 0, 0])",
    "labeling.mark(words, 3, bytes(3))",
    "labeling.mark(bytearray(11), 3, keep)",
    "labeling.mark(words, 3, keep, 1)",
    "labeling.mark(words, -1, keep)",
]


def example(name):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/boards.md").read_text(), re.DOTALL)
    return next(block for block in blocks if f"midge_core.{name}" in block)


def test_the_examples_give_the_hosts_results_and_allocate_nothing(blank_pico):
    midge.flash(blank_pico.port, library=True)
    frame = (np.arange(160 * 120) ** 2 // 7 % 251).astype(np.uint8)
    with repl_of(blank_pico) as repl:
        repl.run("frame = bytearray(i * i // 7 % 251 for i in range(160 * 120))")
        repl.run(example("CornerFinder"))
        assert (
            repl.evaluate("list(finder.corners[:50])") == midge.find_corners(frame.reshape(120, 160)).ravel().tolist()
        )
        assert repl.run(example("LabelingFilter")).strip() == "[1, 0, 1]"
        locked = "import micropython\nmicropython.heap_lock()\ntry:\n {}\nfinally:\n micropython.heap_unlock()"
        repl.run(locked.format("finder.find(frame); labeling.mark(words, 3, keep)"))
        for wrong in WRONG_BUFFERS:
            with pytest.raises(midge.BoardError, match=r"raised (TypeError|ValueError)"):
                repl.run(wrong)
