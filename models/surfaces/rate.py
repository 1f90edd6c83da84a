"""Decay by event rate."""

import math

import numpy as np
from numpy.typing import NDArray
from typing_extensions import override

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Events, Image

from .method import Method, Parameters, memory_events_per_px, memory_s
from .patches import Edges, patch_means
from .settings import SurfaceSettings


class RateDecay(Method):
    """exp(-dt / tau * rate / reference_rate), as the paper's text has it; its Eq. 4 inverts the ratio."""

    def __init__(self, width: int, height: int, settings: SurfaceSettings) -> None:
        super().__init__(width, height, settings)
        # The tallies have a spare row and a spare column, for events outside the surface.
        rows = self.row_edges.searchsorted(np.arange(1 << 16), "right") - 1
        self._first_tally_of_y = (rows * (width + 1)).astype(np.uint32)

    @override
    def presets(self, dt_s: float) -> dict[str, Parameters]:
        return {"fes": {"tau": 0.05, "reference_rate": 16.0}, "blink": {"tau": 0.2, "reference_rate": 2.0}}

    @override
    def tune(self, activity_hz: float, dt_s: float, memory: float) -> Parameters:
        tau = memory_s(activity_hz)
        return {"tau": tau, "reference_rate": memory * memory_events_per_px(activity_hz) / tau}

    @override
    def survival(self, events: Events, dt_s: float, parameters: Parameters) -> Image:
        capacity = parameters["tau"] * parameters["reference_rate"]
        return _survival(events, self._first_tally_of_y, self.row_edges, self.column_edges, capacity)


@kernel
def _survival(
    events: Events,
    first_tally_of_y: NDArray[np.uint32],
    row_edges: Edges,
    column_edges: Edges,
    capacity: float,
) -> Image:
    # A tally for each column of pixels: with one for each patch, an event would wait for the one before.
    width = np.uint64(column_edges[-1])
    tallies = np.zeros(len(row_edges) * (column_edges[-1] + 1), np.uint32)
    for i in range(len(events)):
        tallies[first_tally_of_y[events[i].y] + min(np.uint64(events[i].x), width)] += 1
    survival = patch_means(tallies.astype(np.float32).reshape(len(row_edges), -1), row_edges, column_edges)
    for patch in range(survival.size):
        survival.flat[patch] = math.exp(-survival.flat[patch] / capacity)
    return survival
