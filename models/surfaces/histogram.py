"""Gathers events by pixel."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Events
from evlive.drivers.prefetch import fetch_ahead

from .patches import blank_image

Counts: TypeAlias = NDArray[np.int16]
"""A window's summed polarities. At half the size of an image, they stay in the cache beside the surface."""

_MAX_COUNT = (1 << 15) - 1
# Weights by polarity, on which a branch would be mispredicted half the time.
SIGNED_COUNTS = np.array([-1] + [1] * 255, np.int16)
SIGNED, UNSIGNED = SIGNED_COUNTS.astype(np.float32), np.ones(256, np.float32)


def blank_counts(height: int, width: int) -> Counts:
    """Zeros that start on a cache line."""
    return blank_image(1, height * width // 2 + 1).view(np.int16)[0, : height * width].reshape(height, width)


@kernel
def count_events(histogram: Counts, width: int, height: int, events: Events, weights: Counts) -> bool:
    """Fill the histogram, and say whether it holds every event. A pixel's count may stop at half its range.

    Events go in by batches too small to overflow it: a test for each event would cost half as much again.
    """
    counts = histogram.reshape(-1)
    for i in range(len(counts)):  # only now, since this also draws it into the cache
        counts[i] = 0
    is_whole, done, room = True, 0, _MAX_COUNT
    while True:
        is_whole &= add_events(histogram, width, height, events[done : done + room], weights) == 0
        done += room
        if done >= len(events):
            return is_whole
        room = _MAX_COUNT - _highest_count(counts)
        if room < _MAX_COUNT // 2:
            is_whole, room = False, _MAX_COUNT // 2
            for i in range(len(counts)):
                counts[i] = min(max(counts[i], -room), room)


@kernel
def _highest_count(counts: Counts) -> int:
    lowest = highest = np.int16(0)
    for i in range(len(counts)):
        lowest, highest = min(lowest, counts[i]), max(highest, counts[i])
    return int(max(-lowest, highest))


@kernel
def add_events(image: NDArray[Any], width: int, height: int, events: Events, weights: NDArray[Any]) -> int:
    """Add each event's weight, by its polarity. Returns how many events lay outside."""
    outside = 0
    for i in range(len(events)):
        fetch_ahead(events, i)
        x, y = np.uint64(events[i].x), np.uint64(events[i].y)
        if x < np.uint64(width) and y < np.uint64(height):
            image[y, x] += weights[events[i].p]
        else:
            outside += 1
    return outside
