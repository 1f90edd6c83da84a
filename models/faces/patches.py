"""What the eye model sees: a patch on each eye and on the mouth, of the surface and of the latest events."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Events, Floats, Image

from ..motion import Remap
from ..tracking.boxes import Box
from .crops import crop_into

PATCH_SHAPE = (3, 4, 24, 32)
"""Patch, plane, row, column."""
_CELL_SHARES = (0.01, 0.01, 0.014)  # of the face's longer side
_FAST_US, _SLOW_US = 40_000.0, 200_000.0
_RESCALE_US = 1_500_000
_TICK_SHIFT = 10  # events within a millisecond weigh the same
_MOST_EVENTS_PER_S = 4e6
_REACH = 0.1  # beyond a face's box, in its sizes


class RecentPolarities:
    """Polarities summed with memories of 40 and 200 ms. They show which way a lid is moving.

    Nothing decays. Later events weigh more instead, so a window costs only as much as its events.
    """

    def __init__(self) -> None:
        self._planes = np.zeros((2, 0, 0), np.float32)
        self._epoch_us = self._now_us = 0

    def add(
        self, events: Events, start_us: int, end_us: int, shape: tuple[int, ...], boxes: Sequence[Box]
    ) -> None:
        """Take a span's events in and near `boxes`, on a canvas of `shape`. After a gap it starts blank."""
        if start_us != self._now_us or shape != self._planes.shape[1:]:
            self._planes, self._epoch_us = np.zeros((2, *shape), np.float32), end_us
        elif end_us - self._epoch_us > _RESCALE_US:
            _rescale(self._planes, end_us - self._epoch_us)
            self._epoch_us = end_us
        self._now_us = end_us
        stride = 1 + int(len(events) * 1e6 / (_MOST_EVENTS_PER_S * max(end_us - start_us, 1)))
        _add(self._planes, events, stride, self._epoch_us, np.array(boxes, float))

    def move(self, remap: Remap) -> None:
        """Carry the sums over to another view."""
        if self._planes.size:
            self._planes = remap.image(self._planes)

    def cut(self, patches: Image, planes: Image, points: Floats, size_px: float) -> None:
        """Fill one face's `patches`, which may have more rows and columns than `PATCH_SHAPE`."""
        _cut(patches, planes, self._planes, self._now_us - self._epoch_us, points, size_px)


@kernel
def _add(planes: Image, events: Events, stride: int, epoch_us: int, boxes: Floats) -> None:
    # A bit for each box, in the rows and in the columns that it spans.
    rows, columns = np.zeros(planes.shape[1], np.uint64), np.zeros(planes.shape[2], np.uint64)
    for index in range(len(boxes)):
        _mark(columns, boxes[index, 0], boxes[index, 2], index)
        _mark(rows, boxes[index, 1], boxes[index, 3], index)
    near, count = np.empty(len(events) // stride + 1, np.uint32), np.uint32(0)
    for i in range(0, len(events), stride):
        near[count] = i
        count += np.uint32(rows[events[i].y] & columns[events[i].x] != 0)
    tick, fast, slow = -(2**62), np.float32(0), np.float32(0)
    for i in near[:count]:
        event = events[i]
        if event.t >> _TICK_SHIFT != tick:
            tick, age_us = event.t >> _TICK_SHIFT, min(event.t - epoch_us, _RESCALE_US)
            fast = np.float32(stride * math.exp(age_us / _FAST_US))
            slow = np.float32(stride * math.exp(age_us / _SLOW_US))
        sign = np.float32(2 * int(event.p != 0) - 1)
        planes[0, event.y, event.x] += sign * fast
        planes[1, event.y, event.x] += sign * slow


@kernel
def _mark(line: NDArray[np.uint64], start: float, length: float, index: int) -> None:
    for i in range(max(0, int(start - _REACH * length)), min(len(line), int(start + (1 + _REACH) * length))):
        line[i] |= np.uint64(1) << np.uint64(index % 64)


@kernel
def _rescale(planes: Image, age_us: int) -> None:
    for plane in range(2):
        values, kept = planes[plane].ravel(), math.exp(-age_us / (_SLOW_US if plane else _FAST_US))
        for i in range(len(values)):
            value = values[i] * kept
            values[i] = value if abs(value) > 1e-4 else 0.0  # subnormal numbers are slow


@kernel
def _cut(patches: Image, planes: Image, recent: Image, age_us: int, points: Floats, size_px: float) -> None:
    _, _, rows, columns = patches.shape
    for index in range(3):
        a, b = (index, index) if index < 2 else (3, 4)
        step_px = _CELL_SHARES[index] * size_px
        left = (points[a, 0] + points[b, 0] - columns * step_px) / 2
        top = (points[a, 1] + points[b, 1] - rows * step_px) / 2
        crop_into(patches[index][:2], planes, left, top, step_px)
        crop_into(patches[index][2:], recent, left, top, step_px)
        for plane in range(2):
            values = patches[index, 2 + plane].ravel()
            kept = np.float32(math.exp(-age_us / (_SLOW_US if plane else _FAST_US)))
            for i in range(len(values)):
                values[i] *= kept
