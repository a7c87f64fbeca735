"""Events as AEDAT 4 with LZ4, through faery."""

import os
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import faery
from faery.extension import aedat

from midge.errors import InputError
from midge.events import Events
from midge.sources.base import MAX_PACKET_EVENTS

_STREAM = 0
_FILE_START, _PACKET_START = struct.Struct("<14xI"), struct.Struct("<4xI")  # each ends in the length of what follows


@contextmanager
def open_writer(path: Path, width: int, height: int) -> Iterator[Callable[[Events], None]]:
    if not path.is_file():
        raise InputError(f"{path}: AEDAT 4 cannot be written to a pipe or a device; give a file, or write CSV")

    def write(events: Events) -> None:
        if events["t"][0] < 0:
            raise InputError("AEDAT 4 cannot hold negative times; write .npz or .csv, or give --start 0")
        try:
            for start in range(0, len(events), MAX_PACKET_EVENTS):
                encoder.write(_STREAM, events[start : start + MAX_PACKET_EVENTS].view(faery.EVENTS_DTYPE))
        except RuntimeError as error:
            raise OSError(str(error)) from None

    with aedat.Encoder(path, [_description(width, height)], aedat.LZ4_FASTEST) as encoder:
        yield write


def salvage(path: Path) -> bool:
    """The format needs no ending, so the file is cut after its last whole packet."""
    with path.open("r+b") as file:
        ends, file_bytes, start = [0], path.stat().st_size, _FILE_START
        while len(data := file.read(start.size)) == start.size:
            if file.seek(start.unpack(data)[0], os.SEEK_CUR) > file_bytes:
                break
            ends.append(file.tell())
            start = _PACKET_START
        file.truncate(ends[-1])
    return len(ends) > 2


def _description(width: int, height: int) -> aedat.DescriptionNode:
    root = "/mainloop/Recorder/outInfo/"
    sensor = _node(f"{root}{_STREAM}/info/", [], sizeX=width, sizeY=height, source="midge")
    stream = _node(f"{root}{_STREAM}/", [sensor], compression="LZ4", originalOutputName="events", typeIdentifier="EVTS")
    return _node(root, [stream])


def _node(path: str, children: list[aedat.DescriptionNode], **values: str | int) -> aedat.DescriptionNode:
    attributes = {
        key: aedat.DescriptionAttribute("string" if isinstance(value, str) else "int", value)
        for key, value in values.items()
    }
    return aedat.DescriptionNode(path.split("/")[-2], path, attributes, children)
