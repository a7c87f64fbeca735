"""One moment of a run, as the JSON that the page draws."""

import base64
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from midge.rows import times_us
from midge.viewer.history import History, Scene

MAX_IMAGE_SIDE_PX = 960
TRAIL_POINTS, PLOT_POINTS, MAX_TRACKS = 24, 300, 256
LOST_US = 40_000  # a track with no row for this long, or for two of its periods, is not drawn
RATE_NAMES = {
    "events": "Events/s",
    "markers": "Blinks/s",
    "poses": "Poses/s",
    "intruders": "Boxes/s",
    "ttc": "Frames/s",
}
EVENT_SHADES = np.array([[24, 20, 16], [150, 105, 60], [235, 235, 235]], np.uint8)  # none, OFF, ON; blue first


def snapshot(history: History, scene: Scene, t_us: int) -> dict[str, Any]:
    frame = history.latest("frame", t_us)
    height, width = (scene.height, scene.width) if frame is None else frame.shape
    rows = {kind: history.rows(kind, t_us) for kind in ("events", "markers", "poses", "intruders", "ttc")}
    markers = _tracks(rows["markers"], t_us)
    for marker in markers:
        marker["pattern_us"] = list(scene.pattern_us(marker["id"]))
    corners, vectors, estimates = history.latest("corners", t_us), history.latest("vectors", t_us), rows["ttc"]
    return {
        "title": scene.title,
        "t_s": t_us / 1e6,
        "size": [width, height],
        "image": _event_image(rows["events"], width, height) if frame is None else _image(frame, "jpeg"),
        "markers": markers,
        "intruders": _tracks(rows["intruders"], t_us),
        "poses": _tracks(rows["poses"], t_us, key="body"),
        "corners": [] if corners is None else corners[["x", "y"]].tolist(),
        "vectors": [] if vectors is None else _plain(vectors),
        "ttc": None if estimates is None else _plain(_thinned(_columns(estimates, "t_s", "ttc_s"), PLOT_POINTS)),
        "status": _rates(rows, t_us) | dict(scene.status()),
    }


def _rates(rows: dict[str, NDArray[Any] | None], t_us: int) -> dict[str, str]:
    rates = {}
    for kind, recent in rows.items():
        if recent is not None and len(recent) > 1 and (span_us := t_us - times_us(recent)[0]):
            rates[RATE_NAMES[kind]] = f"{(len(recent) - 1) * 1e6 / span_us:,.0f}"
    return rates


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


def _tracks(rows: NDArray[Any] | None, t_us: int, key: str = "id") -> list[dict[str, Any]]:
    """Each live track's last row, with its trail."""
    if rows is None or not len(rows):
        return []
    order = np.argsort(rows[key], kind="stable")
    keys, points = rows[key][order], _columns(rows, "x", "y")
    tracks = []
    for indices in np.split(order, np.flatnonzero(keys[1:] != keys[:-1]) + 1)[:MAX_TRACKS]:
        last = dict(zip(rows.dtype.names or (), rows[indices[-1]].tolist(), strict=True))
        if t_us - last["t_us"] <= max(LOST_US, 2 * last.get("period_us", 0)):
            numbers = {name: _plain(np.array(value)) for name, value in last.items() if isinstance(value, float)}
            tracks.append(last | numbers | {"trail": _plain(points[_thinned(indices, TRAIL_POINTS)], decimals=1)})
    return tracks


def _columns(rows: NDArray[Any], *names: str) -> NDArray[np.float64]:
    return np.stack([rows[name] for name in names], axis=1, dtype=np.float64)


def _thinned(values: NDArray[Any], most: int) -> NDArray[Any]:
    """Evenly spaced, and ending with the last."""
    return values[:: -(len(values) // most + 1)][::-1]


def _plain(numbers: NDArray[Any], decimals: int = 3) -> Any:
    """JSON has no NaN."""
    return np.where(np.isfinite(numbers), numbers.astype(np.float64).round(decimals), np.array(None)).tolist()
