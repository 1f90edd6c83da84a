"""Lets the surface's old values fade."""

import numpy as np

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Image

from .histogram import Counts
from .patches import blank_image

_NEGLIGIBLE = np.float32(1e-12)  # left to shrink, values become denormal, which is slow on many processors


@kernel
def decay(planes: Image, survival: Image, histogram: Counts | None) -> None:
    """Multiply by `survival`, stretched bilinearly, and add any histogram to the first plane."""
    if survival.size == 1 and histogram is None:
        values, factor = planes.reshape(-1), survival[0, 0]
        for i in range(len(values)):
            values[i] = _fade(values[i], factor)
        return

    _, height, width = planes.shape
    rows, columns = survival.shape
    wide = blank_image(rows, width)
    for x in range(width):
        left, right, share = _neighbours(x, columns / width, columns)
        for row in range(rows):
            wide[row, x] = survival[row, left] + share * (survival[row, right] - survival[row, left])

    for y in range(height):
        above, below, share = _neighbours(y, rows / height, rows)
        for plane in range(len(planes)):
            for x in range(width):
                value = _fade(planes[plane, y, x], wide[above, x] + share * (wide[below, x] - wide[above, x]))
                if histogram is not None and plane == 0:
                    value += np.float32(histogram[y, x])
                planes[plane, y, x] = value


@kernel
def _fade(value: np.float32, factor: np.float32) -> np.float32:
    value *= factor
    return value if abs(value) > _NEGLIGIBLE else np.float32(0)


@kernel
def _neighbours(pixel: int, patches_per_px: float, patches: int) -> tuple[int, int, np.float32]:
    """The two patches whose centres enclose a pixel, and the second one's weight."""
    position = max(0.0, (pixel + 0.5) * patches_per_px - 0.5)
    first = int(position)
    return first, min(first + 1, patches - 1), np.float32(position - first)
