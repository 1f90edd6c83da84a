"""Reads from the events what a surface cannot tell, since it keeps old pictures: what has just happened.

A plain cover that slides over a thing, or the wall that it uncovers by darting off, leaves the thing's own
picture in negative, and a model recognises that. The events tell the two apart. A sweep is narrow or brief,
and changes the brightness for good. A thing's own movement stirs all sides of its box, step after step.
"""

import math

import numpy as np
from numpy.typing import NDArray

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Events, Floats

from .background import Background
from .boxes import Box, area
from .parameters import TrackerParameters

_Counts = NDArray[np.int64]

_CELLS = 6  # along each side of a box
_GRID = _CELLS + 2  # with a rim of cells around it
_SAMPLES_PER_S = 60_000  # of the events in a busy box
_CLEAR_FALL, _STEADY_S = 0.03, 0.09
_LIGHT_SPREAD = 1.5  # bright parts answer a lamp more than the dark ones, which `Background.light` follows


class Activity:
    """What has happened in one box."""

    def __init__(self) -> None:
        self.rate_hz = 0.0
        """Events per pixel and second in the last step, beyond noise and changes of the light."""
        self.new_events = 0.0
        """All of those so far."""
        self.movement_hz = 0.0
        """The rate at which the same cells fire again, on the side of the box where it is lowest."""
        self.changed_share = 0.0
        """How much of the box has changed in a way that the thing's own movement does not explain."""
        self.changed_events = 0.0
        """The events that made that change."""
        self._surplus = self._summed_s = self._most_changed_events = 0.0
        self._fallen_to = self._steady_s = 0.0  # when the change last shrank: to what, and how long ago
        self._last_pixel, self._last_count = -1, 0
        self._sums = np.zeros((_GRID, _GRID, 2), np.int64)  # OFF and ON events in this step
        self._change = np.zeros((_GRID, _GRID))  # ON less OFF, per pixel
        self._earlier = np.zeros((2, _CELLS, _CELLS))  # events per pixel in the last two steps
        self._earlier[1] = 1e9  # the first step has nothing to repeat, and is let off

    def watch(self, events: Events, box: Box, dt_s: float, usual_per_s: float, enough: float) -> bool:
        """Take a window, and say whether the box has had `enough` events beyond the usual, up to now."""
        stride = 1 + int(min(self._last_count, len(events)) / (_SAMPLES_PER_S * dt_s))
        count, self._last_pixel = _sum_cells(events, stride, *box, self._sums, self._last_pixel)
        self._last_count = count
        self._summed_s += dt_s
        # A leaking bucket: noise never fills it, and a faint movement does in time.
        surplus = max(0.0, self._surplus + count - usual_per_s * dt_s)
        self._surplus = min(surplus, enough)
        return surplus > enough

    def settle(
        self, box: Box, background: Background, parameters: TrackerParameters, *, seen: bool, lost: bool
    ) -> None:
        """Judge a step. Movement explains a change only while the thing is `seen`."""
        dt_s, self._summed_s = self._summed_s, 0.0
        cell_px = area(box) / _CELLS**2
        mean, repeated, quietest_side = _levels(self._sums, cell_px, self._earlier)
        common = 1.5 * background.noise_hz * dt_s + _LIGHT_SPREAD * abs(background.light)
        self.rate_hz = max(0.0, mean - common) / dt_s
        self.new_events += self.rate_hz * dt_s * area(box)

        self.movement_hz = max(0.0, quietest_side - common * repeated / max(mean, 1e-9)) / dt_s
        explained = cancels = 0.0
        if seen and repeated >= parameters.repeated_share * mean:
            explained = parameters.explained_ratio * self.movement_hz * dt_s
            cancels = float(quietest_side > parameters.silent_share * mean)
        kept = 1.0 if lost else math.exp(-dt_s / parameters.change_memory_s)
        drift = background.drift_hz * dt_s
        _add_change(self._change, self._sums, cell_px, drift, background.light, kept, explained, cancels)

        # Small cells and noisy ones differ by chance: this is two standard deviations.
        chance = 2 * math.sqrt((0.1 + background.noise_hz * parameters.change_memory_s / 2) / cell_px)
        least, faint = chance + parameters.changed_events_per_px, chance + parameters.faint_events_per_px
        self.changed_share, change = _changed(self._change, least, faint)
        self.changed_events = change * area(box)
        goes_on = lost or self.changed_share >= parameters.swept_share
        self._most_changed_events = max(self.changed_events, self._most_changed_events * goes_on)
        self._fallen_to, self._steady_s = max(self._fallen_to, self.changed_events), self._steady_s + dt_s
        if self._fallen_to - self.changed_events > _CLEAR_FALL * self._most_changed_events:
            self._fallen_to, self._steady_s = self.changed_events, 0.0

    def explain(self) -> None:
        """Put all change so far down to the thing itself."""
        self._change[:] = 0
        self.changed_share = self.changed_events = self._most_changed_events = 0.0

    def is_undone(self, parameters: TrackerParameters) -> bool:
        """Whether the box was swept over, and looks much as it did before: the cover has passed on."""
        is_small = self.changed_events < parameters.undone_share * self._most_changed_events
        return is_small and self._steady_s >= _STEADY_S


