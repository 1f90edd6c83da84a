"""The people model's input: the surface, and two images of events that fade with time.

The surface keeps a body's outline while only an arm moves, but it keeps the trail of someone who has gone
just as well. The fading images tell the two apart.
"""

import math
from collections.abc import Callable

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
_BLOCK_CELLS = 16
_BUSY_EVENTS = 5.0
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
            moved = np.dstack([seen.view.moved.image(self._fading[..., plane]) for plane in range(4)])
            self._fading = np.asarray(
                cv2.resize(moved, (columns, rows), interpolation=cv2.INTER_NEAREST), np.float32
            )
        if self._fading is None or self._fading.shape[:2] != (rows, columns):
            self._fading = np.zeros((rows, columns, 4), np.float32)
        spans = max(seen.window.duration_s, 1e-6) / np.array([FAST_S, FAST_S, SLOW_S, SLOW_S])
        # Each event counts as the window's mean one, so that the levels do not depend on the rate.
        weights = -np.expm1(-spans) / spans / self._cell_px**2 * np.array([[-1, 1, -1, 1], [1, 1, 1, 1]])
        survival = np.tile(np.exp(-spans).astype(np.float32), columns)
        _fade_and_add(self._fading, survival, seen.view.events, weights.astype(np.float32), self._cell_of)

    def is_busy(self, seen: Observation) -> bool:
        """Whether any part of the image has lately had clearly more events than noise explains."""
        assert self._fading is not None
        sums = cv2.boxFilter(self._fading[..., 1], -1, (_BLOCK_CELLS, _BLOCK_CELLS), normalize=False)
        return bool(sums.max() > _BUSY_EVENTS + 3 * seen.noise_hz * FAST_S * _BLOCK_CELLS**2)

    def image(self, seen: Observation) -> Image:
        """[HEIGHT_PX, width, 6]: a new image of what the sensor faces as the observed window ends."""
        return self.snapshot(seen)()

    def snapshot(self, seen: Observation) -> Callable[[], Image]:
        """Copy what `image` needs, so that another thread can take the time to make it."""
        assert self._fading is not None
        surface, fading, to_sensor = seen.planes.copy(), self._fading.copy(), seen.view.to_sensor

        def image() -> Image:
            planes = [*surface, *np.ascontiguousarray(fading.transpose(2, 0, 1))]
            shrunk = [_shrunk(to_sensor.image(plane), self._width, HEIGHT_PX) for plane in planes]
            return np.asarray(cv2.merge(shrunk), np.float32)

        return image


def _shrunk(image: Image, width: int, height: int) -> Image:
    # Halving is many times faster than averaging over a fraction of pixels.
    while image.shape[0] >= 1.7 * height and image.shape[1] > 1:
        rows, columns = image.shape[0] // 2, image.shape[1] // 2
        image = np.asarray(
            cv2.resize(image[: 2 * rows, : 2 * columns], (columns, rows), interpolation=cv2.INTER_AREA)
        )
    return np.asarray(cv2.resize(image, (width, height)), np.float32)


@kernel
def _fade_and_add(
    fading: Image, survival: Image, events: Events, weights: Image, cell_of: NDArray[np.uint16]
) -> None:
    rows = fading.reshape(len(fading), -1)
    for row in range(len(rows)):
        for i in range(len(survival)):
            value = rows[row, i] * survival[i]
            rows[row, i] = value if abs(value) > _NEGLIGIBLE else np.float32(0)
    for i in range(len(events)):
        y, x, polarity = cell_of[events[i].y], cell_of[events[i].x], np.uint8(events[i].p > 0)
        for plane in range(4):
            fading[y, x, plane] += weights[polarity, plane]
