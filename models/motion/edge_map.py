"""A smooth picture of where the scene's edges are, drawn from events whose rotation has been undone.

A mark is an event on the map: x and y in cells, then its polarity times the direction in which the image was
moving. That product points the same way across an edge whichever way the camera sweeps it, so an edge is
recognised after a reversal, and is not confused with the far side of a thin line.
"""

from typing import Any

import numpy as np

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Floats, Image

from .optics import Optics

_HALF, _ONE = np.float32(0.5), np.float32(1)  # plain numbers would widen the kernels to float64


def blank_map(optics: Optics, cell_px: float, margin_cells: float) -> tuple[Image, float, Floats]:
    """A map of the sensor's view as a pinhole sees it, with its focal length and its centre in cells.

    The map is [rows, columns, 3]: the marks' weights, and the weighted sums of their directions.
    """
    focal, size = optics.lens.fx_px / cell_px, np.array([optics.width, optics.height]) / cell_px
    low, high = (focal * optics.ray_bounds).clip(-size, size)  # a fisheye's rim would not fit
    columns, rows = (high - low + 2 * margin_cells + 3).astype(int)
    return np.zeros((rows, columns, 3), np.float32), focal, margin_cells - low


@kernel
def draw(edges: Image, mark: tuple[Any, ...], weight: np.float32) -> None:
    """Add a mark, unless it lies off the map."""
    x, y, right, down = mark
    if not _is_on(edges, x, y):
        return
    (left, across, _), (top, along, _) = _spline(x), _spline(y)
    for j in range(3):
        for i in range(3):
            row, column, share = top + np.uint64(j), left + np.uint64(i), weight * along[j] * across[i]
            edges[row, column, 0] += share
            edges[row, column, 1] += share * right
            edges[row, column, 2] += share * down


@kernel
def uphill(edges: Image, mark: tuple[Any, ...], floor: np.float32) -> tuple[Any, Any]:
    """The gradient, per cell, of the logarithm of `floor` plus the density of marks like this one."""
    x, y, right, down = mark
    density, slope_x, slope_y = floor, np.float32(0), np.float32(0)
    if _is_on(edges, x, y):
        (left, across, across_slope), (top, along, along_slope) = _spline(x), _spline(y)
        for j in range(3):
            for i in range(3):
                row, column = top + np.uint64(j), left + np.uint64(i)
                alike = edges[row, column, 0] + edges[row, column, 1] * right + edges[row, column, 2] * down
                density += alike * along[j] * across[i]
                slope_x += alike * along[j] * across_slope[i]
                slope_y += alike * along_slope[j] * across[i]
    return slope_x / density, slope_y / density


@kernel
def turning_pull(u: Any, v: Any, slope_u: Any, slope_v: Any) -> tuple[Any, Any, Any]:
    """A gradient at a ray, as one in the camera's three angles."""
    outward = slope_u * u + slope_v * v
    return -slope_v - v * outward, slope_u + u * outward, slope_v * u - slope_u * v


@kernel
def sum_evidence(pulls: Image) -> Floats:
    """From k rows of gradients, one of ones and one of weights to [k, k + 1]: information, then gradient."""
    unknowns = len(pulls) - 2
    evidence = np.empty((unknowns, unknowns + 1))
    for row in range(unknowns):
        for column in range(row, unknowns + 1):
            total = np.float32(0)
            for i in range(pulls.shape[1]):
                total += pulls[unknowns + 1, i] * pulls[row, i] * pulls[column, i]
            evidence[row, column] = total
            if column < unknowns:
                evidence[column, row] = total
    return evidence


@kernel
def _is_on(edges: Image, x: Any, y: Any) -> bool:
    return bool(0 <= x < edges.shape[1] - 2 and 0 <= y < edges.shape[0] - 2)


@kernel
def _spline(position: Any) -> tuple[Any, ...]:
    """The first of three cells, their shares under a quadratic B-spline, and those shares' slopes."""
    first = np.int32(position)
    past = position - np.float32(first)
    rest = _ONE - past
    shares = _HALF * rest * rest, _HALF + past * rest, _HALF * past * past
    return np.uint64(first), shares, (-rest, rest - past, past)
