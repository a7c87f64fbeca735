"""Libraries that only some users need. Each belongs to an extra in pyproject.toml."""

import importlib
from typing import Any

from midge.errors import InputError


class MissingExtraError(InputError):
    """A library is not installed."""


def require(module: str, extra: str, purpose: str) -> Any:
    """Import `module`, or say which extra brings it. `purpose` is a sentence's subject, such as "a ROS bag"."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs the {extra} extra ({error}); run: pip install 'midge[{extra}]'"
        ) from None
