"""The examples in docs/boards.md of midge_core in a user's own program, run as they are."""

import re

import numpy as np

import midge
from tests.pico_fixtures import repl_of
from tests.support import ROOT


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
