"""`midge.plot_info`: the statistics of a recording as one picture."""

import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from midge.app.info import info
from midge.app.run import Progress, no_progress
from midge.app.statistics import EDGES_US, INTERVALS, LONGEST_US, SHORTEST_US, EventStatistics
from midge.errors import InputError
from midge.extras import require
from midge.sources import Recording, as_recording
from midge.staging import PathLike, Target

SUFFIXES = (".png", ".svg", ".pdf")
_TITLES = {"on_to_off": "ON to OFF", "off_to_on": "OFF to ON", "rise_to_rise": "Rise to rise"}
_MOST_CELLS = 400  # across the density map, so that a spot of one pixel is still seen


def plot_info(
    source: Recording | PathLike, out: PathLike, *, roi: Sequence[int] | None = None, progress: Progress = no_progress
) -> dict[str, Any]:
    """As `midge.info`, in the same one pass, plus "peaks" and a picture in `out`. `roi` is x, y, width and height."""
    suffix = Path(out).suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"{out}: cannot write that kind of picture; end its name in {', '.join(SUFFIXES)}")
    figure = require("matplotlib.figure", "plot", "a plot").Figure(figsize=(13, 6.5), dpi=110, layout="constrained")
    recording = as_recording(source)
    recording.require_events()
    statistics = EventStatistics(recording.width, recording.height, roi)

    def counting(items: Iterable[Any], unit: str) -> Iterator[Any]:
        for item in progress(items, unit):
            if unit == "events":
                statistics.process(item)
            yield item

    with Target(out, recording.files) as target:
        facts = info(recording, progress=counting)
        panels = figure.subplot_mosaic([["density", interval] for interval in INTERVALS])
        _draw_density(panels["density"], statistics)
        for interval in INTERVALS:
            _draw_histogram(panels[interval], statistics, interval)
        panels[INTERVALS[-1]].set_xlabel("interval at one pixel")
        with target.written() as path:
            figure.savefig(path, format=suffix[1:])
    peaks = {interval: statistics.peak(interval) for interval in INTERVALS}
    return facts | {"peaks": {interval: peak and peak._asdict() for interval, peak in peaks.items()}}


def _draw_density(axes: Any, statistics: EventStatistics) -> None:
    density, (left, top, width, height) = statistics.density(), statistics.roi
    cell = math.ceil(max(width, height) / _MOST_CELLS)
    cells = np.maximum.reduceat(np.maximum.reduceat(density, range(0, height, cell)), range(0, width, cell), axis=1)
    least = 0.5e6 / max(statistics.duration_us, 1)  # half an event, so that silence is darker than one
    right, bottom = left + cells.shape[1] * cell, top + cells.shape[0] * cell
    image = axes.imshow(
        cells.clip(min=least),
        cmap="inferno",
        norm="log",
        vmin=least,
        vmax=max(cells.max(), 20 * least),
        extent=np.array([left, right, bottom, top]) - 0.5,
        interpolation="nearest",
    )
    axes.figure.colorbar(image, location="bottom", label="events a second at each pixel", aspect=40, pad=0.02)
    row, column = np.unravel_index(density.argmax(), density.shape)
    busiest = f"most at ({left + column}, {top + row}): {density.max():,.0f} a second" if density.any() else "no events"
    axes.set(xlabel="x", ylabel="y")
    axes.locator_params(integer=True)
    axes.set_title(f"Event density over {statistics.duration_us / 1e6:.3g} s; {busiest}", loc="left")


def _draw_histogram(axes: Any, statistics: EventStatistics, interval: str) -> None:
    axes.stairs(100 * statistics.histogram(interval), EDGES_US, fill=True)
    axes.set(xscale="log", xlim=(SHORTEST_US, LONGEST_US), ylim=(0, None), ylabel="% of intervals")
    axes.xaxis.set_major_formatter(lambda t_us, _: f"{t_us:g} µs" if t_us < 1000 else f"{t_us / 1000:g} ms")
    axes.grid(alpha=0.3)
    title = _TITLES[interval]
    if peak := statistics.peak(interval):
        axes.axvline(peak.position_us, color="black", linewidth=0.8, linestyle=":")
        rate = f" ({1e6 / peak.position_us:,.1f} Hz)" * (interval == "rise_to_rise")
        title += f": peak at {peak.position_us:,.0f} µs{rate}, {peak.width_us:,} µs wide, support {peak.support:.0%}"
    axes.set_title(title, loc="left")
