"""Decay by event rate."""

import numpy as np
from numpy.typing import NDArray

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Events, Image
from evlive.drivers.prefetch import fetch_ahead

from .method import Method, Parameters, memory_events_per_px, memory_s
from .settings import SurfaceSettings


class RateDecay(Method):
    """exp(-dt / tau * rate / reference_rate), as the paper's text has it; its Eq. 4 inverts the ratio."""

    def __init__(self, width: int, height: int, settings: SurfaceSettings) -> None:
        super().__init__(width, height, settings)
        heights, widths = np.diff(self.row_edges), np.diff(self.column_edges)
        self._areas_px = np.outer(heights, widths).astype(np.float32)
        self._first_patch_of_row = np.repeat(np.arange(len(heights), dtype=np.uint32) * len(widths), heights)
        self._patch_of_column = np.repeat(np.arange(len(widths), dtype=np.uint32), widths)

    def presets(self, dt_s: float) -> dict[str, Parameters]:
        return {"fes": {"tau": 0.05, "reference_rate": 16.0}, "blink": {"tau": 0.2, "reference_rate": 2.0}}

    def tune(self, activity_hz: float, dt_s: float, memory: float) -> Parameters:
        tau = memory_s(activity_hz)
        return {"tau": tau, "reference_rate": memory * memory_events_per_px(activity_hz) / tau}

    def survival(self, events: Events, histogram: Image, dt_s: float, parameters: Parameters) -> Image:
        capacity = parameters["tau"] * parameters["reference_rate"]
        return _survival(events, self._first_patch_of_row, self._patch_of_column, self._areas_px, capacity)


@kernel
def _survival(
    events: Events,
    first_patch_of_row: NDArray[np.uint32],
    patch_of_column: NDArray[np.uint32],
    areas_px: Image,
    capacity: float,
) -> Image:
    # Events come in runs from one patch. Four tallies keep each from waiting for the one before.
    tallies = np.zeros((areas_px.size, 4), np.uint32)
    height, width = np.uint32(len(first_patch_of_row)), np.uint32(len(patch_of_column))
    for i in range(len(events)):
        fetch_ahead(events, i)
        x, y = np.uint32(events[i].x), np.uint32(events[i].y)
        if x < width and y < height:
            tallies[first_patch_of_row[y] + patch_of_column[x], i & 3] += 1
    survival = np.empty_like(areas_px)
    for patch in range(areas_px.size):
        survival.flat[patch] = np.exp(-np.float32(tallies[patch].sum()) / (areas_px.flat[patch] * capacity))
    return survival
