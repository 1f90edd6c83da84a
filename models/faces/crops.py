"""Cuts a network's input out of the surface."""

import math

import numpy as np

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Floats, Image


@kernel
def crop_into(crop: Image, planes: Floats, left: float, top: float, step_px: float) -> None:
    """Fill `crop` with the mean events per pixel in squares of `step_px`, from the corner (left, top).

    Coordinates count from the first pixel's centre. Beyond the surface all is zero. Squares narrower than a
    pixel are widened to one, which interpolates. Both arrays are [plane, row, column].
    """
    _, height, width = planes.shape
    side = max(step_px, 1.0)
    left, top = left + 0.5 + (step_px - side) / 2, top + 0.5 + (step_px - side) / 2
    first = min(max(0, math.floor(left)), width)
    count = max(0, min(width, math.ceil(left + step_px * crop.shape[2] + side)) - first)
    column_sums = np.zeros(count + 1, np.float32)
    running = np.zeros(count + 1, np.float32)
    starts = np.clip(left - first + step_px * np.arange(crop.shape[2]), 0, count).astype(np.float32)
    ends = np.clip(left - first + step_px * np.arange(crop.shape[2]) + side, 0, count).astype(np.float32)
    for plane in range(len(crop)):
        for row in range(crop.shape[1]):
            start = top + step_px * row
            column_sums[:] = 0
            for y in range(max(0, math.floor(start)), min(height, math.ceil(start + side))):
                weight = np.float32((min(y + 1, start + side) - max(y, start)) / (side * side))
                line = planes[plane, y, first:]
                for x in range(count):
                    column_sums[x] += weight * np.float32(line[x])
            total = np.float32(0)
            for x in range(count):
                total += column_sums[x]
                running[x + 1] = total
            for column in range(crop.shape[2]):
                a, b = np.uint32(starts[column]), np.uint32(ends[column])
                partial = (ends[column] - np.float32(b)) * column_sums[b]
                partial -= (starts[column] - np.float32(a)) * column_sums[a]
                crop[plane, row, column] = running[b] - running[a] + partial
