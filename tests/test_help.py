import subprocess
import sys

from midge.cli import COMMANDS
from midge.job import JOBS


def test_help_imports_nothing_heavy():
    code = f"import sys, midge.cli; midge.cli.build_parser({[*JOBS, *COMMANDS]}); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "numba", "cv2", "llvmlite", "serial"} & set(loaded)
