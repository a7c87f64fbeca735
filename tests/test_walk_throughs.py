"""docs/walk-throughs.md, run as a user would type it."""

import json
import re
import shlex

import cv2
import numpy as np
import pytest

from midge.cli import COMMANDS, build_parser
from midge.job import JOBS
from midge.sim.zoom import painted_wall
from tests.support import ROOT


def commands(block):
    lines = block.replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("midge ")]


def shell_blocks(text):
    return re.findall(r"```sh\n(.*?)```", text, re.DOTALL)


@pytest.fixture
def follow(midge_cli, monkeypatch, tmp_path):
    """Runs a section's first block, and gives what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(title):
        section = (ROOT / "docs/walk-throughs.md").read_text().partition(f"## {title}\n")[2]
        results = [midge_cli(*words) for words in commands(shell_blocks(section)[0])]
        assert [status for status, _, _ in results] == [0, 0, 0], results
        assert next(tmp_path.glob("*.html")).stat().st_size > 100_000
        return "".join(out for _, out, _ in results)

    return run


def table(path):
    return np.genfromtxt(path, delimiter=",", names=True)


def test_track_two_markers(follow):
    assert "2 markers" in follow("Track two markers")
    assert set(table("markers.csv")["id"]) == set(table("two/truth.csv")["id"])


def test_land_with_time_to_contact(follow):
    cv2.imwrite("ground.jpg", painted_wall())
    assert "agrees in every bit" in follow("Land with time to contact")
    assert table("ttc.csv")["ttc_s"] * 30 == pytest.approx(table("descent/truth.csv")["ttc_frames"], rel=0.1)


def test_watch_a_yard(follow, tmp_path):
    assert "2 intruders" in follow("Watch a yard")
    assert len({json.loads(line)["id"] for line in (tmp_path / "intruders.jsonl").read_text().splitlines()}) == 2


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda path: path.name)
def test_every_command_in_the_docs_parses_and_every_link_leads_somewhere(page):
    parser, text = build_parser([*JOBS, *COMMANDS]), page.read_text()
    for block in shell_blocks(text):
        for words in commands(block):
            ends = [index for index, word in enumerate(words) if word in ("|", ">")]
            assert parser.parse_args(words[: ends[0]] if ends else words).run
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
