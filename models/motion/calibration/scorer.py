"""Scores candidates at a calibration by how far they sharpen the footage."""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evlive.drivers.lens import Lens
from evlive.drivers.packets import Events, Floats, copy_events
from evlive.drivers.settings import axes_matrix

from ..optics import Optics
from ..sharpness import close_pairs, raw_close_pairs, sharpness_cell_px
from ..stabilizer import Stabilizer
from ..stillness import STEADY_RAD_S, STILL_RAD_S
from .footage import Footage

_FINEST_CELL_PX = 0.93


@dataclass(frozen=True, slots=True)
class Candidate:
    """Corrections to what the source delivers. `barrel` is k1, with k2 = k1², as wide lenses nearly have."""

    axes: str = "+x +y +z"
    offset_us: float = 0.0
    log_zoom: float = 0.0
    barrel: float = 0.0

    def lens(self, base: Lens) -> Lens:
        """The source's lens, with these corrections."""
        zoom, k1 = float(np.exp(self.log_zoom)), round(float(self.barrel), 4)
        distortion = (k1, round(k1 * k1, 4), 0.0, 0.0, 0.0) if k1 else base.distortion
        return base.model_copy(
            update={
                "fx_px": round(base.fx_px * zoom, 2),
                "fy_px": round(base.fy_px * zoom, 2),
                "distortion": distortion,
            }
        )


class SharpnessScorer:
    """Tries candidates on up to `slices` slices of up to `events` events. `detail` divides the cell."""

    def __init__(self, footage: Footage, base: Lens, slices: int, events: int, detail: float = 1) -> None:
        self._footage, self._base = footage, base
        self._size = footage.sensor.width, footage.sensor.height
        self._cell_px = max(_FINEST_CELL_PX, sharpness_cell_px(*self._size) / detail)
        # An axis that reads low and steady tells only of its bias.
        rates = footage.gyro
        self._rates = rates * ((rates.std(axis=0) > STEADY_RAD_S) | (abs(rates.mean(axis=0)) > STILL_RAD_S))
        self._slices = [part[_spread(len(part), events)] for part in footage.slices]
        self._slices = [self._slices[index] for index in _spread(len(self._slices), slices)]
        self._raw_pairs = np.array([raw_close_pairs(part, self._cell_px).sum() for part in self._slices])
        self._stabilizer = functools.lru_cache(1)(self._make_stabilizer)
        self._optics = functools.lru_cache(4)(Optics)

    def gains(self, candidate: Candidate) -> Floats:
        """For each slice, the logarithm of its sharpness with the candidate over that with none."""
        stabilizer = self._stabilizer(candidate.axes)
        stabilizer.optics = self._optics(*self._size, candidate.lens(self._base))
        pairs = np.array([self._pairs(stabilizer, part, round(candidate.offset_us)) for part in self._slices])
        gains: Floats = np.log((pairs + 1) / (self._raw_pairs + 1))
        return gains

    def gain(self, candidate: Candidate) -> float:
        """How much sharper these corrections make the events than no compensation does."""
        return float(self.gains(candidate).mean())

    def _pairs(self, stabilizer: Stabilizer, events: Events, offset_us: int) -> float:
        events = copy_events(events)
        events["t"] -= offset_us
        x, y = stabilizer.warp(events, int(events["t"][len(events) // 2]))
        return float(close_pairs(events, x, y, self._cell_px).sum())

    def _make_stabilizer(self, axes: str) -> Stabilizer:
        stabilizer = Stabilizer(*self._size, imu_to_camera=axes_matrix(axes))
        stabilizer.add_gyro(self._footage.gyro_us, self._rates)
        return stabilizer


def _spread(count: int, most: int) -> NDArray[np.intp]:
    return np.linspace(0, count - 1, min(count, most)).astype(np.intp)
