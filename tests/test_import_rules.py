"""Who may import whom; docs/architecture.md has the table."""

import ast
import subprocess
import sys

import pytest

from midge.cli import COMMANDS
from midge.job import JOBS
from tests.support import ROOT

PROJECT = {"midge", "midge_core", "midge_board", "midge_marker", "tools", "tests"}
ALLOWED = {
    "shared": {"midge_core"},
    "firmware": {"midge_board", "midge_core", "midge_marker"},
    "led_marker": {"midge_marker", "midge_core"},
    "host": {"midge", "midge_core"},
}
VIRTUAL_BOARD = ROOT / "host/midge/board/virtual.py"
MICROPYTHON = {"machine", "micropython", "rp2", "pyb", "csi", "image", "ulab", "uctypes"}


def imports(path):
    nodes = list(ast.walk(ast.parse(path.read_text())))
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    return {name.split(".")[0] for name in modules + [n.module for n in nodes if isinstance(n, ast.ImportFrom)]}


@pytest.mark.parametrize("folder", ALLOWED)
def test_each_package_imports_only_what_it_may(folder):
    for path in (ROOT / folder).rglob("*.py"):
        allowed = ALLOWED[folder] | ({"midge_board", "midge_marker"} if path == VIRTUAL_BOARD else set())
        assert imports(path) & PROJECT <= allowed, path
        if folder != "host":
            assert imports(path) <= allowed | MICROPYTHON | sys.stdlib_module_names, path


def test_help_imports_nothing_heavy():
    code = f"import sys, midge.cli; midge.cli.build_parser({[*JOBS, *COMMANDS]}); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "numba", "cv2", "llvmlite", "serial"} & set(loaded)
