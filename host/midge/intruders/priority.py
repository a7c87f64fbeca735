"""The attention priority map (equation 2) of the surprising cells, and the clusters of those that attract attention.

The paper divides the map by its maximum, so that an empty scene has a winner and a fast intruder hides a slow one.
Here the threshold is fixed, and rises only with clutter all over the image.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from midge.intruders import surprise
from midge.intruders.grid import TILE_COUNT, Bytes, Cells, History, Past, highest, lowest, tile_of, tiles_per_cell
from midge.intruders.surprise import CLUTTER_TILES, Floats
from midge.jit import inline, kernel

BIN = 2  # cells on the side of one bin of the map
REACH = 2  # bins; of equation 2's window, and of the links within a cluster
MAX_WEIGHT_PER_PX = 3.0  # of a cell's side
MIN_PRIORITY, CLUTTER_MARGIN = 20.0, 1.5
MAX_CLUSTERS = 256
CLUSTER_DTYPE = np.dtype([("low", "c16"), ("high", "c16"), ("weight", "f8"), ("track", "i8")], align=True)
_UNLABELLED, _EMPTY = -1, -2

Clusters = NDArray[Any]
Labels = NDArray[np.int16]


class PriorityMap:
    def __init__(self, history: History) -> None:
        self._history = history
        self._max_weight = MAX_WEIGHT_PER_PX * history.cell_px
        self._scratch = np.zeros(history.shape, np.float32)
        self._labels = np.full((history.shape[0] // BIN, history.shape[1] // BIN), _EMPTY, np.int16)
        self._clusters = np.zeros(MAX_CLUSTERS, CLUSTER_DTYPE)

    def cluster(self, active: Cells, past: Past, gamma: float) -> tuple[Cells, Clusters]:
        """The cells that attract attention, each with its weight and its cluster's index. Overwrites `active`."""
        count = surprise.weigh(active, past, self._history.block_sums, self._max_weight, self._scratch)
        cells = active[: _attend(active[:count], MIN_PRIORITY * gamma, past.extent, self._scratch)]
        return cells, self._clusters[: _cluster(cells, self._labels, self._clusters, self._history.watched)]


@inline
def _priority(bins: Floats, row: int, column: int) -> float:
    total = np.float32(0)
    for down in range(-REACH, REACH + 1):
        for across in range(-REACH, REACH + 1):
            closeness = np.float32(2 * REACH + 2 - abs(down) - abs(across))  # l − D + 1
            total += closeness * bins[np.uint64(row + down), np.uint64(column + across)]
    return float(total)


@inline
def _clutter(peaks: Floats) -> float:
    """The highest priority that CLUTTER_TILES tiles reach."""
    clutter = 0.0
    for peak in peaks:
        if peak > clutter:
            count = 0
            for tile in range(TILE_COUNT):
                count += peaks[tile] >= peak
            clutter = peak if count >= CLUTTER_TILES else clutter
    return clutter


@kernel
def _attend(cells: Cells, threshold: float, extent: complex, bins: Floats) -> int:
    """Move the cells whose priority reaches the threshold to the front. `bins` is zeros, and is left so."""
    for cell in cells:
        bins[cell["y"] // BIN, cell["x"] // BIN] += cell["weight"]
    priorities, peaks, scale = (
        np.zeros(len(cells), np.float32),
        np.zeros(TILE_COUNT, np.float32),
        tiles_per_cell(extent),
    )
    for index, cell in enumerate(cells):
        if cell["weight"] > 0:
            priorities[index] = _priority(bins, cell["y"] // BIN, cell["x"] // BIN)
            tile = tile_of(cell["x"], cell["y"], scale)
            peaks[tile] = max(peaks[tile], priorities[index])
    threshold, count = threshold + CLUTTER_MARGIN * _clutter(peaks), 0
    for index, cell in enumerate(cells):
        bins[cell["y"] // BIN, cell["x"] // BIN] = 0
        cells[count] = cell
        count += priorities[index] > threshold
    return count


@inline
def _flood(labels: Labels, row: int, column: int, label: int, stack: NDArray[np.int64], watched: Bytes) -> None:
    """Label every bin that is chained to this one, and watch the cells in and around them for corners."""
    labels[row, column], stack[0, 0], stack[0, 1], depth = label, row, column, 1
    while depth:
        depth -= 1
        row, column = stack[depth, 0], stack[depth, 1]
        for down in range(-BIN, 2 * BIN):
            for across in range(-BIN, 2 * BIN):
                watched[np.uint64(row * BIN + down), np.uint64(column * BIN + across)] = 1
        for y in range(row - REACH, row + REACH + 1):
            for x in range(column - REACH, column + REACH + 1):
                if labels[np.uint64(y), np.uint64(x)] == _UNLABELLED:
                    labels[y, x], stack[depth, 0], stack[depth, 1] = label, y, x
                    depth += 1


@kernel
def _cluster(cells: Cells, labels: Labels, clusters: Clusters, watched: Bytes) -> int:
    """Algorithm 2's chains of near neighbours, by bins. Returns how many; any past the limit join the last."""
    stack, count = np.empty((len(cells), 2), np.int64), 0
    everywhere = watched.reshape(-1)
    for index in range(len(everywhere)):
        everywhere[index] = 0
    for cell in cells:
        labels[cell["y"] // BIN, cell["x"] // BIN] = _UNLABELLED
    for cell in cells:
        row, column, point = cell["y"] // BIN, cell["x"] // BIN, complex(cell["x"], cell["y"])
        if labels[row, column] == _UNLABELLED:
            if count < MAX_CLUSTERS:
                clusters[count]["low"], clusters[count]["high"], clusters[count]["weight"] = point, point, 0
                count += 1
            _flood(labels, row, column, count - 1, stack, watched)
        cell["label"] = labels[row, column]
        cluster = clusters[cell["label"]]
        cluster["low"], cluster["high"] = lowest(cluster["low"], point), highest(cluster["high"], point)
        cluster["weight"] += cell["weight"]
    for cell in cells:
        labels[cell["y"] // BIN, cell["x"] // BIN] = _EMPTY
    return count
