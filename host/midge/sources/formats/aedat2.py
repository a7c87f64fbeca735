"""jAER's AEDAT 2.0: a header of # lines, then big-endian pairs of a 32-bit address and a 32-bit time in µs."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from midge.errors import InputError
from midge.events import Events, from_columns
from midge.imu import Imu, from_readings
from midge.sources.base import MAX_PACKET_EVENTS, Hints, Meter, Size, Source, damaged
from midge.sources.formats.binary import Header, read_header, read_records

_RECORD = np.dtype([("address", ">u4"), ("t", ">u4")])
_PROBE_RECORDS = 1 << 18  # more than the words of one DAVIS346 frame
_DVS128_SIZE = (128, 128)
_DVS128_NOT_AN_EVENT = 1 << 15  # a sync pulse
_DAVIS_NOT_AN_EVENT = 1 << 31 | 1 << 10  # a frame or IMU sample, or an external pulse
_DAVIS_SIZES = {"128": (128, 128), "208": (208, 192), "240": (240, 180), "346": (346, 260), "640": (640, 480)}
_DAVIS_IMU = 1 << 31 | 1 << 11 | 1 << 10
_IMU_WORDS = 7  # of one sample: acceleration x, y and z, temperature, and rotation x, y and z
_IMU_FULL_SCALE = 1 << 15


def open_file(path: Path, hints: Hints) -> Source:
    header = read_header(path, b"#")
    version = header.find(r"\A!AER-DAT(\d\.\d)")
    if version is None:
        raise damaged("an AEDAT file")
    if version != "2.0":
        raise InputError(f"AEDAT {version} is not supported; convert it to AEDAT 4 with iniVation's DV")
    chip = header.find(r"^AEChip:\s*\S{0,200}?(\w{1,100})$") or _guess_chip(path, header.size_bytes)
    if re.search("(dvs|tmpdiff)128", chip, re.IGNORECASE):
        packets = partial(_dvs128, path, header.size_bytes, hints.meter)
        return Source("AEDAT 2 (DVS128)", _DVS128_SIZE, packets, wrap_us=1 << 32)
    if "davis" not in chip.lower():
        raise InputError(f"only the DVS128 and DAVIS chips are supported, not {chip}; export the events as text")
    size = next((size for model, size in _DAVIS_SIZES.items() if model in chip), hints.size)
    if size is None:
        raise InputError("does not say which DAVIS recorded it, and its events are stored mirrored; give --size WxH")
    first = _first_records(path, header.size_bytes)
    imu = partial(_imu, path, header) if len(_imu_words(first)) else None
    unread = ["its frames"] * bool(np.count_nonzero(first["address"] >> 31) > len(_imu_words(first)))
    packets = partial(_davis, path, header.size_bytes, size, hints.meter)
    return Source("AEDAT 2 (DAVIS)", size, packets, wrap_us=1 << 32, imu=imu, unread=unread.copy)


def _first_records(path: Path, offset_bytes: int) -> NDArray[Any]:
    return next(read_records(path, offset_bytes, _RECORD, _PROBE_RECORDS, Meter()), np.empty(0, _RECORD))


def _guess_chip(path: Path, offset_bytes: int) -> str:
    """Old files name no chip. Only a DVS128's addresses fit 16 bits."""
    return "DAVIS" if _first_records(path, offset_bytes)["address"].max(initial=0) >> 16 else "DVS128"


def _kept(path: Path, offset_bytes: int, not_an_event: int, meter: Meter) -> Iterator[tuple[Events, Events]]:
    for records in read_records(path, offset_bytes, _RECORD, MAX_PACKET_EVENTS, meter):
        address = records["address"].astype(np.uint32)
        keep = address & not_an_event == 0
        yield records["t"][keep], address[keep].view(np.int32)


def _dvs128(path: Path, offset_bytes: int, meter: Meter) -> Iterator[Events]:
    for t_us, address in _kept(path, offset_bytes, _DVS128_NOT_AN_EVENT, meter):
        yield from_columns(t_us, 127 - (address >> 1 & 127), 127 - (address >> 8 & 127), ~address & 1)


def _davis(path: Path, offset_bytes: int, size: Size, meter: Meter) -> Iterator[Events]:
    for t_us, address in _kept(path, offset_bytes, _DAVIS_NOT_AN_EVENT, meter):
        x, y = size[0] - 1 - (address >> 12 & 1023), size[1] - 1 - (address >> 22 & 511)
        yield from_columns(t_us, x, y, address & 1 << 11)


def _imu_words(records: NDArray[Any]) -> NDArray[Any]:
    words: NDArray[Any] = records[records["address"] & _DAVIS_IMU == _DAVIS_IMU]
    return words


def _imu(path: Path, header: Header) -> Iterator[Imu]:
    """A word has its place in the sample in bits 28-30, and a signed reading in bits 12-27."""
    full_deg_per_s = int(header.find(r'value="GyroFullScaleDegPerSec(\d{1,9})"') or 1000)
    full_g = int(header.find(r'value="ImuAccelScaleG(\d{1,9})"') or 8)
    places = np.arange(_IMU_WORDS)
    words = np.empty(0, _RECORD)
    for records in read_records(path, header.size_bytes, _RECORD, MAX_PACKET_EVENTS, Meter()):
        words = np.concatenate([words[1 - _IMU_WORDS :], _imu_words(records)])  # a sample may span two reads
        runs = words[np.arange(len(words) - _IMU_WORDS + 1)[:, None] + places]
        whole = runs[(runs["address"] >> 28 & 7 == places).all(axis=1)]
        readings = (whole["address"] >> 12).astype(np.int16) / _IMU_FULL_SCALE
        yield from_readings(whole["t"][:, 0], readings[:, 4:] * full_deg_per_s, readings[:, :3] * full_g)
