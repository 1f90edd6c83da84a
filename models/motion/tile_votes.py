"""Weighs the parts of the image, so that the background outvotes whatever moves in front of it.

A person may make most of the events, but seldom covers most of the view. So no tile counts for much more
than another, and a tile whose events keep landing to one side of the map's edges counts for little.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Events

TILE_COLUMNS, TILE_ROWS = 16, 12

TILE_DTYPE = np.dtype([(name, "f8") for name in ("x", "y", "xx", "xy", "yy", "drift", "weight")])
"""Recent sums of the events' gradients and of their products; the squared drift, in cells; and the vote."""

_SUM_MEMORY_S, _DRIFT_MEMORY_S = 0.015, 0.02
_CHANCE_CHI_SQUARED = 6.0
_TOLERATED_DRIFT_CELLS = 0.25
_BEST_PRECISION_CELLS = 0.15
_LEAST_INFORMATION = 4.0
_STEADIEST_SHARE = 0.3


def fresh_tiles() -> NDArray[Any]:
    """Tiles in reading order, with a whole vote each."""
    tiles = np.zeros(TILE_COLUMNS * TILE_ROWS, TILE_DTYPE)
    tiles["weight"] = 1
    return tiles


@kernel
def tile_numbers(events: Events, width: int, height: int) -> NDArray[np.int32]:
    """The tile of each event."""
    numbers = np.empty(len(events), np.int32)
    across, down = np.float32(TILE_COLUMNS / width), np.float32(TILE_ROWS / height)
    for i in range(len(events)):
        row, column = int(events[i].y * down), int(events[i].x * across)
        numbers[i] = min(row, TILE_ROWS - 1) * TILE_COLUMNS + min(column, TILE_COLUMNS - 1)
    return numbers


@kernel
def tally(tile: Any, slope_x: float, slope_y: float) -> None:
    """Add an event's gradient on the map."""
    tile.x += slope_x
    tile.y += slope_y
    tile.xx += slope_x * slope_x
    tile.xy += slope_x * slope_y
    tile.yy += slope_y * slope_y


@kernel
def reweigh(tiles: NDArray[Any], elapsed_s: float) -> None:
    """Set the weights from the sums, and let the sums fade."""
    drifts, count = np.zeros(len(tiles)), 0
    for tile in tiles:
        ridge = 0.1 * (tile.xx + tile.yy) + 0.3  # a straight edge says nothing of a drift along it
        xx, yy = tile.xx + ridge, tile.yy + ridge
        chi_squared = (yy * tile.x**2 - 2 * tile.xy * tile.x * tile.y + xx * tile.y**2) / (
            xx * yy - tile.xy**2
        )
        drift = max(0.0, chi_squared - _CHANCE_CHI_SQUARED) / (xx + yy)
        tile.drift += (drift - tile.drift) * min(1.0, elapsed_s / _DRIFT_MEMORY_S) + 1e-12
        if tile.xx + tile.yy > _LEAST_INFORMATION:
            place = count  # an insertion sort, which compiles far faster than NumPy's
            while place and drifts[place - 1] > tile.drift:
                drifts[place] = drifts[place - 1]
                place -= 1
            drifts[place], count = tile.drift, count + 1
    # What even the steadiest tiles share is the estimate's own error.
    tolerance = _TOLERATED_DRIFT_CELLS**2 + drifts[int(_STEADIEST_SHARE * count)]
    kept = math.exp(-elapsed_s / _SUM_MEMORY_S)
    for tile in tiles:
        crowding = 1 + (tile.xx + tile.yy) * _BEST_PRECISION_CELLS**2
        tile.weight = 1 / (crowding * (1 + tile.drift / tolerance) ** 2)
        # The small addends keep an empty tile's sums from decaying into slow, subnormal numbers.
        tile.x, tile.y, tile.xy = kept * tile.x + 1e-12, kept * tile.y + 1e-12, kept * tile.xy + 1e-12
        tile.xx, tile.yy = kept * tile.xx + 1e-12, kept * tile.yy + 1e-12
