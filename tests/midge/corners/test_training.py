import os

import cv2
import numpy as np
import pytest

import midge
from midge.corners.demo import tiled_floor
from midge.corners.training import optimise
from midge.corners.weights_file import read_weights

SMALL = {"generations": 4, "islands": 2, "particles": 6}


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.setattr("midge.corners.training.VIEW_COUNT", 24)
    random = np.random.default_rng(0)
    for name in ("photos/a.png", "photos/b.JPG", "photos/inner/c.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        cv2.imwrite(tmp_path / name, tiled_floor(random)[0])
    return tmp_path / "photos"


def test_the_swarm_finds_a_known_optimum():
    target = np.linspace(-0.8, 0.8, 10)

    def judge(positions):
        return -np.linalg.norm(positions - target, axis=1)

    best = optimise(np.ones(10), lambda _: judge, judge, range(120), islands=2, particles=16, seed=0)
    assert best == pytest.approx(target, abs=0.02)


def test_one_seed_gives_one_result_on_any_number_of_cores(photos, monkeypatch):
    first = midge.train(photos, seed=1, **SMALL)
    monkeypatch.setattr(os, "cpu_count", lambda: 17)
    assert midge.train(photos, seed=1, **SMALL) == first
    assert midge.train(photos, seed=2, **SMALL).weights != first.weights
    assert first.photos == 3


def test_training_beats_a_single_untrained_particle(photos):
    untrained = [midge.train(photos, seed=seed, generations=1, islands=1, particles=1).quality for seed in range(3)]
    assert midge.train(photos, generations=12, islands=2, particles=12).quality > np.mean(untrained) + 0.03


def test_the_command_writes_weights_that_corners_uses_and_keeps_earlier_ones(photos, midge_cli, monkeypatch):
    monkeypatch.chdir(photos.parent)
    flags = [word for name, value in SMALL.items() for word in (f"--{name}", value)]
    assert "--weights weights.json" in midge_cli("train", photos, *flags)[1]
    assert "--weights weights-2.json" in midge_cli("train", photos, "--seed", 5, *flags)[1]
    assert read_weights("weights.json") == midge.train(photos, **SMALL).weights
    own = midge_cli("corners", photos, "--weights", "weights.json", "--out", "-")
    assert own[0] == 0
    assert own[1] != midge_cli("corners", photos, "--out", "-")[1]


def test_bad_training_input_is_refused_and_writes_nothing(photos, tmp_path, midge_cli):
    (tmp_path / "blank").mkdir()
    out = tmp_path / "w.json"
    assert "has no images" in midge_cli("train", tmp_path / "blank", "--out", out)[2]
    cv2.imwrite(tmp_path / "blank/wall.png", np.zeros((50, 50), np.uint8))
    assert "no corners at all" in midge_cli("train", tmp_path / "blank", "--out", out)[2]
    assert midge_cli("train", photos, "--islands", 0, "--out", out)[0] == 2
    assert midge_cli("train", photos, "--out", photos / "a.png")[0] == 2
    assert not out.exists()
