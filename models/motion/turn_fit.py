"""Finds the turn that makes a short run of events sharpest: contrast maximisation, from coarse to fine."""

import functools
import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Events, Floats, Image

from .edge_map import blank_map, draw, sum_evidence, turning_pull, uphill
from .event_sample import thin
from .optics import Optics, pixel_ray, unpack
from .tile_votes import fresh_tiles, reweigh, tally, tile_numbers

_LEVELS = ((40, 1500, 3), (80, 3000, 3), (150, 6000, 4))
"""Cells along the sensor's longer side, events, and iterations."""
_FINEST_CELL_PX = 1.5
_MARGIN_CELLS = 4
_SCALE = 3**0.5  # makes the mean square of s one
_RIDGE = (0.002, 0.02)
"""Draws the rate and the acceleration towards zero, by these shares of the best-known axis's information."""
_LEAST_PULL_SHARE = 0.12


@dataclass(frozen=True, slots=True)
class FittedTurn:
    """A rotation whose rate changes steadily from `start_us` to `end_us`."""

    start_us: int
    end_us: int
    rate_rad_s: Floats
    """At the start."""
    acceleration_rad_s2: Floats
    shown: NDArray[np.bool_]
    """For each axis, whether the edges show it. Upright stripes show no tilt. The others are left at zero."""

    @property
    def middle_us(self) -> int:
        """Where the rate is best known."""
        return (self.start_us + self.end_us) // 2

    @property
    def middle_rate_rad_s(self) -> Floats:
        """Which is also the mean."""
        return self.rate_rad_s + self.acceleration_rad_s2 * (self.middle_us - self.start_us) / 1e6


def fit_turn(
    events: Events, optics: Optics, start_us: int, end_us: int, guess_rad_s: ArrayLike = 0.0
) -> FittedTurn:
    """The best turn for the events of a span, in which the image moved by up to a tenth of its width.

    It is that of whatever fills most of the view. The cost is the same for any number of events.
    """
    half_s = (end_us - start_us) / 2e6
    # The angle at time s, from -1 to 1, is angles[0] * s + angles[1] * s² / 2.
    angles: Floats = np.zeros((2, 3))
    shown, tiles = np.ones(3, bool), fresh_tiles()
    angles[0] = np.multiply(guess_rad_s, half_s)
    for cells, count, iterations in _LEVELS:
        level = _Level(thin(events, count), optics, cells, start_us, end_us, tiles)
        angles = level.climb(angles, shown, iterations)
        if cells == _LEVELS[1][0]:
            shown = level.axes_shown(angles)
            angles *= shown
    return FittedTurn(start_us, end_us, (angles[0] - angles[1]) / half_s, angles[1] / half_s**2, shown)


class _Level:
    """A sample of the events on a map of one coarseness."""

    def __init__(
        self, sample: Events, optics: Optics, cells: int, start_us: int, end_us: int, tiles: NDArray[Any]
    ) -> None:
        side_px = max(optics.width, optics.height)
        edges, focal, center = blank_map(optics, max(_FINEST_CELL_PX, side_px / cells), _MARGIN_CELLS)
        rows = _describe(sample, optics.rays, optics.terms, (start_us + end_us) / 2, (end_us - start_us) / 2)
        in_tile = tile_numbers(sample, optics.width, optics.height)
        self._weigh = functools.partial(_weigh, rows, in_tile, focal, center[0], center[1], edges, tiles)
        self._cells_per_rad = focal * np.array([1, 1, side_px / 3 / optics.lens.fx_px])

    def climb(self, angles: Floats, free: NDArray[np.bool_], iterations: int) -> Floats:
        """Newton's method, in steps of a cell at most. The tiles vote on the angles as they come."""
        step, pull, stride = np.zeros(6), np.zeros(6), 0.3
        for iteration in range(iterations):
            evidence = self._weigh(angles, iteration == 0)
            ridge = np.outer(_RIDGE, np.where(free, 1, 1e6)).ravel() * evidence.diagonal().max() + 1e-6
            information = evidence[:, :6] + np.diag(ridge)
            before, pull = pull, evidence[:, 6] - ridge * angles.ravel()
            # The information is only roughly the curvature; the last step tells by how much it is out.
            if (curvature := step.dot(before - pull)) > 0:
                stride = min(max(step.dot(information).dot(step) / curvature, 0.1), 3.0)
            step = stride * np.linalg.solve(information, pull)
            step /= max(1.0, np.abs(step.reshape(2, 3) * self._cells_per_rad).max())
            angles = angles + step.reshape(2, 3)
        return angles

    def axes_shown(self, angles: Floats) -> NDArray[np.bool_]:
        """Whether the edges pull each rate back, when it is put out by a cell either way."""
        pulls = np.zeros(3)
        for axis, sign in itertools.product(range(3), (-1, 1)):
            wrong = angles.copy()
            wrong[0, axis] += sign / self._cells_per_rad[axis]
            pulls[axis] -= sign * self._weigh(wrong, False)[axis, 6] / self._cells_per_rad[axis]
        shown: NDArray[np.bool_] = pulls > _LEAST_PULL_SHARE * pulls.max()
        return shown


