"""Tells a turning camera from something that moves before a still one.

A turn moves every edge in view, out to all four sides, and one rotation explains them all. Something that
moves by itself leaves a side of the view silent, or its parts disagree. Flicker and noise do not move.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from evlive.drivers.packets import Events, Floats

from .event_sample import thin
from .sharpness import close_pairs, raw_close_pairs
from .stabilizer import Stabilizer
from .tile_votes import TILE_COLUMNS, TILE_ROWS, tile_numbers

_JUDGED_EVENTS, _COUNTED_EVENTS = 8000, 2000
# No whole number of pixels a cell, or events that were not warped would stand out.
_CELLS_PER_SIDE, _FINEST_CELL_PX = 199.3, 1.27
_COUNTED_CELLS_PER_SIDE, _LEAST_GATHERING = 32, 1.15
_BLOCKS_NEEDED = 7
"""Of twelve."""


def _regions() -> Floats:
    """[20, tiles]: the outer quarter on each side, the quadrants, and twelve blocks."""
    row, column = np.divmod(np.arange(TILE_ROWS * TILE_COLUMNS), TILE_COLUMNS)
    down, across = 4 * row // TILE_ROWS, 4 * column // TILE_COLUMNS
    sides = [down == 0, down == 3, across == 0, across == 3]
    quadrants = down // 2 * 2 + across // 2 == np.arange(4)[:, None]
    blocks = 3 * row // TILE_ROWS * 4 + across == np.arange(12)[:, None]
    return np.vstack([sides, quadrants, blocks]).astype(float)


_REGIONS = _regions()
_SIDES, _QUADRANTS, _BLOCKS = slice(0, 4), slice(4, 8), slice(8, 20)


class Support(NamedTuple):
    """How much sharper a rotation makes the events, in standard errors."""

    anywhere: float
    """Over the whole view."""
    everywhere: float
    """In the part of the view that shows it least, of those that a turn must move."""
    mostly: float
    """The same, if one side and one quadrant are excused."""


def quietest_part(events: Events, width: int, height: int) -> float:
    """About how many events lie in the emptiest of the parts that a turn must move."""
    sample = thin(events, _COUNTED_EVENTS)
    counts = _by_region(np.bincount(tile_numbers(sample, width, height), minlength=_REGIONS.shape[1]))
    return _weakest(counts, block_share=1 / 4) * len(events) / max(1, len(sample))


def shows_edges(events: Events, width: int, height: int) -> bool:
    """Whether the events gather more than noise does. This is far cheaper than a search for a turn."""
    sample, cell_px = thin(events, _COUNTED_EVENTS), max(1, max(width, height) // _COUNTED_CELLS_PER_SIDE)
    columns, rows = -(-width // cell_px), -(-height // cell_px)
    cells = (sample["p"].astype(int) * rows + sample["y"] // cell_px) * columns + sample["x"] // cell_px
    counts = np.bincount(cells).astype(float)
    by_chance = len(sample) ** 2 * cell_px**2 / (2 * width * height)
    return bool((counts * (counts - 1)).sum() > _LEAST_GATHERING * by_chance)


def measure_support(events: Events, stabilizer: Stabilizer) -> Support:
    """Compare the events under the stabilizer's rotation with the same under none, and under its double."""
    if not len(events):
        return Support(0.0, 0.0, 0.0)
    events, width, height = thin(events, _JUDGED_EVENTS), stabilizer.optics.width, stabilizer.optics.height
    cell_px, in_tile = (
        max(_FINEST_CELL_PX, max(width, height) / _CELLS_PER_SIDE),
        tile_numbers(events, width, height),
    )
    x, y = stabilizer.warp(events, events["t"][len(events) // 2])
    # The logarithm keeps one strong edge, or a hot pixel, from speaking for its whole region.
    sharpness = np.log(0.5 + close_pairs(events, x, y, cell_px))

    def lead_over(pairs: Floats) -> tuple[float, Floats]:
        gain = sharpness - np.log(0.5 + pairs)
        sums, squares = (np.bincount(in_tile, values, _REGIONS.shape[1]) for values in (gain, gain * gain))
        return sums.sum() / np.sqrt(squares.sum() + 1), _by_region(sums) / np.sqrt(_by_region(squares) + 1)

    anywhere, over_none = lead_over(raw_close_pairs(events, cell_px))
    _, over_double = lead_over(close_pairs(events, 2 * x - events["x"], 2 * y - events["y"], cell_px))
    everywhere, mostly = (
        min(_weakest(over_none, 0.6, excused), 1.5 * np.sort(over_double[_SIDES])[excused])
        for excused in (0, 1)
    )
    return Support(float(anywhere), everywhere, mostly)


def _by_region(by_tile: ArrayLike) -> Floats:
    sums: Floats = np.multiply(_REGIONS, by_tile).sum(axis=1)
    return sums


def _weakest(by_region: Floats, block_share: float, excused: int = 0) -> float:
    """A block is smaller than a side or a quadrant, and need show only `block_share` as much."""
    block = np.sort(by_region[_BLOCKS])[-_BLOCKS_NEEDED] / block_share
    return float(min(np.sort(by_region[_SIDES])[excused], np.sort(by_region[_QUADRANTS])[excused], block))
