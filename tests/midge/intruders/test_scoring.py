import subprocess
import sys
from json import loads

import numpy as np
import pytest

import midge
from midge.intruders.packets import ROW_DTYPE
from midge.intruders.scoring import score
from midge.sim.intruders import TRUTH_DTYPE
from midge.sinks import open_rows
from tests.midge.intruders.scenes import SIZE, simulated


def test_each_outcome_is_counted():
    box, nothing = (10, 10, 30, 50), (np.nan, 1, *[np.nan] * 4)
    truth = [(0, *nothing), (40_000, *nothing), (80_000, 0, 0, *box), *((t, 0, 1, *box) for t in (12e4, 16e4, 20e4))]
    rows = [(40_000, 1, 0, 0, *box), (80_000, 2, 0, 0, 19, 29, 21, 31), (11e4, 2, 0, 0, *box), (16e4, 3, 0, 0, *box)]
    assert score(np.array(rows, ROW_DTYPE), np.array(truth, TRUTH_DTYPE)) == (2 / 3, 2 / 3, 3 / 5, 1)


def test_it_agrees_with_the_reference_scorer(shared, tmp_path):
    scene, events = simulated("crossing", 100)
    rows = midge.IntruderMonitor(*SIZE, preset="paper").process(events)
    for name, table in (("rows.csv", rows), ("truth.csv", scene.truth())):
        with open_rows(tmp_path / name, table.dtype) as sink:
            sink.write(table)
    command = [sys.executable, shared / "score.py", "intruders", tmp_path / "rows.csv", tmp_path / "truth.csv"]
    expected = loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert expected["accuracy"] < 1
    assert score(rows, scene.truth())._asdict() == pytest.approx(expected)
