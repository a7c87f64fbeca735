import numpy as np
import pytest

import midge
from midge.cli import main
from midge.intruders.packets import Pacer
from tests.midge.cli.jobs import plug_in


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("intruders") / "scene"
    assert main(["sim", "intruders", "--out", str(folder), "--size", "240x180", "--duration-ms", "800"]) == 0
    return folder


@pytest.mark.parametrize("options", [{}, {"gamma": 0.5, "seed": 3}, {"preset": "paper"}])
def test_the_csv_is_what_python_gives(midge_cli, folder, options):
    flags = [f"--{name}={value}" for name, value in options.items()]
    status, out, err = midge_cli("intruders", folder / "events.npz", "--out", "-", *flags)
    expected = midge.IntruderMonitor(240, 180, **options).process(midge.read(folder / "events.npz").events())
    header, *lines = out.splitlines()
    assert (status, header) == (0, "t_us,id,x,y,left,top,right,bottom")
    assert len(lines) > 20
    assert np.loadtxt(lines, expected.dtype, delimiter=",").tolist() == expected.tolist()
    assert ("were shed" in err) == ("gamma" in options)


def test_the_summary_lists_the_intruder_and_a_report_can_be_written(midge_cli, folder, tmp_path):
    status, out, _ = midge_cli("intruders", folder / "events.npz", "--report", tmp_path / "yard.html")
    assert status == 0
    assert out.startswith("1 intruder, ")
    assert out.splitlines()[2].split()[0] == "1"
    assert "intruders" in (tmp_path / "yard.html").read_text()


def test_only_a_device_sheds_and_only_when_it_must(midge_cli, folder, monkeypatch):
    def run(*flags, busy_s, source=folder / "events.npz"):
        clock = iter(np.arange(10**5) * busy_s)
        monkeypatch.setattr("midge.intruders.monitor.Pacer", lambda: Pacer(clock.__next__))
        return midge_cli("intruders", source, "--out", "-", *flags)

    plain = run(busy_s=1)
    assert "shed" not in plain[2] and plain[1].count("\n") > 10
    assert run("--realtime", busy_s=1) == plain
    plug_in(monkeypatch, np.array_split(midge.read(folder / "events.npz").events(), 200), (240, 180))
    assert "shed" not in run(busy_s=0, source="camera:")[2]
    assert all(words in run(busy_s=1, source="camera:")[2] for words in ("to keep up", "were shed"))


@pytest.mark.parametrize("flag", ["--gamma=2", "--gamma=nan", "--gamma=0", "--seed=-1", "--size=10x10"])
def test_bad_input_leaves_no_file(midge_cli, folder, tmp_path, flag):
    status, _, err = midge_cli("intruders", folder / "events.npz", flag, "--out", tmp_path / "rows.csv")
    assert (status, err.startswith("midge: "), list(tmp_path.iterdir())) == (2, True, [])


def test_a_scene_repeats_for_its_seed_and_overwrites_nothing(midge_cli, folder, tmp_path):
    command = ["sim", "intruders", "--size", "240x180", "--duration-ms", "800", "--out"]
    assert midge_cli(*command, folder)[0] == 2
    assert midge_cli(*command, tmp_path / "again")[0] == midge_cli(*command, tmp_path / "other", "--seed", 1)[0] == 0
    first, again, other = (
        midge.read(f / "events.npz").events().tobytes() for f in (folder, tmp_path / "again", tmp_path / "other")
    )
    assert first == again != other
    assert (folder / "truth.csv").read_text().startswith("t_us,id,scored,left,top,right,bottom\n200000,")


@pytest.mark.parametrize("flag", ["--size=8x8", "--duration-ms=0", "--seed=-1", "--photo=missing.png"])
def test_a_bad_scene_is_refused(midge_cli, tmp_path, flag):
    assert midge_cli("sim", "intruders", "--out", tmp_path / "scene", flag)[0] == 2
    assert not (tmp_path / "scene").exists()
