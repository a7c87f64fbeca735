"""Damaged files are read or refused. MIDGE_FUZZ_TRIALS makes a longer run; NUMBA_BOUNDSCHECK=1 a stricter one."""

import os
import struct

import cramjam
import numpy as np
import pytest

import midge
from midge._packets import parse_rows
from midge.sources.ros import cut_bag
from midge.sources.ros.messages import DECODERS, EventPacket
from tests.midge.sources import samples
from tests.midge.sources.bag_writer import EPOCH_US, PAYLOADS, Bag

TRIALS = int(os.environ.get("MIDGE_FUZZ_TRIALS", "150"))
EVENTS = samples.random_events(130, 128, 128)
EXTREMES = [b"\0" * 8, b"\xff" * 8, b"\xff\xff\xff\x7f", b"\xff" * 7 + b"\x7f", bytes(7) + b"\x80", b"9" * 5000]
EXTREMES += [b"\n", b"1e999", b"nan", b"-", b'"', b" " * 3000]
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def mutants(whole):
    random = np.random.default_rng(len(whole))
    for _ in range(TRIALS):
        data = bytearray(whole)
        for _ in range(random.integers(1, 4)):
            at, kind = random.integers(len(data) + 1), random.integers(8)
            new = EXTREMES[random.integers(len(EXTREMES))] if kind % 2 else random.bytes(random.integers(1, 4))
            end = (at, at + random.integers(30), len(data))[kind // 2 + kind % 2] if kind < 4 else at + len(new)
            data[at:end] = new
        yield bytes(data)


def is_read(path):
    try:
        recording = midge.read(path, resize=(32, 32))
        if recording.has_events and len(events := recording.events()):
            assert (events["t"][1:] >= events["t"][:-1]).all() and np.abs(events["t"] / 2**62).max() < 1
            assert events["x"].max() < recording.width and events["y"].max() < recording.height
        assert all(frame.pixels.shape == (32, 32) for frame in (recording.frames() if recording.has_frames else ()))
        list(recording.imu())
    except midge.InputError as error:
        assert str(error).startswith(str(path)) and "\n" not in str(error)
        return False
    return True


def text(row):
    return lambda events: "".join(row.format(*event, s=event[0] / 1e6) for event in events.tolist()).encode()


@pytest.mark.parametrize(
    ("name", "encode"),
    {
        "dvs128.aedat": samples.dvs128,
        "davis.aedat": samples.davis,
        "a.dat": samples.dat,
        "evt2.raw": samples.evt2,
        "evt3.raw": samples.evt3,
        "a.csv": text("{},{},{},{}\n"),
        "a.txt": text("{s:.6f} {1} {2} {3}\r\n"),
    }.items(),
)
def test_files(tmp_path, name, encode):
    assert sum(map(is_read, written(tmp_path / name, mutants(encode(EVENTS[:40])))))


def written(path, contents):
    for content in contents:
        path.write_bytes(content)
        yield path


def flat_table(*fields):
    """A size-prefixed FlatBuffer. A field is its bytes, None, or a vector's count and bytes."""
    slots = [struct.pack("<I", 8 * (len(fields) - at)) if isinstance(f, tuple) else f for at, f in enumerate(fields)]
    places = struct.pack(f"<{len(fields)}H", *(4 + 8 * at if slot else 0 for at, slot in enumerate(slots)))
    layout = struct.pack("<HH", 4 + len(places), 0) + places
    body = struct.pack("<i", len(layout)) + b"".join((slot or b"").ljust(8, b"\0") for slot in slots)
    return struct.pack("<II", 0, 4 + len(layout)) + layout + body + struct.pack("<I", fields[-1][0]) + fields[-1][1]


def aedat4_of(packets, compression=0):
    sensor = '<attr key="sizeX">128</attr><attr key="sizeY">128</attr>'
    nodes = (f'<node name="{n}"><attr key="typeIdentifier">{k}</attr>{sensor}</node>' for n, k in enumerate(KINDS))
    streams = f'<dv><node name="outInfo">{"".join(nodes)}</node></dv>'.encode()
    header = flat_table(struct.pack("<I", compression), None, (len(streams), streams))[4:]
    start = b"#!AER-DAT4.0\r\n" + struct.pack("<I", len(header)) + header
    return start + b"".join(struct.pack("<iI", stream, len(packet)) + packet for stream, packet in packets)


KINDS = ("EVTS", "FRME", "IMUS")
PACKETS = [
    flat_table((40, b"".join(event.tobytes() + bytes(3) for event in EVENTS[:40]))),
    flat_table(struct.pack("<q", 5), *[None] * 5, b"\x03", b"\x02", None, None, (6, bytes(6))),
    flat_table((1, struct.pack("<I12Hiq", 28, 20, 0, *[4] * 8, 0, 0, 24, 77))),
]


@pytest.mark.parametrize("stream", range(len(KINDS)), ids=KINDS)
def test_aedat4_packets_inside_their_compression(tmp_path, stream):
    def file(packet):
        return aedat4_of([(stream, bytes(cramjam.lz4.compress(each))) for each in (PACKETS[stream], packet)], 1)

    assert {is_read(path) for path in written(tmp_path / "a.aedat4", map(file, mutants(PACKETS[stream])))} == {0, 1}


def test_aedat4_container(tmp_path):
    whole = aedat4_of(enumerate(PACKETS))
    recording = midge.read(next(written(tmp_path / "a.aedat4", [whole])))
    assert (len(recording.events()), len(list(recording.frames())), next(recording.imu())["t"]) == (40, 1, 77)
    assert {is_read(path) for path in written(recording.path, mutants(whole))} == {False, True}


@pytest.mark.parametrize("storage", ["bag", "mcap"])
@pytest.mark.parametrize("encoding", ["array", *PAYLOADS])
def test_bags_without_an_index(tmp_path, storage, encoding):
    bag = Bag(tmp_path, storage)
    bag.events(samples.random_events(130, start_us=EPOCH_US), encoding)
    bag.image("/cam/image_raw", EPOCH_US, "mono8", np.zeros((4, 4), np.uint8))
    bag.imu("/cam/imu", EPOCH_US, (1, 2, 3), (4, 5, 6))
    path = next(bag.close().glob("*.mcap"), bag.path)
    whole, last = path.read_bytes(), list(cut_bag.messages([path]))[-1][2]
    cut = whole[: whole.index(last) + len(last)]
    assert sum(map(is_read, written(path, list(mutants(cut))[: TRIALS // 4])))


@pytest.mark.parametrize("encoding", DECODERS)
def test_random_payloads(encoding):
    random, decoded = np.random.default_rng(0), 0
    for trial in range(TRIALS):
        words = random.integers(0, 1 << 16, 4 * random.integers(50), np.uint16) & (0xFFFF, 0x00FF)[trial % 2]
        try:
            decoded += sum(map(len, DECODERS[encoding]([EventPacket(0, encoding, words.data.cast("B"))] * 2)))
        except midge.InputError:
            continue
    assert decoded


def test_the_text_parser_writes_only_its_own_rows():
    counts = set()
    for index, data in enumerate(mutants(b"1,2.5,-3,1\n" * 3)):
        room, rows = np.full((7, 4), 77), index % 6
        counts.add(parse_rows(data, ord(","), b"\0\1\0\0", room[1 : 1 + rows]))
        assert (room[0] == 77).all() and (room[1 + rows :] == 77).all()
    assert min(counts) == -1 and max(counts) <= 5
