import shutil

import pytest

from tests.midge.cli import jobs


@pytest.fixture(scope="session")
def _job_inputs(tmp_path_factory):
    jobs.make_inputs(folder := tmp_path_factory.mktemp("inputs"))
    return folder


@pytest.fixture
def workplace(_job_inputs, tmp_path, monkeypatch):
    """The current folder, with the inputs of `jobs.COMMANDS`."""
    shutil.copytree(_job_inputs, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path
