"""ACT-CORNER's weights as a JSON file."""

import json
import os
from collections.abc import Sequence
from numbers import Real
from pathlib import Path

from midge.errors import InputError
from midge_core.corners import INPUTS

FORMAT, VERSION = "midge ACT-CORNER weights", 1
MAX_FILE_BYTES = 1 << 20
# The limits keep the kernel's sums inside 32 bits.
INPUT_LIMIT, BIAS_LIMIT, DRIFT_LIMIT = 2047, 1 << 20, 10
LIMITS = {"dx": [INPUT_LIMIT] * INPUTS + [BIAS_LIMIT], "dy": [INPUT_LIMIT] * INPUTS + [BIAS_LIMIT]}
LIMITS["drift"] = [DRIFT_LIMIT] * 2

Weights = tuple[int, ...]


def write_weights(path: Path, weights: Sequence[int]) -> None:
    remaining = iter(weights)
    parts = {"format": FORMAT, "version": VERSION} | {key: [next(remaining) for _ in LIMITS[key]] for key in LIMITS}
    lines = ",\n".join(f' "{key}": {json.dumps(value)}' for key, value in parts.items())
    path.write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")


def read_weights(path: str | os.PathLike[str]) -> Weights:
    def refusal(reason: str) -> InputError:
        return InputError(f"{path}: {reason}; give a weights file that `midge train` wrote")

    try:
        with Path(path).open("rb") as file:
            parts = json.loads(file.read(MAX_FILE_BYTES))
    except OSError as error:
        raise refusal(error.strerror or "cannot be read") from None
    except (ValueError, RecursionError) as error:
        raise refusal(f"is not JSON ({error})") from None
    if not isinstance(parts, dict) or parts.get("format") != FORMAT:
        raise refusal("holds no ACT-CORNER weights")
    if parts.get("version") != VERSION:
        raise InputError(
            f"{path}: its version is {parts.get('version')!r}, not {VERSION}; for a later one, upgrade midge"
        )
    for key, limits in LIMITS.items():
        if not isinstance(parts.get(key), list) or len(parts[key]) != len(limits):
            raise refusal(f'"{key}" is not a list of {len(limits)} numbers')
    return checked_weights([value for key in LIMITS for value in parts[key]], origin=str(path))


def checked_weights(weights: Sequence[int], origin: str = "the weights") -> Weights:
    places = [(f"{key}[{index}]", limit) for key, limits in LIMITS.items() for index, limit in enumerate(limits)]
    if len(weights) != len(places):
        raise InputError(f"{origin}: ACT-CORNER has {len(places)} weights, not {len(weights)}")
    for value, (place, limit) in zip(weights, places, strict=True):
        if not isinstance(value, Real) or not abs(value) <= limit or value % 1:
            raise InputError(f"{origin}: {place} is {value!r}, not a whole number within ±{limit}")
    return tuple(map(int, weights))
