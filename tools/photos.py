"""The project's photos, split by scene, so that near-duplicates never land on both sides."""

import json
import zlib
from pathlib import Path

SHARED = Path(__file__).parents[2] / "shared"
HELD_OUT_SHARE = 3  # one scene in three


def photo_files(*, held_out: bool) -> list[Path]:
    """A photo's kind is its folder's name."""
    folder = SHARED / "photos"
    return [
        folder / photo["file"]
        for photo in json.loads((folder / "credits.json").read_bytes())
        if (zlib.crc32(photo["scene"].encode()) % HELD_OUT_SHARE == 0) == held_out
    ]
