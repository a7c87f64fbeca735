"""Start and stop an emulated Pico."""

import os
import pty
import select
import struct
import subprocess
import tempfile
import tty
from pathlib import Path
from typing import NamedTuple, Self

from rp2040py.device.bootrom import BOOTROM_B1

from midge.board.uf2 import read_blocks
from tools.emulated_pico.build import build
from tools.emulated_pico.errors import EmulatorCrashError

FLASH_START = 0x10000000
FLASH_BYTES = 2 * 1024 * 1024
BOOT_TIMEOUT_S = 60


class Edge(NamedTuple):
    pin: int
    level: int
    t_ns: int  # since power-on


def read_edges(path: Path) -> list[Edge]:
    *whole_lines, _ = path.read_text().split("\n")
    return [Edge(*map(int, line.split())) for line in whole_lines]


class EmulatedPico:
    """Real MicroPython on rp2040js: `with EmulatedPico() as pico`, then open `pico.port` as any serial port.

    `edges` gets the GPIO edges since the last power-on; see `read_edges`. `flash` is the flash chip: the file is made
    with bare MicroPython if it is missing, and always holds what the board has written, so a copy clones the board.
    A fault of the chip closes the port, and is raised as EmulatorCrashError at power-off.
    """

    def __init__(self, edges: Path | None = None, flash: Path | None = None) -> None:
        self._parts = build()
        self._folder = tempfile.TemporaryDirectory(prefix="midge-pico-")
        self._boot_rom = Path(self._folder.name, "boot_rom.bin")
        self._node: subprocess.Popen[str] | None = None
        self.edges = edges
        self.flash = flash or Path(self._folder.name, "flash.bin")
        self.port = str(Path(self._folder.name, "port"))  # a link, so that the name outlasts a power cycle

    def __enter__(self) -> Self:
        self._boot_rom.write_bytes(struct.pack(f"<{len(BOOTROM_B1)}I", *BOOTROM_B1))
        if not self.flash.exists():
            self.flash.write_bytes(_flash_image(self._parts.micropython_uf2))
        self.power_on()
        return self

    def __exit__(self, *_: object) -> None:
        with self._folder:
            self.power_off()

    def power_on(self) -> None:
        """Returns once USB is up, which is about when main.py starts."""
        master, slave = pty.openpty()
        tty.setraw(slave)
        os.set_blocking(master, False)
        script = Path(__file__).with_name("main.js")
        self._node = subprocess.Popen(
            ["node", script, str(master), self._boot_rom, self.flash, self.edges or ""],
            env=os.environ | {"NODE_PATH": str(self._parts.node_modules)},
            pass_fds=(master, slave),  # holding the slave keeps the pty up between users
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,  # Ctrl-C is for the parent, which then ends this
        )
        Path(self.port).symlink_to(os.ttyname(slave))
        os.close(master)
        os.close(slave)
        assert self._node.stdout
        if not (select.select([self._node.stdout], [], [], BOOT_TIMEOUT_S)[0] and self._node.stdout.readline()):
            self.power_off()
            raise EmulatorCrashError(f"the emulated Pico did not bring up USB within {BOOT_TIMEOUT_S} s")

    def power_off(self) -> None:
        """As pulling the cable: the port goes away, and the flash stays as it is at this instant."""
        node, self._node = self._node, None
        if node:
            Path(self.port).unlink()
            node.kill()
            if complaint := node.communicate()[1]:
                raise EmulatorCrashError(f"the emulated Pico stopped: {complaint.strip()}")

    def power_cycle(self) -> None:
        self.power_off()
        self.power_on()

    def wait(self) -> None:
        """Block until the chip faults."""
        if self._node:
            self._node.wait()


def _flash_image(uf2: Path) -> bytearray:
    image = bytearray(b"\xff" * FLASH_BYTES)
    for block in read_blocks(uf2):
        offset = block.address - FLASH_START
        image[offset : offset + len(block.data)] = block.data
    return image
