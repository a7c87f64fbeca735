"""One moment of a run, as the JSON that the page draws."""

import base64
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from midge.job import EVENTS, Drawing
from midge.viewer.history import FRAME, OF_ONE_FRAME, History, Scene

MAX_IMAGE_SIDE_PX = 960
TRAIL_POINTS, PLOT_POINTS, MAX_TRACKS = 24, 300, 256
LOST_US = 40_000  # a track with no row for this long, or for two of its periods, is not drawn
EVENT_SHADES = np.array([[24, 20, 16], [150, 105, 60], [235, 235, 235]], np.uint8)  # none, OFF, ON; blue first


def snapshot(history: History, scene: Scene, t_us: int) -> dict[str, Any]:
    frame, events = history.rows(FRAME, t_us), history.rows(EVENTS, t_us)
    height, width = (scene.height, scene.width) if frame is None else frame.shape
    layers, status = {}, {} if events is None else _rate("Events/s", events["t"], t_us)
    for table in scene.tables:
        if (drawing := table.drawing) and (rows := history.rows(table, t_us)) is not None:
            times_us = np.empty(0) if drawing.shape in OF_ONE_FRAME else table.times_us(rows)
            items = _items(drawing, rows, times_us, t_us, scene)
            layers[table.name] = {"shape": drawing.shape, "title": drawing.title, "items": items}
            status |= _rate(drawing.rate, times_us, t_us)
    return {
        "title": scene.title,
        "t_s": t_us / 1e6,
        "size": [width, height],
        "image": _event_image(events, width, height) if frame is None else _image(frame, "jpeg"),
        "layers": layers,
        "status": status | dict(scene.status()),
    }


def _items(drawing: Drawing, rows: NDArray[Any], times_us: NDArray[Any], t_us: int, scene: Scene) -> Any:
    if drawing.shape == "arrows":
        return _plain(rows)
    if drawing.shape == "sectors":  # "clear" is no contact at all, hovering or receding
        clear = (np.isinf(rows) | (rows < 0)).tolist()
        return ["clear" if never else time_s for never, time_s in zip(clear, _plain(rows), strict=True)]
    if drawing.shape == "points":
        return _plain(_columns(rows, "x", "y"))
    if drawing.shape == "plot":
        return _plain(_thinned(np.column_stack([times_us / 1e6, rows[drawing.column]]), PLOT_POINTS))
    tracks = _tracks(rows, times_us, t_us, drawing.column)
    for track in tracks if drawing.shape == "rings" else ():
        track["pattern_us"] = list(scene.pattern_us(track["id"]))
    return tracks


def _rate(name: str, times_us: NDArray[Any], t_us: int) -> dict[str, str]:
    if not name or len(times_us) < 2 or times_us[0] == t_us:
        return {}
    return {name: f"{(len(times_us) - 1) * 1e6 / (t_us - times_us[0]):,.0f}"}


def _event_image(events: NDArray[Any] | None, width: int, height: int) -> str:
    shades = np.zeros((height, width), np.uint8)
    if events is not None:
        shades[events["y"], events["x"]] = events["p"] + 1
    return _image(cv2.LUT(cv2.merge([shades] * 3), np.resize(EVENT_SHADES, (1, 256, 3))), "png")


def _image(pixels: NDArray[Any], kind: str) -> str:
    if (scale := MAX_IMAGE_SIDE_PX / max(pixels.shape)) < 1:
        size = [max(round(side * scale), 1) for side in pixels.shape[1::-1]]
        pixels, kind = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), "jpeg"
    data = cv2.imencode(f".{kind}", pixels, [cv2.IMWRITE_JPEG_QUALITY, 75] if kind == "jpeg" else [])[1]
    return f"data:image/{kind};base64,{base64.b64encode(data.tobytes()).decode()}"


def _tracks(rows: NDArray[Any], times_us: NDArray[Any], t_us: int, key: str) -> list[dict[str, Any]]:
    """Each live track's last row, with its trail."""
    if not len(rows):
        return []
    order = np.argsort(rows[key], kind="stable")
    keys, points = rows[key][order], _columns(rows, "x", "y")
    tracks = []
    for indices in np.split(order, np.flatnonzero(keys[1:] != keys[:-1]) + 1)[:MAX_TRACKS]:
        last = dict(zip(rows.dtype.names or (), rows[indices[-1]].tolist(), strict=True))
        if t_us - times_us[indices[-1]] <= max(LOST_US, 2 * last.get("period_us", 0)):
            numbers = {name: _plain(np.array(value)) for name, value in last.items() if isinstance(value, float)}
            trail = _plain(points[_thinned(indices, TRAIL_POINTS)], decimals=1)
            tracks.append(last | numbers | {"id": last[key], "trail": trail})
    return tracks


def _columns(rows: NDArray[Any], *names: str) -> NDArray[np.float64]:
    return np.stack([rows[name] for name in names], axis=1, dtype=np.float64)


def _thinned(values: NDArray[Any], most: int) -> NDArray[Any]:
    """Evenly spaced, and ending with the last."""
    return values[:: -(len(values) // most + 1)][::-1]


def _plain(numbers: NDArray[Any], decimals: int = 3) -> Any:
    """JSON has no NaN."""
    return np.where(np.isfinite(numbers), numbers.astype(np.float64).round(decimals), np.array(None)).tolist()
