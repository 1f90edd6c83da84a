"""Removes hot pixels and background noise, with no threshold to tune."""

import math

import numpy as np
from numpy.typing import NDArray

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import EVENT_DTYPE, Events
from evlive.drivers.prefetch import fetch_ahead, fetch_pixel

from .status import NoiseStatus
from .stirring import CELL_SHIFT, Stirring

NOISE_PASSED = 0.1
"""The chance that a noise event finds a neighbour within the support time by accident."""
_SUPPORT_RANGE_US = (2_000, 200_000)
_FIRST_SUPPORT_US = 10_000
_REVIEW_RANGE_US = (15_000, 250_000)  # the first reviews come quickly
_CELL_PX = 8
_QUIET_SHARE, _QUIET_SIGMAS = 0.1, 1.28  # the quietest tenth of the cells is taken to hold only noise
_HOT_MIN_EVENTS, _HOT_RATIO = 10, 6
_HOT_FLAG = 0x8000  # the top bit of a pixel's count
_TICK_SHIFT = 7  # times are kept in units of 128 microseconds, so that they fit 16 bits and the cache
_LONG_AGO_TICKS = 1_000_000 >> _TICK_SHIFT
_LONGEST_GAP_US = 3_000_000
_AHEAD_EVENTS = 24
_STIRRING_EVENTS = 4  # of one pixel between two reviews, so that a warm pixel does not stir its cell


class NoiseFilter:
    """Passes events that have a recent neighbour. The cleaner the stream, the longer "recent" is.

    Where the events of a whole region stand out from the noise, all of them pass.
    A few times a second it measures the noise in the quietest parts of the image, and masks the pixels that
    fire far more often than those around them.
    """

    def __init__(self, width: int, height: int) -> None:
        # A border spares the kernel its edge cases. Times wrap; only differences count.
        self._neighbour_ticks = np.zeros((height + 2, width + 2), np.int16)
        self._counts = np.zeros((height + 2, width + 2), np.uint16)
        self._size = width, height
        self._stirring: Stirring
        self._reviewed_us: int | None = None
        self._review_after_us = _REVIEW_RANGE_US[0]
        self.status = NoiseStatus(0.0, _FIRST_SUPPORT_US, 0)

    def apply(self, events: Events, start_us: int, end_us: int) -> Events:
        """The events of this span that are not noise. Any outside the sensor are removed too."""
        if self._reviewed_us is None:
            self._reviewed_us, self._stirring = start_us, Stirring(*self._size, start_us)
            self._forget_times(start_us)
        elif end_us - self._reviewed_us > _LONGEST_GAP_US:
            self._forget_times(start_us)
        kept = np.empty(len(events), EVENT_DTYPE)
        headroom = self._stirring.headroom
        count = _filter(events, self._neighbour_ticks, self._counts, headroom, self.status.support_us, kept)
        self._stirring.advance(end_us)
        if end_us - self._reviewed_us >= self._review_after_us:
            self._review(end_us, (end_us - self._reviewed_us) / 1e6)
            self._reviewed_us = end_us
            self._review_after_us = min(2 * self._review_after_us, _REVIEW_RANGE_US[1])
        return kept[:count]

    def _forget_times(self, now_us: int) -> None:
        self._neighbour_ticks[:] = np.int64((now_us >> _TICK_SHIFT) - _LONG_AGO_TICKS).astype(np.int16)

    def _review(self, now_us: int, elapsed_s: float) -> None:
        quiet = _count_in_quiet_cell(self._counts)
        # That quantile of a Poisson count lies below the mean, by a known amount.
        mean = (_QUIET_SIGMAS / 2 + math.sqrt(_QUIET_SIGMAS**2 / 4 + quiet)) ** 2 if quiet else 0.0
        background_hz = mean / (_CELL_PX**2 * elapsed_s)
        shortest_us, longest_us = _SUPPORT_RANGE_US
        support_us = NOISE_PASSED / (8 * background_hz) * 1e6 if quiet else 2 * self.status.support_us
        hot_pixels = _flag_hot_pixels(self._counts)
        _age_stale_times(self._neighbour_ticks.ravel(), now_us)
        self.status = NoiseStatus(
            round(background_hz, 3), int(min(max(support_us, shortest_us), longest_us)), hot_pixels
        )


