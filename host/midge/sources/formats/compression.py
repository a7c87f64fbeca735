"""Decompression in bounded memory, whatever a file claims."""

from typing import Any

import cramjam
import numpy as np

from midge.errors import InputError

MAX_STORED_PACKET_BYTES = 256 << 20
_FIRST_ROOM_BYTES, _GROWTH = 1 << 20, 16


def check_stored_packet(size_bytes: int) -> None:
    if size_bytes > MAX_STORED_PACKET_BYTES:
        raise InputError(f"has a packet of over {MAX_STORED_PACKET_BYTES >> 20} MB; save it again in smaller packets")


class Decompressor:
    """`codec` is one of cramjam's modules. Each result is valid until the next call."""

    def __init__(self, codec: Any) -> None:
        self._codec, self._room = codec, np.empty(_FIRST_ROOM_BYTES, np.uint8)

    def __call__(self, data: bytes) -> memoryview:
        while True:
            try:
                return self._room.data[: self._codec.decompress_into(data, self._room)]
            except cramjam.DecompressionError as error:
                if "failed to write whole buffer" not in str(error):
                    raise
            check_stored_packet(len(self._room) + 1)
            self._room = np.empty(len(self._room) * _GROWTH, np.uint8)
