import subprocess
import sys

import numpy as np
import pytest

import midge
from tests.midge.sources.samples import random_events

resource = pytest.importorskip("resource")
ROOM_BYTES = 1_000_003


@pytest.mark.parametrize("suffix", [".csv", ".aedat4", ".npz"])
def test_a_full_disk_ends_cleanly_and_keeps_what_it_can(tmp_path, suffix):
    """A limit on a file's size fails writes in the same way."""
    events, out = random_events(400_000), tmp_path / f"out{suffix}"
    np.save(tmp_path / "in.npy", events)
    out.write_text("an earlier result")
    run = subprocess.run(
        [sys.executable, "-m", "midge", "convert", tmp_path / "in.npy", out, "--size", "240x180"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (ROOM_BYTES, ROOM_BYTES)),
        capture_output=True,
        text=True,
    )
    assert run.returncode == 2 and "cannot be written" in run.stderr
    assert all(line.startswith("midge: ") for line in run.stderr.splitlines()), run.stderr
    assert out.read_text() == "an earlier result"
    left = set(tmp_path.iterdir()) - {out, tmp_path / "in.npy"}
    assert left == (set() if suffix == ".npz" else {tmp_path / f"out.partial{suffix}"})
    for partial in left:
        kept = midge.read(partial).events()
        assert len(kept) > 50_000 and kept.tobytes() == events[: len(kept)].tobytes()
