"""The people model's input: the surface, and two images of events that fade with time.

The surface keeps a body's outline while only an arm moves, but it keeps the trail of someone who has gone
just as well. The fading images tell the two apart.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Events, Image
from evlive.drivers.source import Sensor

from ..frontend import Observation

FAST_S, SLOW_S = 0.08, 0.7
HEIGHT_PX = 128
_LEAST_ROWS, _MOST_COLUMNS = 120, 1024
_SAMPLES_PER_S = 2_000_000  # of the events; more would change the small images too little to pay
_NEGLIGIBLE = np.float32(1e-6)


class PeoplePlanes:
    """Follows a front end. Large sensors are binned, so that the work hardly grows with their size."""

    def __init__(self, sensor: Sensor) -> None:
        self._width = min(max(1, round(HEIGHT_PX * sensor.width / sensor.height)), _MOST_COLUMNS)
        self._cell_px = max(1, sensor.height // _LEAST_ROWS)
        self._cell_of = (np.arange(1 << 16) // self._cell_px).astype(np.uint16)
        self._fading: Image | None = None

    def observe(self, seen: Observation) -> None:
        """Take in the next window."""
        rows, columns = (math.ceil(side / self._cell_px) for side in seen.planes.shape[1:])
        if self._fading is not None and seen.view.moved:
            moved = np.dstack(list(seen.view.moved.image(self._fading.transpose(2, 0, 1))))
            self._fading = np.asarray(
                cv2.resize(moved, (columns, rows), interpolation=cv2.INTER_NEAREST), np.float32
            )
        if self._fading is None or self._fading.shape[:2] != (rows, columns):
            self._fading = np.zeros((rows, columns, 4), np.float32)
        events, dt_s = seen.view.events, max(seen.window.duration_s, 1e-6)
        stride = 1 + int(len(events) / (_SAMPLES_PER_S * dt_s))
        survival, weights = _fading_for(dt_s, columns, stride / self._cell_px**2)
        _fade_and_add(self._fading, survival, events, stride, weights, self._cell_of)

    def image(self, seen: Observation) -> Image:
        """[HEIGHT_PX, width, 6]: a new image of what the sensor faces as the observed window ends."""
        return self.snapshot(seen)()

    def snapshot(self, seen: Observation) -> Callable[[], Image]:
        """Copy what `image` needs, so that another thread can take the time to make it."""
        assert self._fading is not None
        planes, to_sensor = np.zeros((6, *self._fading.shape[:2]), np.float32), seen.view.to_sensor
        _bin(seen.planes, self._cell_px, planes)
        planes[2:] = self._fading.transpose(2, 0, 1)

        def image() -> Image:
            shrunk = [cv2.resize(plane, (self._width, HEIGHT_PX)) for plane in to_sensor.image(planes)]
            return np.asarray(cv2.merge(shrunk), np.float32)

        return image


@lru_cache(maxsize=64)
def _fading_for(dt_s: float, columns: int, event_weight: float) -> tuple[Image, Image]:
    """What survives of a row of cells, and what an event adds to each plane, by its polarity."""
    spans = dt_s / np.array([FAST_S, FAST_S, SLOW_S, SLOW_S])
    # Each event counts as the window's mean one, so that the levels do not depend on the rate.
    weights = -np.expm1(-spans) / spans * event_weight * np.array([[-1, 1, -1, 1], [1, 1, 1, 1]])
    return np.tile(np.exp(-spans).astype(np.float32), columns), weights.astype(np.float32)


@kernel
def _bin(planes: Image, cell_px: int, cells: Image) -> None:
    """Put each cell's mean into the first planes of `cells`."""
    _, height, width = planes.shape
    sums = np.empty(cells.shape[2] * cell_px, np.float32)
    for plane in range(len(planes)):
        for row in range(cells.shape[1]):
            for x in range(len(sums)):
                sums[x] = 0
            for y in range(row * cell_px, min(height, (row + 1) * cell_px)):
                for x in range(width):
                    sums[x] += planes[plane, y, x]
            line = cells[plane, row]
            for offset in range(cell_px):
                for column in range(len(line)):
                    line[column] += sums[np.uint32(column * cell_px + offset)] / np.float32(cell_px**2)


@kernel
def _fade_and_add(
    fading: Image, survival: Image, events: Events, stride: int, weights: Image, cell_of: NDArray[np.uint16]
) -> None:
    rows = fading.reshape(len(fading), -1)
    for row in range(len(rows)):
        for i in range(len(survival)):
            value = rows[row, i] * survival[i]
            rows[row, i] = value if abs(value) > _NEGLIGIBLE else np.float32(0)
    for i in range(0, len(events), stride):
        y, x, polarity = cell_of[events[i].y], cell_of[events[i].x], np.uint8(events[i].p > 0)
        for plane in range(4):
            fading[y, x, plane] += weights[polarity, plane]
