"""Made by `midge flash`, which writes it last: a board that has it has all of that version's files."""

FIRMWARE_HASH: str
