"""From frames to the rate at which the soonest upright surface nears, ahead and in each sector. It is all integers."""

from midge_core import _kernels as k
from midge_core.flow import OpticFlow, checked_roi, words
from midge_core.weights import TRAINED

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from midge_core.flow import Roi

    Grid = tuple[int, int, int, int, int, int]  # left, top, columns, rows, rows in the middle third, and pitch

MAX_SECTORS = 16
AHEAD_SHARE = 5  # the zone ahead is the middle fifth of the width
MARGIN_PX = 8  # how far outside its zone a cell's content is sought
RIM_PX = 1 + k.CELL_REACH  # of the frame, where no cell can lie
MIN_FOCAL_PX, MAX_FOCAL_PX = 32, 0xFFFF


def _grid(left: int, right: int, width: int, height: int, pitch: int, half_rows_below: int) -> "Grid":
    left, right = max(left, RIM_PX), min(right, width - RIM_PX)
    columns, band_rows = max((right - left + 2) // k.CELL, 1), max((height + 3 * pitch // 2) // (3 * pitch), 1)
    top, rows = (height - (band_rows - 1) * pitch - k.CELL) // 2, band_rows + band_rows * half_rows_below // 2
    return (left + right - columns * k.CELL) // 2, top, columns, rows, band_rows, pitch


class ZonedFlow(OpticFlow):
    """After `track`, `verdicts` has one for the zone ahead and for each other zone, and then whether the frame repeats.

    `sector_verdicts` has each sector's offset in it. `focal_px` may be 0, for a view about 60° wide.
    """

    def __init__(
        self,
        width: int,
        height: int,
        roi: "Roi | None" = None,
        weights: "Sequence[int]" = TRAINED,
        sectors: int = 0,
        focal_px: int = 0,
        kernels: "Any" = k,
    ) -> None:
        super().__init__(width, height, roi, weights, kernels)
        _, _, roi_width, roi_height = checked_roi(width, height, roi)
        is_central = 6 * abs(self.centre[0] - width / 2) < roi_width  # any other region is taken as one surface
        self.is_wide = is_central and 2 * roi_width > width and 2 * roi_height > height
        grids = self._plan_zones(sectors)
        self.verdicts = words(len(grids) * k.VERDICT_WORDS + 1)
        for word in range(len(self.verdicts)):
            self.verdicts[word] = 0
        self._lay_out(grids)
        zones, working_focal_px = self.zones, int((focal_px or width * 7 // 8) / self.scale)
        zones[k.CURVE] = (1 << 24) // max(working_focal_px, MIN_FOCAL_PX) ** 2
        for axis, side in enumerate((width, height)):
            offset_px = int(((side - 1) / 2 - self.centre[axis]) / self.scale)
            home = min(max(offset_px, -k.MAX_PIVOT_PX), k.MAX_PIVOT_PX) << k.PIXEL_BITS
            zones[k.HOME_X + axis] = zones[k.PIVOT_X + axis] = home

    def _plan_zones(self, sectors: int) -> "list[Grid]":
        width, height = self._size & 0xFFFF, self._size >> 16
        most = min(MAX_SECTORS, width // (2 * k.CELL))
        if not 0 <= sectors <= most:
            raise ValueError(f"a view of this size has room for up to {most} sectors, not {sectors}")
        side = 2 * width // AHEAD_SHARE
        grids = [_grid(side, width - side, width, height, k.CELL, 1)]
        self.sector_verdicts = []
        for sector in range(sectors):
            is_ahead = sectors == AHEAD_SHARE and sector == sectors // 2
            self.sector_verdicts.append(0 if is_ahead else len(grids) * k.VERDICT_WORDS)
            if not is_ahead:  # off the axis flows are large, so every other row is enough
                left, right = sector * width // sectors, (sector + 1) * width // sectors
                grids.append(_grid(left, right, width, height, 2 * k.CELL, 0))
        return grids

    def _lay_out(self, grids: "list[Grid]") -> None:
        width, height = self._size & 0xFFFF, self._size >> 16
        left = max(min(grid[0] for grid in grids) - MARGIN_PX, 1)
        right = min(max(grid[0] + grid[2] * k.CELL for grid in grids) + MARGIN_PX, width - 1)
        top = max(grids[0][1] - MARGIN_PX, 1)
        bottom = min(grids[0][1] + grids[0][3] * k.CELL + k.CELL_REACH + 2, height - 1)
        self._images = bytearray(2 * (right - left) * (bottom - top))

        cells = k.HEADER_WORDS + len(grids) * k.ZONE_WORDS
        most = max(grid[2] * grid[3] for grid in grids)
        samples = cells + sum(grid[2] * grid[3] for grid in grids) * k.CELL_WORDS
        zones = self.zones = words(samples + most * k.SAMPLE_WORDS + max(2 * most, k.MAX_VECTORS * k.SAMPLE_WORDS))
        for word in range(samples):
            zones[word] = 0
        zones[k.FRAME_WIDTH], zones[k.FIRST_PIXEL] = width, top * width + left
        zones[k.IMAGE_WIDTH], zones[k.IMAGE_HEIGHT] = right - left, bottom - top
        zones[k.CENTRE_X], zones[k.CENTRE_Y] = width - 1 - 2 * left, height - 1 - 2 * top
        zones[k.ZONES_END], zones[k.SAMPLES], zones[k.OLD_IMAGE] = cells, samples, len(self._images) // 2
        for index, (zone_left, zone_top, columns, rows, band_rows, pitch) in enumerate(grids):
            zone = k.HEADER_WORDS + index * k.ZONE_WORDS
            zones[zone + k.LEFT], zones[zone + k.TOP], zones[zone + k.CELLS] = zone_left - left, zone_top - top, cells
            zones[zone + k.COLUMNS], zones[zone + k.ROWS] = columns, rows
            zones[zone + k.BAND_ROWS], zones[zone + k.PITCH] = band_rows, pitch
            zones[zone + k.BACKGROUND + k.SURFACE_RATE] = zones[zone + k.OBSTACLE + k.SURFACE_RATE] = k.NO_SURFACE
            cells += columns * rows * k.CELL_WORDS

    def track(self, frame: "bytes | bytearray | memoryview", stride: int = k.STRIDE_ONE) -> int:
        count = OpticFlow.track(self, frame, stride)
        kernels, zones, images = self._kernels, self.zones, self._images
        # The very same pyramid twice is a frame given twice: a sensor's noise never allows it.
        self.verdicts[-1] = repeats = kernels.halves_match(self._pyramids, len(self._pyramids) // 2)
        if not repeats and (self.is_wide or self.sector_verdicts):
            is_first, zones[k.INTERVAL] = not zones[k.INTERVAL], stride
            kernels.blur(images, self._scalings[-1][1] if self._scalings else frame, zones)
            if not is_first:
                kernels.find_pivot(zones, self.state, self.vectors, count)
                kernels.measure_cells(images, zones)
                kernels.find_obstacles(zones, self.vectors, count, self.verdicts)
        return count
