"""Finds the parts of the image that send more events than their noise explains."""

import math

import numpy as np
from numpy.typing import NDArray

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Image

CELL_SHIFT = 3
"""Cells are 8 pixels wide. Each is judged together with the eight around it."""
_STEP_US = 30_000
_MEMORY_S = 0.4
_USUAL_RISE_S, _USUAL_FALL_S = 4.0, 1.0
_QUIET_SHARE = 0.2
_RATIO, _SIGMAS, _LEAST_EVENTS = 1.2, 3.0, 8.0
_OVERSHOOT = 1.15
"""A cell's evidence stops this far above its limit, so that noise does not pass for long after a movement."""


class Stirring:
    """A faint or slow thing fires too few pixels to give each event a neighbour, but it shows in the sum."""

    def __init__(self, width: int, height: int, start_us: int) -> None:
        shape = ((height - 1 >> CELL_SHIFT) + 1, (width - 1 >> CELL_SHIFT) + 1)
        self.headroom = np.full(shape, 2**30, np.int32)
        """The events that each cell may yet have before it stirs. The caller counts them down."""
        self._granted = self.headroom.copy()
        self._levels = np.zeros((3, *shape), np.float32)
        self._recent_s, self._stepped_us = 0.0, start_us

    def advance(self, now_us: int) -> None:
        """Take in what has been counted, and set the headroom anew. It does so about 30 times a second."""
        if now_us - self._stepped_us < _STEP_US:
            return
        dt_s, self._stepped_us = (now_us - self._stepped_us) / 1e6, now_us
        kept = math.exp(-dt_s / _MEMORY_S)
        self._recent_s = kept * self._recent_s + dt_s
        sums = _neighbourhood_sums(self._granted, self.headroom)
        _grant(sums, kept, self._recent_s, dt_s, self._levels, self._granted)
        self.headroom[:] = self._granted


@kernel
def _neighbourhood_sums(granted: NDArray[np.int32], headroom: NDArray[np.int32]) -> Image:
    """At the image's edge, the cells further in stand in for those that are missing."""
    rows, columns = granted.shape
    sums, line = np.zeros((rows, columns), np.float32), np.zeros(columns + 2, np.int32)
    for y in range(rows):
        line[:] = 0
        for near in (min(y - 1 if y else 2, rows - 1), y, y + 1 if y + 1 < rows else max(y - 2, 0)):
            for x in range(columns):
                line[x + 1] += granted[near, x] - headroom[near, x]
        line[0], line[-1] = line[min(3, columns)], line[max(columns - 2, 1)]
        for x in range(columns):
            sums[y, x] = line[x] + line[x + 1] + line[x + 2]
    return sums


@kernel
def _grant(
    sums: Image, kept: float, recent_s: float, dt_s: float, levels: Image, granted: NDArray[np.int32]
) -> None:
    """Noise is uneven, so each cell learns its own usual rate. None is below that of the quiet cells."""
    new, room = sums.ravel(), granted.ravel()
    recent, evidence, usual_per_s = levels[0].ravel(), levels[1].ravel(), levels[2].ravel()
    for i in range(len(new)):
        recent[i] = np.float32(kept) * recent[i] + new[i] + np.float32(1e-9)  # never subnormal
    span_s, least = np.float32(recent_s), np.float32(_quiet_level(recent))
    rise, fall = (
        np.float32(-math.expm1(-dt_s / _USUAL_RISE_S)),
        np.float32(-math.expm1(-dt_s / _USUAL_FALL_S)),
    )
    for i in range(len(new)):
        usual = usual_per_s[i] * span_s
        noise = max(usual, least)
        # A burst is movement, and teaches little about the noise.
        surplus = min(recent[i] - usual, np.float32(4) * noise)
        usual_per_s[i] += (rise if surplus > 0 else fall) * surplus * (np.float32(1) / span_s)
        limit = np.float32(_RATIO) * noise + np.float32(_SIGMAS) * np.sqrt(noise) + np.float32(_LEAST_EVENTS)
        evidence[i] = min(
            np.float32(kept) * evidence[i] + new[i] + np.float32(1e-9), np.float32(_OVERSHOOT) * limit
        )
        room[i] = np.int32(limit - evidence[i])


@kernel
def _quiet_level(sums: Image) -> float:
    cells_with_sum = np.zeros(1024, np.int32)  # by the square root, in eighths
    sampled = range(0, len(sums), 1 + len(sums) // 500)
    for i in sampled:
        cells_with_sum[min(int(8 * math.sqrt(sums[i])), 1023)] += 1
    level, cells = 0, cells_with_sum[0]
    while cells < _QUIET_SHARE * len(sampled):
        level += 1
        cells += cells_with_sum[level]
    return ((level + 3) / 8) ** 2  # the mean lies above that quantile
