"""Find a board's serial port by its USB id, and open it. Nothing else is ever opened: it may be an autopilot."""

import errno
import sys

import serial
from serial.tools.list_ports import comports
from serial.tools.list_ports_common import ListPortInfo

from midge.board.uf2 import INSTALL_MICROPYTHON, boot_drives
from midge.errors import BoardError

BAUD_RATE = 115200  # some other rates switch an OpenMV's port over to its IDE
TIMEOUT_S = 5.0
OTHER_READERS = "close any terminal on that port"  # one that takes no lock steals bytes unseen
OPENMV_VENDOR = 0x37C5  # each camera has a product id of its own
# Vendor: products. From MICROPY_HW_USB_VID and MICROPY_HW_USB_PID in MicroPython's ports and boards.
MICROPYTHON_IDS = {
    0x2E8A: (0x0005, 0x1002),  # Pico, Pico 2 and most other RP2 boards; Pimoroni Pico LiPo
    0xF055: range(0x9800, 0x980B),  # pyboard, and the default on STM32, i.MX RT, SAMD, nRF, Renesas and Alif
    0x1209: (0xABD1, 0xF502),  # older OpenMV firmware; Silicognition Shim
    0x303A: (0x4001,),  # ESP32-S2 and S3 on native USB
    0x2341: (0x025A, 0x025E, 0x0468, 0x055B, 0x055F, 0x0564, 0x0566),  # Arduino
    0x239A: (0x80F2, 0x80F8, 0x80FE),  # Adafruit
    0x1B4F: (0x0025, 0x0026, 0x0038, 0x0039, 0x0044, 0x0046, 0x0047),  # SparkFun
    0x1FFB: (0x2043, 0x2044),  # Pololu
    0x16D0: (0x08C7,),  # Pimoroni Tiny 2040
}


def is_micropython(port: ListPortInfo) -> bool:
    return port.vid == OPENMV_VENDOR or port.pid in MICROPYTHON_IDS.get(port.vid or 0, ())


def usb_ports() -> list[ListPortInfo]:
    return sorted(port for port in comports() if port.vid is not None)


def describe(port: ListPortInfo) -> str:
    return f"{port.device} ({port.description}, {port.vid:04x}:{port.pid:04x})"


def find_port(spec: str) -> str:
    """`spec` is "auto", or a port, which is taken as it is."""
    if spec != "auto":
        return spec
    ports = usb_ports()
    boards = [port for port in ports if is_micropython(port)]
    if not boards:
        raise BoardError(_why_no_board(ports))
    return boards[0].device if len(boards) == 1 else _choose(boards)


def _why_no_board(other_ports: list[ListPortInfo]) -> str:
    if drives := boot_drives():
        return f"the Pico at {drives[0]} is in BOOTSEL mode. Plug it in again to leave that. {INSTALL_MICROPYTHON}"
    message = f"no MicroPython board is on USB. Check that the cable carries data. {INSTALL_MICROPYTHON}"
    if other_ports:
        message += (
            f". Not tried, because the USB id does not say MicroPython: {', '.join(map(describe, other_ports))}. "
            "If the board is among them, as an ESP32 behind a USB-UART bridge would be, name it with --board PORT"
        )
    return message


def _choose(boards: list[ListPortInfo]) -> str:
    several = BoardError(f"several boards are on USB: {', '.join(map(describe, boards))}. Name one with --board PORT")
    if not (sys.stdin and sys.stdin.isatty()):
        raise several
    menu = {str(number): board for number, board in enumerate(boards, 1)}
    for number, board in menu.items():  # on standard error: standard output may be carrying rows
        print(f"{number}: {describe(board)}", file=sys.stderr)
    print(f"Which board [1-{len(menu)}]? ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline().strip()
    if answer not in menu:
        raise several
    return menu[answer].device


def open_port(port: str) -> serial.Serial:
    """For this process alone. Reads and writes give up after TIMEOUT_S."""
    try:
        return serial.Serial(port, BAUD_RATE, timeout=TIMEOUT_S, write_timeout=TIMEOUT_S, exclusive=True)
    except OSError as error:
        raise BoardError(_why_not_open(port, error)) from None


def _why_not_open(port: str, error: OSError) -> str:
    # On Windows pyserial gives only the text of the cause, and a port in use is "access denied".
    if error.errno == errno.ENOENT or "FileNotFoundError" in str(error):
        return f"there is no port {port}. Plug the board in, or let --board auto find it"
    if error.errno in (errno.EBUSY, errno.EAGAIN) or "PermissionError" in str(error):
        return f"{port} is in use. Close the program that holds it (Thonny, mpremote, an IDE, another midge)"
    if error.errno in (errno.EACCES, errno.EPERM):
        return (
            f"no permission to open {port}. Join the group that `ls -lL {port}` shows, "
            "usually with `sudo usermod -aG dialout $USER`, and log in again"
        )
    return f"{port} does not work as a serial port ({error}). Check the name, or plug the board in again"
