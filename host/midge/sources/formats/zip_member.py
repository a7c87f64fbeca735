"""One member of a zip file. For an uncompressed one, zipfile's checksum takes longer than all the rest of the work."""

import struct
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from zlib_ng.zlib_ng import crc32

_LOCAL_HEADER = struct.Struct("<26xHH")  # ends in the lengths of the name and the extra field that follow it
_SKIP_BYTES = 1 << 20


@contextmanager
def open_member(path: Path, entry: zipfile.ZipInfo) -> Iterator[IO[bytes]]:
    """It can seek only forward."""
    if entry.compress_type != zipfile.ZIP_STORED:
        with zipfile.ZipFile(path) as archive, archive.open(entry) as member:
            yield member
        return
    with path.open("rb") as file:
        file.seek(entry.header_offset)
        lengths = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size).ljust(_LOCAL_HEADER.size))
        file.seek(file.tell() + sum(lengths))
        yield cast("IO[bytes]", _Stored(file, entry))


class _Stored:
    def __init__(self, file: IO[bytes], entry: zipfile.ZipInfo) -> None:
        self._file, self._entry = file, entry
        self._position = self._crc = 0

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        while self._position < position and self.read(min(position - self._position, _SKIP_BYTES)):
            pass

    def read(self, count: int) -> bytes:
        data = self._file.read(min(count, self._entry.file_size - self._position))
        self._position, self._crc = self._position + len(data), crc32(data, self._crc)
        if self._position == self._entry.file_size and self._crc != self._entry.CRC:
            raise zipfile.BadZipFile("wrong checksum")
        return data
