"""No build differs from the host's by a bit, and a board that does is caught."""

import json
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import midge
from midge.board.virtual import VirtualHardware
from midge.compiler.cache import installed_program, kernel_code
from midge.events import from_columns
from tests import strategies
from tests.oracles.labeling import filtered
from tests.pico_fixtures import read_files, repl_of, write_files
from tests.support import event_files
from tools.photos import photo_files


@pytest.fixture(params=["virtual", "native", "viper"])
def port(request):
    return "virtual" if request.param == "virtual" else request.getfixturevalue("flashed_pico")(request.param).port


def cycles_each(report):
    return report.kernel_us * report.clock_hz / 1e6 / report.compared


def test_the_edge_cases(port, midge_cli):
    status, out, _ = midge_cli("verify", "--board", port, "--json")
    report = json.loads(out)
    assert (status, report["mismatches"]) == (0, 0)
    assert report["compared"] > 10_000 and report["kernel_us"] > 0


def test_random_and_extreme_input(port):
    @settings(max_examples=100 if port == "virtual" else 20)
    @given(strategies.frames(), strategies.weights(), strategies.streams(), st.sampled_from([0, 1, 50, 254, 5000]))
    def agree(frame, weights, events, window_us):
        before = board.compared
        midge.CornerFinder(weights, board).process(frame)
        filtered(events, 2048, 2048, [len(events) // 3], window_us=window_us, board=board)
        assert board.compared == before + 1 + len(events)

    with midge.connect(port) as board:
        agree()


@pytest.mark.parametrize("name", event_files())
def test_whole_recordings_on_the_virtual_board(shared, name):
    assert midge.verify(shared / name, board="virtual").compared == midge.info(shared / name)["events"]


def test_all_photos_at_full_size_on_the_virtual_board(shared):
    assert midge.verify(shared / "photos", board="virtual").compared == 264


@pytest.mark.parametrize("build", ["native", "viper"])
def test_part_of_every_recording_and_some_photos_on_the_emulated_pico(shared, flashed_pico, build):
    """`python -m tools.verify_all` does all of them, which takes too long for here."""
    with midge.connect(flashed_pico(build).port) as board:
        assert board.info.build == build
        for name in event_files():
            recording = midge.read(shared / name)
            filtered(recording.events()[20_000:26_000], recording.width, recording.height, board=board)
        finder = midge.CornerFinder(board=board)
        for file in photo_files(held_out=True)[::10]:
            finder.process(next(midge.read(file, resize=(160, 120)).frames()).pixels)
        assert board.compared == 6000 * len(event_files()) + 9


def test_cycles_on_the_emulated_pico(shared, flashed_pico):
    port = flashed_pico("native").port
    assert cycles_each(midge.verify(shared / "recordings/rpg_slider_depth_chunk.txt", board=port)) <= 180
    assert cycles_each(midge.verify(midge.read(shared / "photos/forest", resize=(160, 120)), board=port)) <= 150_000


def test_one_wrong_bit_in_the_boards_kernel_fails_verify_and_names_the_event(flashed_pico, midge_cli, tmp_path):
    pico = flashed_pico("native")
    code = kernel_code(next(k for k in installed_program().kernels if k.name == "label_events"), "armv6m")
    halfwords = [halfword for (halfword,) in struct.iter_unpack("<H", code)]
    multiply = max(index for index, halfword in enumerate(halfwords) if halfword >> 6 == 0b0100001101)
    with repl_of(pico) as repl:
        module = bytearray(read_files(repl)["/lib/midge_core/_kernels.mpy"])
        module[module.index(code) + 2 * multiply] ^= 0x40  # MULS becomes ORRS, in the test of a group's mean
        write_files(repl, {"/lib/midge_core/_kernels.mpy": bytes(module)})
    status, out, error = midge_cli("verify", "--board", pico.port, "--json")
    assert status == 1
    assert json.loads(out)["mismatches"] > 0
    assert 'edge case "bursts"' in error and "differs from the host at event " in error and " µs, x=" in error
    assert midge_cli("flash", "--board", pico.port)[0] == 0
    assert midge_cli("verify", "--board", pico.port, "--kernel", "filter")[0] == 0


def corrupt(monkeypatch, kernel_name, argument, index, on_call):
    """Flip the lowest bit of one element of a buffer after one call of a kernel on the virtual board."""
    real_init, calls = VirtualHardware.__init__, []

    def init(hardware):
        real_init(hardware)
        kernel = getattr(hardware.kernels, kernel_name)

        def faulty(*arguments):
            calls.append(kernel(*arguments))
            arguments[argument][index] ^= len(calls) == on_call
            return calls[-1]

        setattr(hardware.kernels, kernel_name, faulty)

    monkeypatch.setattr(VirtualHardware, "__init__", init)


def test_one_wrong_bit_in_a_corner_ends_the_run_there_and_keeps_the_rows(shared, monkeypatch, midge_cli, tmp_path):
    corrupt(monkeypatch, "act_corner", argument=3, index=2 * 7 + 1, on_call=3)
    status, _, error = midge_cli("corners", shared / "photos/moon", "--board", "virtual", "--out", tmp_path / "c.csv")
    assert status == 1
    assert "at frame 2, corner 7: the board has (" in error
    assert len((tmp_path / "c.csv").read_text().splitlines()) == 1 + 2 * 25


def test_one_wrong_keep_bit_is_named(monkeypatch):
    corrupt(monkeypatch, "label_events", argument=3, index=5, on_call=2)
    count = np.arange(20)
    with midge.connect("virtual") as board, pytest.raises(midge.MismatchError) as error:
        filtered(from_columns(count * 100, count, count * 2, count * 0), 64, 64, [10], board=board)
    assert "event 14 (t=1400 µs, x=14, y=28, p=0): the board keeps it" in str(error.value)
    assert board.mismatches == 1


def test_a_frame_too_large_is_refused_with_a_size_that_works(shared, flashed_pico, midge_cli):
    command = ("corners", shared / "photos/moon/moon_000.jpg", "--board", flashed_pico("native").port)
    status, _, error = midge_cli(*command)
    assert status == 2
    assert "--resize WxH" in error
    for size in (error.split("such as --resize ")[1].split()[0], "320x240"):
        assert midge_cli(*command, "--resize", size)[0] == 0


def test_a_kernel_that_does_not_fit_the_source_is_refused(shared, midge_cli):
    photo = shared / "photos/moon/moon_000.jpg"
    assert "holds frames, not events" in midge_cli("verify", photo, "--kernel", "filter", "--board", "virtual")[2]
    assert "no kernel 'sobel'" in midge_cli("verify", photo, "--kernel", "sobel", "--board", "virtual")[2]
