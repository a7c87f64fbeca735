"""Prophesee's cameras, through neuromorphic-drivers. Their raw EVT 3.0 goes through the decoder that files use."""

import dataclasses
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from midge import extras
from midge.events import Events
from midge.sources.base import Hints, Meter, Source
from midge.sources.devices.camera import checked_biases, driving

# Asked for one by one, because the library's own search also broadcasts on the network for Ethernet cameras.
MODELS = ("prophesee_evk4", "prophesee_evk3_hd", "centuryarks_vga")
_QUIET_S = 0.002


def find(serial: str, hints: Hints) -> Source | None:
    drivers = extras.require("neuromorphic_drivers", "cameras", "an event camera")
    for model in MODELS:
        configuration = getattr(drivers, model).Configuration()
        with driving("Prophesee camera"):
            try:
                device = drivers.open(configuration, raw=True, serial=serial or None)
            except RuntimeError as error:
                if str(error) in (f"no {model} found", f'{model} with serial "{serial}" not found'):
                    continue
                raise
            with device:
                name, serial, sensor = device.name().value, device.serial(), device.properties()
                bounds = dataclasses.asdict(device.biases_bounds())
        ranges = {bias: range(bound["minimum"], bound["maximum"] + 1) for bias, bound in bounds.items()}
        configuration.biases = dataclasses.replace(configuration.biases, **checked_biases(hints.biases, ranges, name))
        hints.meter.counts_drops = True
        opener = partial(drivers.open, configuration, iterator_timeout=_QUIET_S, raw=True, serial=serial)
        return Source(f"{name} {serial}", (sensor.width, sensor.height), partial(_packets, opener, name, hints.meter))
    return None


def _packets(opener: Any, name: str, meter: Meter) -> Iterator[Events]:
    from midge.sources.formats import evt3  # loads Numba

    def blocks(device: Any) -> Iterator[Any]:
        for status, data in device:
            if status.ring and status.ring.overflow_indices:
                meter.dropped += len(status.ring.overflow_indices)  # gaps; nobody knows how many events each held
            yield np.frombuffer(data or b"", "<u2")

    list(evt3.decode([np.frombuffer(bytes(2), "<u2")], 0))  # load the decoder before the camera starts
    with driving(name), opener() as device:
        yield from evt3.decode(blocks(device), 0)