@kernel
def _filter(
    events: Events,
    neighbour_ticks: NDArray[np.int16],
    counts: NDArray[np.uint16],
    headroom: NDArray[np.int32],
    support_us: int,
    kept: Events,
) -> int:
    height, width = np.uint64(counts.shape[0] - 2), np.uint64(counts.shape[1] - 2)
    one, stride = np.uint64(1), np.uint64(counts.shape[1])  # unsigned indices need no test for negatives
    times, tallies = neighbour_ticks.ravel(), counts.ravel()
    n = np.uint64(0)
    for i in range(len(events)):
        fetch_ahead(events, i)
        soon = events[min(i + _AHEAD_EVENTS, len(events) - 1)]
        x, y = np.uint64(soon.x) + one, np.uint64(soon.y)
        fetch_pixel(counts, y + one, x)
        for down in range(3):
            fetch_pixel(neighbour_ticks, y + np.uint64(down), x)
        event = events[i]
        x, y = np.uint64(event.x), np.uint64(event.y)
        if x >= width or y >= height:
            continue
        at = (y + one) * stride + x + one
        tally = tallies[at]
        tallies[at] = tally + ((tally | _HOT_FLAG) != 0xFFFF)
        if tally >= _HOT_FLAG:
            continue
        now = np.int16(event.t >> _TICK_SHIFT)
        kept[n] = event
        row, column = y >> np.uint64(CELL_SHIFT), x >> np.uint64(CELL_SHIFT)
        room = headroom[row, column]
        headroom[row, column] = room - (tally < _STIRRING_EVENTS)
        n += np.uint64((np.int16(now - times[at]) <= support_us >> _TICK_SHIFT) | (room < 0))
        above, below = at - stride, at + stride
        times[above - one] = times[above] = times[above + one] = times[at - one] = now
        times[at + one] = times[below - one] = times[below] = times[below + one] = now
    return int(np.int64(n))


@kernel
def _count_in_quiet_cell(counts: NDArray[np.uint16]) -> int:
    rows, columns = (counts.shape[0] - 2) // _CELL_PX, (counts.shape[1] - 2) // _CELL_PX
    cells_with_count = np.zeros(4096, np.int32)
    for row in range(rows):
        column_sums = np.zeros(columns * _CELL_PX, np.int32)
        for y in range(row * _CELL_PX, (row + 1) * _CELL_PX):
            line = counts[y + 1, 1:]
            for x in range(len(column_sums)):
                column_sums[x] += line[x] & (_HOT_FLAG - 1)
        for column in range(columns):
            total = 0
            for x in range(_CELL_PX):
                total += column_sums[column * _CELL_PX + x]
            cells_with_count[min(total, len(cells_with_count) - 1)] += 1
    count, cells = 0, cells_with_count[0]
    while cells < _QUIET_SHARE * rows * columns:
        count += 1
        cells += cells_with_count[count]
    return count


@kernel
def _flag_hot_pixels(counts: NDArray[np.uint16]) -> int:
    """Start the counts again, flagging the pixels that outdid all their neighbours but one."""
    hot = []
    for y in range(1, counts.shape[0] - 1):
        line = counts[y]
        highest = np.uint16(0)
        for x in range(len(line)):
            highest = max(highest, line[x])
        if highest < _HOT_MIN_EVENTS:
            continue
        for x in range(1, len(line) - 1):
            count = line[x] & (_HOT_FLAG - 1)
            if count >= _HOT_MIN_EVENTS:
                rivals = 0  # the pixel itself is one, and a second hot pixel may be another
                for dy in range(-1, 2):
                    for dx in range(-1, 2):
                        rivals += _HOT_RATIO * (counts[y + dy, x + dx] & (_HOT_FLAG - 1)) > count
                if rivals <= 2:
                    hot.append((y, x))
    counts.fill(0)
    for y, x in hot:
        counts[y, x] = _HOT_FLAG
    return len(hot)


@kernel
def _age_stale_times(ticks: NDArray[np.int16], now_us: int) -> None:
    """Without this, a time left alone for four seconds would wrap and look recent."""
    now, long_ago = np.int16(now_us >> _TICK_SHIFT), np.int16((now_us >> _TICK_SHIFT) - _LONG_AGO_TICKS)
    for i in range(len(ticks)):
        ticks[i] = long_ago if np.uint16(now - ticks[i]) > _LONG_AGO_TICKS else ticks[i]
