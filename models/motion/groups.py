"""AIMC's adaptive grouping: cuts time into spans in which the camera turns in one way."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evlive.drivers.packets import Floats

_MIN_SPLIT_US = 4000
"""Noise changes sign and peaks all the time, so the rate is averaged over this long, and so are the cuts."""


def adaptive_groups(t_us: ArrayLike, gyro: ArrayLike, min_us: int = _MIN_SPLIT_US) -> NDArray[np.int64]:
    """The groups' edges: times of samples, from the first to the last. The times must rise.

    The rate about the busiest axis is cut where it changes sign, then at its extrema, and each piece again
    where half of its angle is covered. Cuts that would leave a group shorter than `min_us` are left out.
    """
    times, rates = np.asarray(t_us, np.int64), np.nan_to_num(np.asarray(gyro, float))
    if len(times) < 3:
        return times
    rate = rates[:, np.square(rates).sum(axis=0).argmax()]
    smooth = _moving_mean(times, rate, min_us)
    edges = np.array([0, len(times) - 1])
    edges = _cut(times, edges, _sign_changes(smooth), min_us)
    edges = _cut(times, edges, _sign_changes(np.diff(smooth).round(9)), min_us)
    covered = np.concatenate([[0], np.cumsum(np.abs(rate[1:] + rate[:-1]) * np.diff(times))])
    halfway = np.searchsorted(covered, (covered[edges[1:]] + covered[edges[:-1]]) / 2)
    return times[_cut(times, edges, halfway, min_us)]


def _moving_mean(t_us: NDArray[np.int64], values: Floats, span_us: int) -> Floats:
    sums = np.concatenate([[0], np.cumsum(values)])
    first = np.searchsorted(t_us, t_us - span_us // 2)
    last = np.searchsorted(t_us, t_us + span_us // 2, side="right")
    means: Floats = (sums[last] - sums[first]) / (last - first)
    return means


def _sign_changes(values: Floats) -> NDArray[np.intp]:
    return np.flatnonzero(np.diff(values > 0)) + 1


def _cut(
    t_us: NDArray[np.int64], edges: NDArray[np.intp], cuts: NDArray[np.intp], min_us: int
) -> NDArray[np.intp]:
    """Add the cuts that keep their distance from the edges and from the cut before."""
    after = np.searchsorted(edges, cuts).clip(1, len(edges) - 1)
    cuts = cuts[np.minimum(t_us[cuts] - t_us[edges[after - 1]], t_us[edges[after]] - t_us[cuts]) >= min_us]
    spaced = np.diff(t_us[cuts], prepend=t_us[0]) >= min_us
    return np.union1d(edges, cuts[spaced])
