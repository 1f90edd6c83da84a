"""How tightly events gather on edges."""

import numpy as np

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Events, Floats

_CELLS_PER_SIDE = 149.3  # no whole number of pixels a cell, or events that were not warped would stand out
_GRID = 256


def sharpness_cell_px(width: int, height: int) -> float:
    """How near events must be to count as a pair."""
    return max(width, height) / _CELLS_PER_SIDE


def raw_close_pairs(events: Events, cell_px: float) -> Floats:
    """`close_pairs` of events where the sensor saw them."""
    return close_pairs(events, events["x"].astype(np.float32), events["y"].astype(np.float32), cell_px)


@kernel
def close_pairs(events: Events, x: Floats, y: Floats, cell_px: float) -> Floats:
    """For each event, placed at x and y, a smooth count of the earlier ones of its polarity in its cell.

    Their sum is the energy of the event image without each event's own share, so a sample of the events gives
    the same ratios as all of them. The grid wraps round: events warped off the sensor still count.
    """
    grid, pairs = np.zeros((2, _GRID, _GRID), np.float32), np.zeros(len(events))
    for i in range(len(events)):
        across, down = x[i] / cell_px, y[i] / cell_px
        left, top = int(np.floor(across)), int(np.floor(down))
        for row, row_share in ((top, top + 1 - down), (top + 1, down - top)):
            for column, column_share in ((left, left + 1 - across), (left + 1, across - left)):
                cell = events[i].p & 1, row & (_GRID - 1), column & (_GRID - 1)
                pairs[i] += row_share * column_share * grid[cell]
                grid[cell] += row_share * column_share
    return pairs
