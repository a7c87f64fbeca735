"""Precision, recall and accuracy of a monitor's rows against true boxes, counted at each instant of the truth."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

FRESH_US = 20_000  # a row speaks for its track this long
MIN_OVERLAP, CENTRE_SLACK_PX = 0.2, 5


class Scores(NamedTuple):
    precision: float
    recall: float
    accuracy: float
    id_switches: int


def score(rows: NDArray[Any], truth: NDArray[Any]) -> Scores:
    """A true box that is not `scored` is neither a hit nor a miss, and excuses the track that lies on it."""
    tally: Counter[str] = Counter()
    last_ids: dict[float, int] = {}
    for t_us in np.unique(truth["t_us"]):
        tracks = {int(row["id"]): row for row in rows[(rows["t_us"] <= t_us) & (rows["t_us"] > t_us - FRESH_US)]}
        intruders = truth[(truth["t_us"] == t_us) & ~np.isnan(truth["id"])]
        tally["quiet"] += not tracks and not len(intruders)
        for intruder in intruders:
            overlap, track_id = max(((_overlap(row, intruder), key) for key, row in tracks.items()), default=(-1, 0))
            if overlap < MIN_OVERLAP * intruder["scored"]:
                tally["missed"] += int(intruder["scored"])
                continue
            del tracks[track_id]
            if intruder["scored"]:
                tally["found"] += 1
                tally["switched"] += last_ids.get(intruder["id"], track_id) != track_id
                last_ids[intruder["id"]] = track_id
        tally["false"] += len(tracks)
    found, right = tally["found"], tally["found"] + tally["quiet"]
    return Scores(
        found / max(found + tally["false"], 1),
        found / max(found + tally["missed"], 1),
        right / max(right + tally["false"] + tally["missed"], 1),
        tally["switched"],
    )


def _overlap(row: Any, true: Any) -> float:
    """Intersection over union, or -1 if the row's centre is off the true box."""
    shared, row_area, true_area = 1.0, 1.0, 1.0
    for low, high in (("left", "right"), ("top", "bottom")):
        if not true[low] - CENTRE_SLACK_PX <= (row[low] + row[high]) / 2 <= true[high] + CENTRE_SLACK_PX:
            return -1
        shared *= max(min(row[high], true[high]) - max(row[low], true[low]), 0)
        row_area, true_area = row_area * (row[high] - row[low]), true_area * (true[high] - true[low])
    return float(shared / max(row_area + true_area - shared, 1))
