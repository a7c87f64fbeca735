"""Events as AEDAT 4, with a recording's IMU samples and frames; and as .npz, whose draft is AEDAT 4.

Written here and not by faery, whose encoder cannot be flushed, so that a quiet scene's events would wait in memory.
Field numbers are those of the format's FlatBuffers schemas.
"""

import os
import struct
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree

import cramjam
import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from midge.errors import InputError
from midge.events import EVENT_DTYPE, Events
from midge.imu import to_readings
from midge.signals import uninterrupted
from midge.sinks import Layout, Writer
from midge.sources.base import MAX_PACKET_EVENTS, Size
from midge.sources.formats.aedat4 import SIGNATURE, STORED_EVENT
from midge.sources.pixels import to_grey
from midge.staging import Target, WriteError

_EVENTS, _FRAMES, _IMU = ("events", "EVTS"), ("frames", "FRME"), ("imu", "IMUS")  # a stream's name and type
_STORED_FIELDS = np.dtype({"names": list("txyp"), "formats": [EVENT_DTYPE[name] for name in "txyp"], "itemsize": 16})
_ENTRY = np.dtype([(name, "<i8") for name in ("offset", "stream_and_size", "count", "first_us", "last_us")])

Fields = Mapping[int, tuple[str, Any]]  # by number, the type and the value or values


def _tables(fields: Fields, count: int) -> tuple[bytes, NDArray[Any]]:
    """FlatBuffers tables of one layout, and the vtable that they share. Both are a multiple of 8 bytes long."""
    layout = np.dtype(
        [("vtable", "<i4"), *((str(n), kind) for n, (kind, _) in fields.items()), ("end", "<i8", 0)], True
    )
    tables = np.zeros(count, layout)
    offsets = np.zeros(max(fields) + 1, "<u2")
    for number, (_, values) in fields.items():
        tables[str(number)], offsets[number] = values, layout.fields[str(number)][1]  # type: ignore[index]
    vtable = struct.pack("<2H", 4 + offsets.nbytes, layout.itemsize) + offsets.tobytes()
    return vtable + bytes(-len(vtable) % 8), tables


def _table_list(fields: Fields, count: int) -> bytes:
    """The elements of a vector of tables: their offsets, and what those lead to."""
    vtable, tables = _tables(fields, count)
    places, first = np.arange(count), (count + 1) // 2 * 8 + len(vtable)
    tables["vtable"] = len(vtable) + places * tables.itemsize
    offsets = (first + places * (tables.itemsize - 4)).astype("<u4").tobytes()
    return offsets + bytes(-len(offsets) % 8) + vtable + tables.tobytes()


def _flatbuffer(kind: str, fields: Fields, vector_field: int, count: int, elements: Any) -> bytes:
    """A root table with one vector or string, behind the buffer's length."""
    vtable, root = _tables({**fields, vector_field: ("<u4", 0)}, 1)
    root["vtable"] = len(vtable)
    root[str(vector_field)] = root.itemsize + 4 - root.dtype.fields[str(vector_field)][1]  # type: ignore[index]
    head = struct.pack("<I4s4x", 12 + len(vtable), kind.encode()) + vtable + root.tobytes() + struct.pack("<4xI", count)
    ending = bytes(8 - memoryview(elements).nbytes % 8)  # a string needs a zero
    length = len(head) + memoryview(elements).nbytes + len(ending)
    return b"".join([struct.pack("<I", length), head, elements, ending])


def _description(streams: Mapping[tuple[str, str], Size | None], compression: str) -> bytes:
    def node(parent: ElementTree.Element, name: str, **values: str | int) -> ElementTree.Element:
        path = f"{parent.get('path', '/mainloop/Recorder/')}{name}/"
        added = ElementTree.SubElement(parent, "node", name=name, path=path)
        for key, value in values.items():
            kind = "string" if isinstance(value, str) else "int"
            ElementTree.SubElement(added, "attr", key=key, type=kind).text = str(value)
        return added

    outputs = node(root := ElementTree.Element("dv", version="2.0"), "outInfo")
    for number, ((name, kind), size) in enumerate(streams.items()):
        stream = node(outputs, str(number), compression=compression, originalOutputName=name, typeIdentifier=kind)
        node(stream, "info", **({"sizeX": size[0], "sizeY": size[1]} if size else {}), source="midge")
    return bytes(ElementTree.tostring(root))


