"""Blink with no help from the processor, on the RP2040 and RP2350. See "PIO" and "DMA" in their datasheets.

Each LED has a state machine, which holds a level for a number of microseconds, and a DMA channel, which feeds it the
pattern from a ring. A channel stops after each lap, and 12 channels are too few to give each of 8 a partner that
restarts it. So all chain to one restarter, which triggers them all; a channel that is still running ignores that.
"""

# The instructions exist only while rp2.asm_pio runs the program's function.
# mypy: disable-error-code="name-defined"
# ruff: noqa: F821

import struct
import sys

import rp2
import uctypes

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from typing import Any

    from midge_marker.settings import Led

TICK_HZ = 1_000_000  # divides any clock of whole megahertz, so nothing drifts
WORD_OVERHEAD_TICKS = 4  # pull, out, out, and the jump that falls through
WORD_BYTES = 4
STATE_MACHINES = (7, 6, 5, 4, 3, 2, 1, 0)  # from the top, since other programs start at 0
MULTI_CHAN_TRIGGER = 0x50000450 if "RP2350" in sys.implementation._machine else 0x50000430


def _hold_levels() -> None:
    pull()
    out(pins, 1)
    out(x, 31)
    label("hold")
    jmp(x_dec, "hold")


# By the level that is dark, which the pin has from the moment the state machine takes it.
_PROGRAMS = [
    rp2.asm_pio(out_init=dark, out_shiftdir=rp2.PIO.SHIFT_RIGHT, fifo_join=rp2.PIO.JOIN_TX)(_hold_levels)
    for dark in (rp2.PIO.OUT_LOW, rp2.PIO.OUT_HIGH)
]


class Generator:
    """In a `with` block, since the hardware goes on reading this object's memory until the block ends."""

    def __init__(self, blinking: "list[tuple[Any, Led]]") -> None:
        self._blinking = blinking
        self._machines: list[Any] = []
        self._channels: list[Any] = []
        self._buffers: list[bytearray] = []

    def __enter__(self) -> "Generator":
        try:
            self._configure()
        except BaseException:
            self.__exit__()
            raise
        return self

    def start(self) -> None:
        self._channels[0].active(1)  # fills every FIFO
        for machine in self._machines:
            machine.active(1)

    def __exit__(self, *_: object) -> None:
        for machine in self._machines:
            machine.active(0)
        for channel in self._channels:
            channel.ctrl = 0  # all of them first, or one restarts another
        for channel in self._channels:
            channel.active(0)
            channel.close()

    def _configure(self) -> None:
        for _ in range(2 + len(self._blinking)):
            self._channels.append(rp2.DMA())
        restarter, follower, *feeders = self._channels
        every_feeder = self._in_ring([sum(1 << feeder.channel for feeder in feeders)])
        # A feeder may end just after the restarter's write, too soon to trigger it again. The follower catches that.
        for channel in (restarter, follower):
            control = _control(channel, follower, inc_read=False)
            channel.config(read=every_feeder, write=MULTI_CHAN_TRIGGER, count=1, ctrl=control)

        numbers = list(STATE_MACHINES)
        for feeder, (pin, led) in zip(feeders, self._blinking):
            number, machine = _free_state_machine(numbers)
            machine.init(_PROGRAMS[led["active_low"]], freq=TICK_HZ, out_base=pin)
            self._machines.append(machine)
            words = _words(led["pattern_us"], led["active_low"])
            request = number // 4 * 8 + number % 4  # DREQ_PIOn_TXm
            control = _control(feeder, restarter, ring_size=_log2(len(words) * WORD_BYTES), treq_sel=request)
            feeder.config(read=self._in_ring(words), write=machine, count=len(words), ctrl=control)

    def _in_ring(self, words: list[int]) -> int:
        """The address of a copy that is aligned to its own size."""
        size = len(words) * WORD_BYTES
        buffer = bytearray(2 * size)
        self._buffers.append(buffer)
        address: int = uctypes.addressof(buffer)
        struct.pack_into("<" + "I" * len(words), buffer, -address % size, *words)
        return address + -address % size


def _control(channel: "Any", then: "Any", ring_size: int = 0, **fields: int) -> "Any":
    # The ring's fields are always given: on the RP2350, MicroPython 1.25 leaves the channel's number in them.
    return channel.pack_ctrl(chain_to=then.channel, inc_write=False, ring_size=ring_size, ring_sel=False, **fields)


def _free_state_machine(numbers: list[int]) -> "tuple[int, Any]":
    while numbers:
        number = numbers.pop(0)
        try:
            machine = rp2.StateMachine(number)  # type: ignore[call-arg]  # the stubs wrongly require a program
        except ValueError:  # the Pico W's radio has it
            continue
        if not machine.active():
            return number, machine
    raise ValueError("too few PIO state machines are free")


def _words(pattern_us: list[int], active_low: bool) -> list[int]:
    """A ring's length is a power of two, so the longest spans are cut in two until it is."""
    spans = [(span_us, (index + 1 + active_low) % 2) for index, span_us in enumerate(pattern_us)]
    while len(spans) < 1 << _log2(len(spans)):
        index = spans.index(max(spans))
        span_us, level = spans[index]
        spans[index : index + 1] = [(span_us // 2, level), (span_us - span_us // 2, level)]
    return [(span_us - WORD_OVERHEAD_TICKS) << 1 | level for span_us, level in spans]


def _log2(number: int) -> int:
    """Rounded up."""
    return len(bin(number - 1)) - len("0b")
