"""Decay by the Laplacian of Gaussian, which measures how sharp the new events are."""

import math

import numpy as np
from numpy.typing import NDArray

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Events, Image

from .method import Method, Parameters, memory_events_per_px

_SIGMA_PX = 0.25
_SQUARED_RADII = np.array([[2, 1, 2], [1, 0, 1], [2, 1, 2]])
_FILTER = (_SQUARED_RADII - 2 * _SIGMA_PX**2) / _SIGMA_PX**4 * np.exp(-_SQUARED_RADII / (2 * _SIGMA_PX**2))
_FILTER -= _FILTER.mean()
_CENTER, _SIDE, _CORNER = np.float32(_FILTER[1, 1]), np.float32(_FILTER[0, 1]), np.float32(_FILTER[0, 0])
_SCORE_PER_EVENT = float(np.abs(_FILTER).sum())


class LogDecay(Method):
    """A falling sigmoid of each patch's mean absolute response."""

    reads_histogram = True

    def presets(self, dt_s: float) -> dict[str, Parameters]:
        return {"fes": {"tau": 12.5, "falloff": 0.25}, "blink": {"tau": 7.5, "falloff": 0.75}}

    def tune(self, activity_hz: float, dt_s: float, memory: float) -> Parameters:
        # With tau * falloff = 1 the sigmoid is close to an exponential of slope falloff / (1 + e), so a
        # patch forgets in step with the events it takes in, however they are divided into windows.
        tau = memory * memory_events_per_px(activity_hz) * _SCORE_PER_EVENT / (1 + math.e)
        return {"tau": tau, "falloff": 1 / tau}

    def survival(self, events: Events, histogram: Image, dt_s: float, parameters: Parameters) -> Image:
        return _survival(
            histogram, self.row_edges, self.column_edges, parameters["tau"], parameters["falloff"]
        )


@kernel
def _survival(
    histogram: Image,
    row_edges: NDArray[np.int64],
    column_edges: NDArray[np.int64],
    tau: float,
    falloff: float,
) -> Image:
    height, width = histogram.shape
    survival = np.empty((len(row_edges) - 1, len(column_edges) - 1), np.float32)
    blank = np.zeros(width, np.float32)
    own, sideways = np.empty(width, np.float32), np.zeros(width + 2, np.float32)
    for row in range(survival.shape[0]):
        column_sums = np.zeros(width, np.float32)
        for y in range(row_edges[row], row_edges[row + 1]):
            above = histogram[y - 1] if y > 0 else blank
            below = histogram[y + 1] if y < height - 1 else blank
            level = histogram[y]
            # What each column of three gives to its own pixel, and to the pixels on either side.
            for x in range(width):
                outer = above[x] + below[x]
                own[x] = _CENTER * level[x] + _SIDE * outer
                sideways[x + 1] = _SIDE * level[x] + _CORNER * outer
            for x in range(width):
                column_sums[x] += abs(sideways[x] + own[x] + sideways[x + 2])
        for column in range(survival.shape[1]):
            sums = column_sums[column_edges[column] : column_edges[column + 1]]
            score = sums.sum() / (len(sums) * (row_edges[row + 1] - row_edges[row]))
            rise = min(falloff * (score - tau), 80.0)
            survival[row, column] = (1 + math.exp(-falloff * tau)) / (1 + math.exp(rise))
    return survival