class Aedat4(Writer):
    """Whole packets, one after the other, are a valid file. Closing only adds their index."""

    holds_recording = True
    _compressed = True

    def __init__(self, file: IO[bytes], layout: Layout) -> None:
        super().__init__(file, layout)
        if not layout.draft:
            raise InputError(f"{file.name}: AEDAT 4 cannot be written to a pipe or a device; give a file, or write CSV")
        self._streams, rest = {_EVENTS: layout.size}, layout.rest_of
        self._pictures: Iterator[Any] = iter(())
        self._imu: Iterator[NDArray[Any]] = iter(())
        if rest and rest.has_frames:
            self._streams[_FRAMES], self._pictures = rest.resize or rest.stored_frame_size(), rest.pictures()
        if rest and rest.has_imu:
            self._streams[_IMU], self._imu = None, rest.imu()
        self._picture: Any = next(self._pictures, None)
        self._samples = next(self._imu, None)
        self._waiting, self._waiting_count = np.zeros(MAX_PACKET_EVENTS, STORED_EVENT), 0
        self._index = bytearray()
        self._whole_bytes = file.write(self._header(-1))
        file.flush()

    def write(self, rows: Events) -> None:
        self._check_time(rows["t"].item(0))
        self._write_rest(rows["t"].item(-1))
        rest = rows.view(STORED_EVENT["event"])
        while len(rest):
            taken, rest = np.split(rest, [MAX_PACKET_EVENTS - self._waiting_count])
            self._waiting["event"][self._waiting_count :][: len(taken)] = taken
            self._waiting_count += len(taken)
            if self._waiting_count == MAX_PACKET_EVENTS:
                self.sync()

    def sync(self) -> None:
        with uninterrupted():
            if count := self._waiting_count:
                stored, self._waiting_count = self._waiting[:count].view(_STORED_FIELDS), 0
                self._add(_EVENTS, stored["t"], _flatbuffer("EVTS", {}, 0, count, stored.view(np.uint8).data))

    def close(self, *, complete: bool) -> None:
        self.sync()
        if complete:
            self._write_rest(2**63 - 1)
        entries = np.frombuffer(self._index, _ENTRY)
        fields = {number: ("<i8", entries[name]) for number, name in enumerate(_ENTRY.names or ())}
        self.file.write(self._packed(_flatbuffer("FTAB", {}, 0, len(entries), _table_list(fields, len(entries)))))
        self.file.seek(0)
        self.file.write(self._header(self._whole_bytes))
        self.file.flush()

    def salvage(self, draft: Path) -> bool:
        os.truncate(draft, self._whole_bytes)
        return bool(self._index)

    def _check_time(self, t_us: int) -> None:
        if t_us < 0:
            raise InputError("AEDAT 4 cannot hold negative times; write .npz or .csv, or give --start 0")

    def _header(self, index_position: int) -> bytes:
        text = _description(self._streams, "LZ4" if self._compressed else "NONE")
        fields = {0: ("<i4", self._compressed), 1: ("<i8", index_position)}
        return SIGNATURE + _flatbuffer("IOHE", fields, 2, len(text), text)

    def _packed(self, data: bytes) -> Any:
        return cramjam.lz4.compress(data, level=0) if self._compressed else data

    def _add(self, stream: tuple[str, str], times_us: Any, packet: bytes) -> None:
        data = self._packed(packet)
        head = struct.pack("<iI", list(self._streams).index(stream), len(data))
        with uninterrupted():
            self.file.writelines([head, data])
            self.file.flush()
            place = self._whole_bytes + len(head)
            self._index += struct.pack("<q8s3q", place, head, len(times_us), times_us[0], times_us[-1])
            self._whole_bytes = place + len(data)

    def _write_rest(self, until_us: int) -> None:
        """They are drawn as their time comes, so that a file cut short has them up to its end too."""
        while self._samples is not None and self._samples["t"][0] <= until_us:
            t_us, (gyro_deg_per_s, accel_g) = self._samples["t"], to_readings(self._samples)
            self._check_time(t_us[0])
            readings = enumerate([*accel_g.T, *gyro_deg_per_s.T], 2)
            fields = {0: ("<i8", t_us), **{number: ("<f4", column) for number, column in readings}}
            self._add(_IMU, t_us, _flatbuffer("IMUS", {}, 0, len(t_us), _table_list(fields, len(t_us))))
            self._samples = next(self._imu, None)
        while self._picture is not None and self._picture[0] <= until_us:
            frame_us, pixels = self._picture
            self._check_time(frame_us)
            if pixels.dtype.kind != "u" or pixels.itemsize > 2:  # such as a TIFF of floats
                pixels = to_grey(pixels, None)
            height, width, channels = np.atleast_3d(pixels).shape
            opencv_type = 8 * (channels - 1) + 2 * (pixels.itemsize == 2)
            fields = dict.fromkeys(range(5), ("<i8", frame_us)) | {
                5: ("u1", opencv_type),
                6: ("<u2", width),
                7: ("<u2", height),
            }
            data = pixels.astype(pixels.dtype.newbyteorder("<")).tobytes()
            self._add(_FRAMES, [frame_us], _flatbuffer("FRME", fields, 10, len(data), data))
            self._picture = next(self._pictures, None)


class Npz(Aedat4):
    """The arrays t, x, y and p, with width and height. A zip cannot grow, so it is made at the end."""

    draft_suffix = ".aedat4"
    holds_recording = _compressed = False

    def _check_time(self, t_us: int) -> None:
        pass

    def deliver(self, target: Target, draft: Path, *, complete: bool) -> None:
        try:
            with target.written(complete=complete) as path, zipfile.ZipFile(path, "w") as archive:
                for name in "txyp":
                    self._store_column(archive, name, draft)
                for name, side in zip(("width", "height"), self.layout.size or (), strict=True):
                    with archive.open(f"{name}.npy", "w") as member:
                        np.save(member, np.int64(side))
        except WriteError:
            if not target.is_stream:
                target.finish(draft, complete=False)
            raise
        draft.unlink()

    def _store_column(self, archive: zipfile.ZipFile, name: str, draft: Path) -> None:
        entries = np.frombuffer(self._index, _ENTRY)
        header = {"descr": EVENT_DTYPE[name].str, "fortran_order": False, "shape": (int(entries["count"].sum()),)}
        head_bytes = len(_flatbuffer("EVTS", {}, 0, 0, b"")) - 8
        with archive.open(f"{name}.npy", "w", force_zip64=True) as member, draft.open("rb", buffering=0) as file:
            npy.write_array_header_1_0(member, header)
            for offset, count in entries[["offset", "count"]].tolist():
                file.seek(offset + head_bytes)
                file.readinto((stored := self._waiting[:count].view(np.uint8)).data)
                member.write(stored.view(_STORED_FIELDS)[name].copy().data)
