"""Reads from the events what a surface cannot tell, since it keeps old pictures: what has just happened.

A plain cover that slides over a thing, or the wall that it uncovers by darting off, leaves the thing's own
picture in negative, and a model recognises that. The events tell the two apart. A sweep is narrow or brief,
and changes the brightness for good. A thing's own movement stirs its whole box at once, and goes on.
"""

import math
from collections import deque

import numpy as np

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Events, Floats

from .background import Background
from .boxes import Box, area
from .parameters import TrackerParameters

_CELLS = 6  # along each side of a box
_GRID = _CELLS + 2  # with a rim of cells around it
_INSIDE = np.s_[1:-1, 1:-1]


class Activity:
    """What has happened in one box."""

    def __init__(self) -> None:
        self.rate_hz = 0.0
        """Events per pixel and second in the last step, beyond noise and changes of the light."""
        self.new_events = 0.0
        """All of those so far."""
        self.movement_hz = 0.0
        """The rate that every side of the box has kept up of late."""
        self.changed_share = 0.0
        """How much of the box has changed in a way that the thing's own movement does not explain."""
        self.changed_events = 0.0
        """The events that made that change."""
        self._surplus = self._summed_s = self._most_changed_events = self._least_change = 0.0
        self._sums = np.zeros((_GRID, _GRID, 2), np.int64)  # OFF and ON events in this step
        self._change = np.zeros((_GRID, _GRID))  # ON less OFF, per pixel
        self._steps: deque[tuple[float, float]] = deque()  # the rates of the box and of its quietest side

    def watch(
        self, events: Events, box: Box, dt_s: float, noise_hz: float, parameters: TrackerParameters
    ) -> bool:
        """Take a window, and say whether it brought the box new events. `box` lies within the image."""
        count = _sum_cells(events, *box, self._sums)
        self._summed_s += dt_s
        # A leaking bucket: noise never fills it, and a faint movement does in time.
        leak = (parameters.noise_margin * noise_hz * area(box) + parameters.stray_events_per_s) * dt_s
        surplus = max(0.0, self._surplus + count - leak)
        self._surplus = min(surplus, parameters.new_events)
        return surplus > parameters.new_events

    def settle(
        self, box: Box, background: Background, parameters: TrackerParameters, *, seen: bool, lost: bool
    ) -> None:
        """Judge a step. Movement explains a change only while the thing is `seen`."""
        dt_s, self._summed_s = self._summed_s, 0.0
        cell_px = area(box) / _CELLS**2
        mean, quietest_side = _levels(self._sums, cell_px)
        common = 1.5 * background.noise_hz * dt_s + abs(background.light)
        self.rate_hz = max(0.0, mean - common) / dt_s
        self.new_events += self.rate_hz * dt_s * area(box)

        self._steps.append((self.rate_hz, max(0.0, quietest_side - common) / dt_s))
        while (len(self._steps) - 1) * background.step_s >= parameters.lasting_s:
            self._steps.popleft()
        lasting_hz, self.movement_hz = map(min, zip(*self._steps, strict=True))
        surge = self.rate_hz > parameters.surge_ratio * lasting_hz
        explained = parameters.explained_ratio * self.movement_hz * dt_s if seen and not surge else 0.0
        kept = 1.0 if lost else math.exp(-dt_s / parameters.change_memory_s)
        _add_change(
            self._change, self._sums, cell_px, background.drift_hz * dt_s, background.light, kept, explained
        )

        # Small cells and noisy ones differ by chance: this is two standard deviations.
        chance = 2 * math.sqrt((0.1 + background.noise_hz * parameters.change_memory_s / 2) / cell_px)
        self._least_change = chance + parameters.changed_events_per_px
        self.changed_share, change = _changed(
            self._change, self._least_change, chance + parameters.faint_events_per_px
        )
        self.changed_events = change * area(box)
        self._most_changed_events = max(self.changed_events, self._most_changed_events * lost)

    def explain(self) -> None:
        """Put all change so far down to the thing itself."""
        self._change[:] = 0
        self.changed_share = self.changed_events = self._most_changed_events = 0.0

    def is_undone(self, parameters: TrackerParameters) -> bool:
        """Whether most of the change is gone that the box of a lost track has had."""
        return self.changed_events < parameters.undone_share * self._most_changed_events

    def is_restored(self, parameters: TrackerParameters) -> bool:
        """Whether the box was swept over, and now looks as it did before: the cover has passed on."""
        # A cover with a dark edge also undoes most of what its edge did, but leaves the thing's pattern.
        pattern = np.abs(self._change[_INSIDE] - self._change[_INSIDE].mean())
        return self.is_undone(parameters) and bool(
            np.mean(pattern > 2 * self._least_change) < parameters.swept_share
        )


@kernel
def _sum_cells(events: Events, left: float, top: float, width: float, height: float, sums: Floats) -> int:
    """Add the events to the grid's cells, and count those in the box, less a hot pixel's repeats."""
    x0, y0 = round(left - width / _CELLS), round(top - height / _CELLS)
    columns, rows = np.uint32(width * _GRID / _CELLS + 0.5), np.uint32(height * _GRID / _CELLS + 0.5)
    across, down = np.uint32((_GRID << 20) // columns), np.uint32((_GRID << 20) // rows)
    count, last = 0, -1
    for i in range(len(events)):
        x, y = np.uint32(events[i].x - x0), np.uint32(events[i].y - y0)
        if (x < columns) & (y < rows):
            row, column = np.uint32(y * down >> 20), np.uint32(x * across >> 20)
            sums[row, column, np.uint32(events[i].p != 0)] += 1
            pixel = np.int64(y) << 16 | np.int64(x)
            inside = (np.uint32(row - 1) < _CELLS) & (np.uint32(column - 1) < _CELLS)
            count += inside & (pixel != last)
            last = pixel if inside else last
    return count


@kernel
def _levels(sums: Floats, cell_px: float) -> tuple[float, float]:
    """Events per pixel in the whole box, and in the quietest of its left, right, top and bottom thirds."""
    third = _CELLS // 3
    total = left = right = top = bottom = 0
    for i in range(_CELLS):
        for j in range(_CELLS):
            count = sums[i + 1, j + 1, 0] + sums[i + 1, j + 1, 1]
            total += count
            left, right = left + count * (j < third), right + count * (j >= _CELLS - third)
            top, bottom = top + count * (i < third), bottom + count * (i >= _CELLS - third)
    return total / (_CELLS * _CELLS * cell_px), min(left, right, top, bottom) / (_CELLS * third * cell_px)


@kernel
def _add_change(
    change: Floats, sums: Floats, cell_px: float, drift: float, light: float, kept: float, explained: float
) -> None:
    """Move the step's sums into `change`, less what drift, light and the thing's movement account for."""
    for i in range(_GRID):
        for j in range(_GRID):
            step = (sums[i, j, 1] - sums[i, j, 0]) / cell_px - drift
            # Dark parts answer a lamp less than bright ones, and `light` is the image's least answer.
            step -= min(max(step, min(0.0, 1.5 * light)), max(0.0, 1.5 * light))
            value = kept * change[i, j] + step
            change[i, j] = math.copysign(max(0.0, abs(value) - explained), value)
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