@kernel
def _describe(events: Events, rays: Floats, terms: Floats, middle_us: float, half_us: float) -> Image:
    """Rows of u, v, sign, s and s² / 2. The last two lose their means, which only shift the whole map."""
    rows, lens = np.empty((5, len(events)), np.float32), unpack(terms)
    mean_s = mean_square = 0.0
    for i in range(len(events)):
        s = (events[i].t - middle_us) / half_us
        rows[0, i], rows[1, i] = pixel_ray(events[i], rays, lens)
        rows[2, i], rows[3, i], rows[4, i] = 2.0 * events[i].p - 1, s, s * s / 2
        mean_s, mean_square = mean_s + s / len(events), mean_square + s * s / 2 / len(events)
    for i in range(len(events)):
        rows[3, i] -= mean_s
        rows[4, i] -= mean_square
    return rows


@kernel
def _weigh(
    rows: Image,
    in_tile: NDArray[np.int32],
    focal: float,
    center_x: float,
    center_y: float,
    edges: Image,
    tiles: NDArray[Any],
    angles: Floats,
    vote: bool,
) -> Floats:
    """[6, 7]: the information on the angles, then the gradient of the events' mean log density."""
    count, zero, one = rows.shape[1], np.float32(0), np.float32(1)
    x, y = np.empty(count, np.float32), np.empty(count, np.float32)
    for i in range(count):
        u, v, s, square = rows[0, i], rows[1, i], rows[3, i], rows[4, i]
        pitch, yaw = angles[0, 0] * s + angles[1, 0] * square, angles[0, 1] * s + angles[1, 1] * square
        roll = angles[0, 2] * s + angles[1, 2] * square
        scale = focal / (1 + pitch * v - yaw * u)
        x[i], y[i] = center_x + scale * (u + yaw - roll * v), center_y + scale * (v + roll * u - pitch)
    edges.reshape(-1)[:] = 0
    for i in range(count):
        draw(edges, (x[i], y[i], rows[2, i], zero), one)
    floor = np.float32(0.5 + 0.5 * count / (edges.shape[0] * edges.shape[1]))
    for i in range(count):
        x[i], y[i] = uphill(edges, (x[i], y[i], rows[2, i], zero), floor)
    if vote:
        for i in range(count):
            tally(tiles[in_tile[i]], _SCALE * rows[3, i] * x[i], _SCALE * rows[3, i] * y[i])
        reweigh(tiles, 1.0)
    pulls = np.empty((8, count), np.float32)
    for i in range(count):
        for axis, pull in enumerate(turning_pull(rows[0, i], rows[1, i], x[i] * focal, y[i] * focal)):
            pulls[axis, i], pulls[3 + axis, i] = pull * rows[3, i], pull * rows[4, i]
        pulls[6, i], pulls[7, i] = 1, tiles[in_tile[i]].weight
    return sum_evidence(pulls)
