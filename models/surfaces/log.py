"""Decay by the Laplacian of Gaussian, which measures how sharp the new events are."""

import math

import numpy as np
from typing_extensions import override

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Events, Image

from .histogram import Counts, blank_counts
from .method import Method, Parameters, memory_events_per_px
from .patches import Edges, blank_image, patch_means, whole_vectors
from .settings import SurfaceSettings

_SIGMA_PX = 0.25
_SQUARED_RADII = np.array([[2, 1, 2], [1, 0, 1], [2, 1, 2]])
_FILTER = (_SQUARED_RADII - 2 * _SIGMA_PX**2) / _SIGMA_PX**4 * np.exp(-_SQUARED_RADII / (2 * _SIGMA_PX**2))
_FILTER -= _FILTER.mean()
_CENTER, _SIDE, _CORNER = np.float32(_FILTER[1, 1]), np.float32(_FILTER[0, 1]), np.float32(_FILTER[0, 0])
_SCORE_PER_EVENT = float(np.abs(_FILTER).sum())


class LogDecay(Method):
    """A falling sigmoid of each patch's mean absolute response."""

    def __init__(self, width: int, height: int, settings: SurfaceSettings) -> None:
        super().__init__(width, height, settings)
        # Blank lines above and below, and blank columns between the lines, spare the kernel its edge cases.
        self._bordered = blank_counts(height + 2, whole_vectors(width + 1))
        self.histogram = self._bordered[1:]

    @override
    def presets(self, dt_s: float) -> dict[str, Parameters]:
        return {"fes": {"tau": 12.5, "falloff": 0.25}, "blink": {"tau": 7.5, "falloff": 0.75}}

    @override
    def tune(self, activity_hz: float, dt_s: float, memory: float) -> Parameters:
        # With tau * falloff = 1 the sigmoid is close to an exponential of slope falloff / (1 + e), so a
        # patch forgets in step with the events it takes in, however they are divided into windows.
        tau = memory * memory_events_per_px(activity_hz) * _SCORE_PER_EVENT / (1 + math.e)
        return {"tau": tau, "falloff": 1 / tau}

    @override
    def survival(self, events: Events, dt_s: float, parameters: Parameters) -> Image:
        return _survival(
            self._bordered, self.row_edges, self.column_edges, parameters["tau"], parameters["falloff"]
        )


@kernel
def _survival(bordered: Counts, row_edges: Edges, column_edges: Edges, tau: float, falloff: float) -> Image:
    survival = patch_means(_sum_responses(bordered, row_edges, column_edges[-1]), row_edges, column_edges)
    for patch in range(survival.size):
        rise = min(falloff * (float(survival.flat[patch]) - tau), 80.0)
        survival.flat[patch] = (1 + math.exp(-falloff * tau)) / (1 + math.exp(rise))
    return survival


@kernel
def _sum_responses(bordered: Counts, row_edges: Edges, width: int) -> Image:
    """The absolute response, summed down the columns of each row of patches. Each line is read once."""
    pixels, one = bordered.reshape(-1), np.uint64(1)
    column_sums = blank_image(len(row_edges), whole_vectors(width))
    partial, spill = blank_image(1, width)[0], blank_image(1, width)[0]
    row = 0  # the first takes the response of the blank line above, and is left out
    for y in range(row_edges[-1] + 1):
        row += y > row_edges[row]
        start = np.uint64((y + 1) * bordered.shape[1])
        for x in range(np.uint64(width)):
            level = np.float32(pixels[start + x])
            flanks = np.float32(np.int32(pixels[start + x - one] + pixels[start + x + one]))
            # What this line gives to the lines above and below it completes the response of the former.
            given = _SIDE * level + _CORNER * flanks
            column_sums[row, x] += abs(partial[x] + given)
            partial[x], spill[x] = spill[x] + _CENTER * level + _SIDE * flanks, given
    return column_sums[1:]