@kernel
def _sum_cells(
    events: Events,
    stride: int,
    left: float,
    top: float,
    width: float,
    height: float,
    sums: _Counts,
    last: int,
) -> tuple[int, int]:
    """Fill the cells. Gives how many in the box did not repeat the `last` pixel, as hot ones do."""
    x0, y0 = round(left - width / _CELLS), round(top - height / _CELLS)
    columns, rows = np.uint32(width * _GRID / _CELLS + 0.5), np.uint32(height * _GRID / _CELLS + 0.5)
    across, down = np.uint32((_GRID << 20) // columns), np.uint32((_GRID << 20) // rows)
    count = 0
    for i in range(0, len(events), stride):
        x, y = np.uint32(events[i].x - x0), np.uint32(events[i].y - y0)
        if (x < columns) & (y < rows):
            row, column = np.uint32(y * down >> 20), np.uint32(x * across >> 20)
            sums[row, column, np.uint32(events[i].p != 0)] += stride
            pixel = int(events[i].y) << 16 | int(events[i].x)
            inside = (np.uint32(row - 1) < _CELLS) & (np.uint32(column - 1) < _CELLS)
            count += int(inside & (pixel != last))
            last = pixel if inside else last
    return count * stride, last


@kernel
def _levels(sums: _Counts, cell_px: float, earlier: Floats) -> tuple[float, float, float]:
    """Events per pixel in the box, the repeated ones, and those in the quietest of its four outer thirds.

    A cell's events are repeated as far as it had as many in one of the last two steps, which are moved on.
    """
    third = _CELLS // 3
    total = all_repeated = left = right = top = bottom = 0.0
    for i in range(_CELLS):
        for j in range(_CELLS):
            level = (sums[i + 1, j + 1, 0] + sums[i + 1, j + 1, 1]) / cell_px
            repeated = min(level, max(earlier[0, i, j], earlier[1, i, j]))
            earlier[1, i, j], earlier[0, i, j] = earlier[0, i, j], level
            total, all_repeated = total + level, all_repeated + repeated
            left, right = left + repeated * (j < third), right + repeated * (j >= _CELLS - third)
            top, bottom = top + repeated * (i < third), bottom + repeated * (i >= _CELLS - third)
    return total / _CELLS**2, all_repeated / _CELLS**2, min(left, right, top, bottom) / (_CELLS * third)


@kernel
def _add_change(
    change: Floats,
    sums: _Counts,
    cell_px: float,
    drift: float,
    light: float,
    kept: float,
    explained: float,
    cancels: float,
) -> None:
    """Move the step's sums into `change`, less what drift, light and the thing's movement account for."""
    for i in range(_GRID):
        for j in range(_GRID):
            step = (sums[i, j, 1] - sums[i, j, 0]) / cell_px - drift
            step -= min(max(step, min(0.0, _LIGHT_SPREAD * light)), max(0.0, _LIGHT_SPREAD * light))
            value = kept * change[i, j] + step
            # Edges that pass through a cell fire both ways, and a cover fires one way.
            own = explained + cancels * 2 * min(sums[i, j, 0], sums[i, j, 1]) / cell_px
            change[i, j] = math.copysign(max(0.0, abs(value) - own), value)
            sums[i, j, 0] = sums[i, j, 1] = 0


@kernel
def _changed(change: Floats, least: float, faint: float) -> tuple[float, float]:
    """The share of the box's cells that have changed, and their change per pixel of the box.

    A cover that is as bright as the thing changes it little, but it has to cross the rim. Where a third of
    that has changed, a faint change counts inside.
    """
    rim = 0
    for i in range(_GRID - 1):
        for value in (change[0, i], change[i, -1], change[-1, i + 1], change[i + 1, 0]):
            rim += abs(value) > least
    if 3 * rim >= _GRID**2 - _CELLS**2:
        least = faint
    cells, total = 0, 0.0
    for i in range(1, _GRID - 1):
        for j in range(1, _GRID - 1):
            if abs(change[i, j]) > least:
                cells, total = cells + 1, total + abs(change[i, j])
    return cells / _CELLS**2, total / _CELLS**2
