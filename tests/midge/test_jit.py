"""The cache of compiled code, on toy modules that run in a process of their own."""

import ast
import importlib
import os
import subprocess
import sys

import pytest

from midge import jit
from tests.support import ROOT

MODULES = {
    "__init__": "",
    "unrelated": "NUMBER = 1",
    "constants": "GAIN = 2",
    "steps": """
from midge.jit import step
from midge_toy.constants import (
    GAIN,  # (a remark)
)

@step
def scaled(values, index):
    return GAIN * values[index]
""",
    "job": """
from midge.jit import kernel
from midge_toy import steps as helpers

@kernel
def run(values, index):
    return helpers.scaled(values, index)
""",
}
SCRIPT = """
import logging, os, sys, numba, numpy
logging.basicConfig(stream=sys.stdout, level=logging.INFO, format="%(name)s")
from midge_toy import job, unrelated
{first}
try:
    print(job.run(numpy.arange(10)[:5], 5))
except IndexError:
    print("IndexError")
"""
COMPILED = "midge.jit"


@pytest.fixture
def toy(tmp_path):
    (folder := tmp_path / "midge_toy").mkdir()
    for name, text in MODULES.items():
        (folder / f"{name}.py").write_text(text)
    return folder


def printed(toy, first="", **variables):
    """The script reads one past the end of an array, where there is a 5."""
    variables |= {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    command = [sys.executable, "-B", "-c", SCRIPT.format(first=first)]
    return subprocess.check_output(command, cwd=toy.parent, env=variables, text=True).split()


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_code_is_compiled_again_after_a_change_to_what_it_holds_and_only_then(toy):
    assert printed(toy) == [COMPILED, "10"]
    edit(toy / "unrelated.py", "1", "2")
    (toy / "job.py").touch()
    assert printed(toy, first="numba.njit(lambda: 0)()") == ["10"]
    edit(toy / "constants.py", "2", "3")
    assert printed(toy) == [COMPILED, "15"]
    edit(toy / "steps.py", "*", "+")
    assert printed(toy) == [COMPILED, "8"]


def test_checked_and_unchecked_code_never_share_a_cache(toy):
    assert printed(toy, first="os.environ['NUMBA_BOUNDSCHECK'] = '1'") == [COMPILED, "IndexError"]
    assert printed(toy) == [COMPILED, "10"]
    assert printed(toy, NUMBA_BOUNDSCHECK="1") == [COMPILED, "IndexError"]
    assert printed(toy) == ["10"]


def test_a_kernel_is_stamped_with_what_it_holds_and_not_with_other_jobs():
    pose, labeling = "midge.markers.pose.estimator", "midge.labeling.packing"
    for module in (pose, labeling):
        importlib.import_module(module)
    assert {"midge.jit", "midge.lens", "midge.markers.pose.pnp", "midge.markers.pose.trails"} <= set(jit._stamp(pose))
    assert {"midge_core.labeling", "midge_core._kernels"} <= set(jit._stamp(labeling))
    assert not {"midge.markers.tracker", "midge.labeling.packing", "midge_core.flow"} & set(jit._stamp(pose))


def imported_on_loading(node):
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield node
    elif not isinstance(node, ast.FunctionDef) and getattr(getattr(node, "test", None), "id", "") != "TYPE_CHECKING":
        for child in ast.iter_child_nodes(node):
            yield from imported_on_loading(child)


def test_midge_is_imported_only_in_ways_that_the_cache_follows_and_numba_only_by_jit():
    for path in [*ROOT.glob("host/midge/**/*.py"), *ROOT.glob("shared/midge_core/*.py")]:
        text = path.read_text()
        assert "njit" not in text or path.name == "jit.py", path
        for node in imported_on_loading(ast.parse(text)):
            homes = [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
            assert not getattr(node, "level", 0), path
            if any(home.startswith("midge") for home in homes):
                assert (node.col_offset, len(homes)) == (0, 1), path
