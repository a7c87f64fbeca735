"""The wire protocol's CRC-32. Not every board has binascii.crc32, and its result is too large not to allocate."""

from midge_core.viper import const, ptr8, ptr32, uint, unrolled, viper

__all__ = ["CRC_BYTES", "CRC_TABLE_WORDS", "append_crc", "crc_matches", "fill_crc_table"]

CRC_BYTES = const(4)
CRC_TABLE_WORDS = const(256)
POLYNOMIAL = const(0xEDB88320)  # CRC-32, as in zlib and Ethernet
RESIDUE = const(0x2144DF1C)  # the CRC of any data followed by its own CRC


@viper
def fill_crc_table(table: ptr32) -> int:
    for byte in range(CRC_TABLE_WORDS):
        remainder = byte
        for _ in range(8):
            remainder = int(uint(remainder) >> 1) ^ (POLYNOMIAL & -(remainder & 1))
        table[byte] = remainder
    return 0


def crc(data: ptr8, length: int, table: ptr32) -> int:
    remainder = -1
    for position in range(length):
        remainder = table[(remainder ^ data[position]) & 255] ^ int(uint(remainder) >> 8)
    return ~remainder


@viper
def append_crc(data: ptr8, length: int, table: ptr32) -> int:
    """Returns the length with the CRC."""
    check = crc(data, length, table)
    for byte in unrolled(CRC_BYTES):
        data[length + byte] = check
        check >>= 8
    return length + CRC_BYTES


@viper
def crc_matches(data: ptr8, length: int, table: ptr32) -> int:
    """`length` includes the CRC."""
    return int(crc(data, length, table) == RESIDUE)
