import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"


def unavailable(reason):
    """Skip on a developer's machine; in CI a missing prerequisite is a failure."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def event_files():
    """Names under SHARED, for parametrising. Without the folder, one name stands in so that the test skips or fails."""
    suffixes = (".aedat", ".aedat4", ".raw", ".es", ".txt", ".npy", ".bag", ".db3")
    files = [file for file in sorted(SHARED.glob("recordings/*")) if file.suffix in suffixes]
    return [str(file.relative_to(SHARED)) for file in [*files, *sorted(SHARED.glob("scenes/markers_*/*.npz"))]] or ["-"]
