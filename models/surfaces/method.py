"""What a way of decaying the surface must provide."""

from abc import ABC, abstractmethod
from typing import TypeAlias

import numpy as np

from evlive.drivers.packets import Events, Image

from .histogram import Counts
from .settings import SurfaceSettings

Parameters: TypeAlias = dict[str, float]

DENSE_HZ = 16.0
"""Events per pixel and second in FES, the denser of the paper's two data sets. Blink has 1."""


class Method(ABC):
    """Divides the surface into patches and decides how much of each survives a window."""

    histogram: Counts | None = None
    """A method that scores the window's counts provides this, at least the surface's size, to be filled."""

    def __init__(self, width: int, height: int, settings: SurfaceSettings) -> None:
        patch_px = settings.patch_size or default_patch_px(width, height)
        # Patches stretch a little to cover the border.
        self.row_edges = np.linspace(0, height, patch_count(height, patch_px) + 1).round().astype(np.int64)
        self.column_edges = np.linspace(0, width, patch_count(width, patch_px) + 1).round().astype(np.int64)

    @abstractmethod
    def presets(self, dt_s: float) -> dict[str, Parameters]:
        """The paper's parameters, under `fes` and `blink`."""

    @abstractmethod
    def tune(self, activity_hz: float, dt_s: float, memory: float) -> Parameters:
        """Parameters for a stream with this many events per pixel and second. `memory` scales theirs."""

    @abstractmethod
    def survival(self, events: Events, dt_s: float, parameters: Parameters) -> Image:
        """A grid of factors from 0 to 1, which is stretched over the surface."""


def default_patch_px(width: int, height: int) -> int:
    """An eighth of the longer side."""
    return max(4, max(width, height) // 8)


def patch_count(length_px: int, patch_px: int) -> int:
    """How many patches of about `patch_px` cover this length."""
    return max(1, round(length_px / patch_px))


def memory_s(activity_hz: float) -> float:
    """A time constant: the power law through the paper's 0.05 s for FES and 0.2 s for Blink."""
    return float(0.05 * (DENSE_HZ / activity_hz) ** 0.5)


def memory_events_per_px(activity_hz: float) -> float:
    """What a busy patch should hold. The paper's rate surfaces hold 0.8 for FES and 0.4 for Blink."""
    return float(0.8 * (activity_hz / DENSE_HZ) ** 0.25)
