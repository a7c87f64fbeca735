import cv2
import numpy as np
import pytest

import midge
from tests.midge.sources import samples

GREY = np.random.default_rng(0).integers(0, 256, (24, 32), np.uint8)


def write_video(path, codec):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), 25, (32, 24))
    for index in range(40):
        writer.write(np.dstack([GREY // 8 + index * 5] * 3))
    writer.release()
    return path


@pytest.mark.parametrize(
    ("name", "stored"),
    [
        ("grey.PNG", GREY),
        ("colour.bmp", np.dstack([GREY] * 3)),
        ("alpha.png", np.dstack([GREY] * 3 + [np.full_like(GREY, 255)])),
        ("deep.png", GREY.astype(np.uint16) * 257),
        ("float.tiff", GREY.astype(np.float32) / 255),
    ],
)
def test_images_become_8_bit_grey(tmp_path, name, stored):
    cv2.imwrite(str(tmp_path / name), stored)
    recording = midge.read(tmp_path / name)
    [(index, t_us, pixels)] = recording.frames()
    assert (index, t_us, recording.width, recording.height) == (0, None, 32, 24)
    assert pixels.dtype == np.uint8 and pixels.flags.c_contiguous and np.array_equal(pixels, GREY)


def test_resize_averages(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), GREY)
    recording = midge.read(tmp_path / "a.png", resize=(8, 6))
    assert (recording.width, recording.height) == (8, 6)
    assert np.abs(next(recording.frames()).pixels - GREY.reshape(6, 4, 8, 4).mean(axis=(1, 3))).max() <= 0.5


@pytest.mark.parametrize("names", [["1", "2", "10"], ["a9", "A10", "b1"], ["0.15", "0.2", "10.0"]])
def test_a_folder_is_in_natural_order_and_its_sizes_may_differ(tmp_path, names):
    for index, name in enumerate(names):
        cv2.imwrite(str(tmp_path / f"{name}.png"), GREY[: 10 + index])
    for other in ("._1.png", "notes.txt"):
        (tmp_path / other).write_text("not an image")
    assert [len(frame.pixels) for frame in midge.read(tmp_path).frames()] == [10, 11, 12]


def test_a_damaged_image_in_a_folder_is_named_without_codec_noise(tmp_path, capfd):
    (tmp_path / "7.png").write_bytes(cv2.imencode(".png", GREY)[1][:200].tobytes())
    with pytest.raises(midge.InputError, match=r"7\.png"):
        list(midge.read(tmp_path).frames())
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(("name", "codec"), [("a.avi", "MJPG"), ("a.mp4", "mp4v")])
def test_video_has_times_and_a_window(tmp_path, name, codec, caplog):
    path = write_video(tmp_path / name, codec)
    assert [frame.t_us for frame in midge.read(path).frames()] == list(range(0, 1_600_000, 40_000))
    frames = list(midge.read(path, start_us=400_000, end_us=480_000).frames())
    assert [frame.index for frame in frames] == [10, 11]
    assert frames[0].pixels.mean() == pytest.approx((GREY // 8).mean() + 50, abs=3)
    assert not caplog.text


def test_a_video_cut_short(tmp_path, caplog):
    path = write_video(tmp_path / "a.avi", "MJPG")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert 0 < midge.info(path)["frames"] < 40 and "cut short" in caplog.text


def test_asking_for_what_a_source_lacks(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), GREY)
    np.save(tmp_path / "a.npy", samples.random_events())
    with pytest.raises(midge.InputError, match="frames, not events"):
        iter(midge.read(tmp_path / "a.png"))
    with pytest.raises(midge.InputError, match="events, not frames"):
        midge.read(tmp_path / "a.npy").frames()
    with pytest.raises(midge.InputError, match="no times"):
        list(midge.read(tmp_path / "a.png", start_us=5).frames())
    with pytest.raises(midge.InputError, match="--resize"):
        midge.read(tmp_path / "a.png", size=(8, 8))
