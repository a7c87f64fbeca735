"""UF2 images, and the boot drive that a Pico shows in BOOTSEL mode. Format: https://github.com/microsoft/uf2."""

import re
import struct
from pathlib import Path
from typing import NamedTuple

import psutil

from midge.errors import BoardError, InputError

BLOCK = struct.Struct("<8I476sI")
MAGICS = (0x0A324655, 0x9E5D5157, 0x0AB16F30)
HAS_FAMILY_FLAG = 0x2000
# The chip that runs each family, from pico-sdk's boot/uf2.h. The RP2350's are Arm secure, RISC-V and Arm non-secure.
CHIP_OF_FAMILY = {0xE48BFF56: "RP2040", 0xE48BFF59: "RP2350", 0xE48BFF5A: "RP2350", 0xE48BFF5B: "RP2350"}
CHIP_OF_BOARD_ID = {"RPI-RP2": "RP2040", "RP2350": "RP2350"}
FAT_TYPES = ("vfat", "msdos", "fat")  # as Linux, macOS and Windows name it
DOWNLOADS = "https://micropython.org/download"
INSTALL_MICROPYTHON = (
    f"Get MicroPython for the board from {DOWNLOADS}. For a Pico, hold BOOTSEL while plugging it in, "
    "then run `midge flash --uf2 FILE`"
)


class Block(NamedTuple):
    address: int
    data: bytes
    family: int | None


class BootDrive(NamedTuple):
    path: Path
    chip: str

    def __str__(self) -> str:
        return f"{self.path} ({self.chip})"


def read_blocks(path: Path) -> list[Block]:
    """Raises InputError unless the file is a whole UF2 image."""
    try:
        image = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    damaged = InputError(f"{path} is not a whole UF2 image. Download it again from {DOWNLOADS}")
    if not image or len(image) % BLOCK.size:
        raise damaged
    blocks = []
    for start0, start1, flags, address, size, number, count, family, data, end in BLOCK.iter_unpack(image):
        if (start0, start1, end) != MAGICS or size > len(data):
            raise damaged
        blocks.append(Block(address, data[:size], family if flags & HAS_FAMILY_FLAG else None))
        blocks_to_come = count - number - 1
    if blocks_to_come:
        raise damaged
    return blocks


def boot_drives() -> list[BootDrive]:
    drives = []
    for partition in psutil.disk_partitions():
        if not partition.fstype.lower().startswith(FAT_TYPES):
            continue
        try:
            info = Path(partition.mountpoint, "INFO_UF2.TXT").read_text(errors="replace")
        except OSError:
            continue
        if found := re.search(f"^Board-ID: ({'|'.join(CHIP_OF_BOARD_ID)})", info, re.MULTILINE):
            drives.append(BootDrive(Path(partition.mountpoint), CHIP_OF_BOARD_ID[found[1]]))
    return drives


def copy_to_boot_drive(image: Path) -> BootDrive:
    """The board restarts into the image by itself once it has the last block."""
    chips = {CHIP_OF_FAMILY[block.family] for block in read_blocks(image) if block.family in CHIP_OF_FAMILY}
    if not chips:
        raise InputError(f"{image} is not for a Pico's RP2040 or RP2350. Get the board's own image from {DOWNLOADS}")
    drives = boot_drives()
    if not drives:
        raise BoardError(
            "no Pico boot drive is mounted. Hold BOOTSEL while plugging the board in, "
            "mount the drive RPI-RP2 or RP2350 if it does not appear by itself, and try again"
        )
    if len(drives) > 1:
        raise BoardError(f"several Picos are in BOOTSEL mode: {', '.join(map(str, drives))}. Unplug all but one")
    [drive] = drives
    if drive.chip not in chips:
        raise InputError(
            f"{image} is for the {' and '.join(sorted(chips))}, but the board at {drive.path} has an {drive.chip}. "
            f"Get the board's own image from {DOWNLOADS}"
        )
    try:
        (drive.path / "image.uf2").write_bytes(image.read_bytes())
    except OSError as error:
        raise BoardError(f"cannot copy {image} to {drive.path}: {error.strerror}. Copy it there by hand") from None
    return drive
