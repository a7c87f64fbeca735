"""Real inputs, in the forms that midge and its peers take."""

from pathlib import Path
from typing import Any

import dv_processing as dv
import numpy as np
from numpy.typing import NDArray

import midge
from midge.events import Events
from tools.photos import SHARED, photo_files


def scene(name: str) -> Path:
    return SHARED / "scenes" / name / "events.npz"


def recording(name: str) -> Path:
    return next((SHARED / "recordings").glob(f"{name}*"))


def unseen_photos(width: int, height: int) -> list[NDArray[np.uint8]]:
    return [next(midge.read(file, resize=(width, height)).frames()).pixels for file in photo_files(held_out=True)]


def packets_of(events: Events, duration_us: int) -> list[Events]:
    cuts = np.searchsorted(events["t"], np.arange(events["t"][0] + duration_us, events["t"][-1], duration_us))
    return [packet for packet in np.split(events, cuts) if len(packet)]


def dv_store(packet: Events) -> Any:
    store = dv.EventStore()
    for t_us, x, y, polarity in packet.tolist():
        store.push_back(t_us, x, y, bool(polarity))
    return store
