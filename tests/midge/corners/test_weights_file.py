import json

import pytest
from hypothesis import given

import midge
from midge.corners.weights_file import read_weights, write_weights
from midge_core.weights import TRAINED
from tests import strategies

VERSION_1 = {"format": "midge ACT-CORNER weights", "version": 1, "dx": [1] * 51, "dy": [-2] * 51, "drift": [3, -4]}


@given(weights=strategies.weights())
def test_what_is_written_reads_back(tmp_path, weights):
    write_weights(tmp_path / "w.json", weights)
    assert read_weights(tmp_path / "w.json") == weights


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_version_1_opens_as_editors_save_it(tmp_path, encoding):
    (tmp_path / "w.json").write_text(json.dumps(VERSION_1, indent=2), encoding, newline="\r\n")
    assert midge.CornerFinder(tmp_path / "w.json").weights == (1,) * 51 + (-2,) * 51 + (3, -4)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "not JSON"),
        ("[" * 100_000, "not JSON"),
        ("[1, 2]", "no ACT-CORNER weights"),
        (json.dumps(VERSION_1 | {"version": 2}), "upgrade midge"),
        (json.dumps(VERSION_1 | {"dx": [1] * 50}), '"dx" is not a list of 51'),
        (json.dumps(VERSION_1 | {"dy": [2048] * 51}), r"dy\[0\] is 2048"),
        (json.dumps(VERSION_1 | {"drift": [0.5, 1]}), r"drift\[0\] is 0.5"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_by_cause(tmp_path, content, cause):
    (tmp_path / "w.json").write_text(content)
    with pytest.raises(midge.InputError, match=f"w.json: .*{cause}"):
        read_weights(tmp_path / "w.json")


@pytest.mark.parametrize("weights", [TRAINED[:-1], (10**6, *TRAINED[1:]), (0.5, *TRAINED[1:])])
def test_bad_weights_from_python_are_refused_too(weights):
    with pytest.raises(midge.InputError):
        midge.CornerFinder(weights)
