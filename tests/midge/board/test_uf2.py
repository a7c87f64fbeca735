import struct
from types import SimpleNamespace

import psutil
import pytest

RP2040, RP2350, ABSOLUTE, SAMD21 = 0xE48BFF56, 0xE48BFF59, 0xE48BFF57, 0x68ED2B88


def image(family, count=3, blocks=None):
    return b"".join(
        struct.pack("<8I", 0x0A324655, 0x9E5D5157, 0x2000, 0x10000000 + 256 * number, 256, number, count, family)
        + bytes([number]) * 476
        + struct.pack("<I", 0x0AB16F30)
        for number in range(blocks or count)
    )


@pytest.fixture
def mount(tmp_path, monkeypatch):
    """Mount a pretend drive, whose INFO_UF2.TXT has this Board-ID."""
    partitions = []
    monkeypatch.setattr(psutil, "disk_partitions", lambda: partitions)

    def add(board_id, fstype="vfat"):
        drive = tmp_path / f"drive{len(partitions)}"
        drive.mkdir()
        if board_id:
            (drive / "INFO_UF2.TXT").write_text(f"UF2 Bootloader v3.0\nModel: A board\nBoard-ID: {board_id}\n")
        partitions.append(SimpleNamespace(mountpoint=str(drive), fstype=fstype))
        return drive

    return add


@pytest.fixture
def flash_uf2(midge_cli, tmp_path):
    def run(content, *options):
        if content is not None:
            (tmp_path / "given.uf2").write_bytes(content)
        return midge_cli("flash", "--uf2", tmp_path / "given.uf2", *options)

    return run


@pytest.mark.parametrize(
    ("board_id", "fstype", "content"),
    [
        ("RPI-RP2", "vfat", image(RP2040)),
        ("RPI-RP2", "FAT", image(RP2040)),
        ("RP2350", "msdos", image(ABSOLUTE, 2, blocks=1) + image(RP2350)),  # as picotool writes them
    ],
    ids=["Linux", "Windows", "macOS"],
)
def test_the_image_goes_to_the_picos_drive_only(mount, flash_uf2, board_id, fstype, content):
    others, pico = [mount(None), mount("SAMD21G18A-Feather-v0")], mount(board_id, fstype)
    status, out, _ = flash_uf2(content)
    assert (status, [file.read_bytes() for file in pico.glob("*.uf2")]) == (0, [content])
    assert str(pico) in out
    assert not [file for drive in others for file in drive.glob("*.uf2")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read"),
        (b"", "not a whole UF2"),
        (b"<html>".ljust(512), "not a whole UF2"),
        (image(RP2040)[:-1], "not a whole UF2"),
        (image(RP2040, blocks=2), "not a whole UF2"),
        (image(SAMD21), "not for a Pico"),
        (image(RP2350), "is for the RP2350, but the board"),
    ],
    ids=["missing", "empty", "foreign", "cut in a block", "cut between blocks", "other maker", "other chip"],
)
def test_a_wrong_image_is_not_copied(mount, flash_uf2, content, message):
    pico = mount("RPI-RP2")
    status, _, err = flash_uf2(content)
    assert (status, list(pico.glob("*.uf2"))) == (2, [])
    assert message in err


@pytest.mark.parametrize(("drives", "message"), [(0, "Hold BOOTSEL"), (2, "Unplug all but one")])
def test_exactly_one_drive_is_needed(mount, flash_uf2, drives, message):
    for _ in range(drives):
        mount("RPI-RP2")
    status, _, err = flash_uf2(image(RP2040))
    assert status == 3
    assert message in err


def test_other_options_are_not_silently_dropped(mount, flash_uf2):
    mount("RPI-RP2")
    assert flash_uf2(image(RP2040), "--library")[0] == 2
