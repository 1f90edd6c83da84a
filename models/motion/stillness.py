"""Tells a camera that turns from a still one whose gyro has a bias."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Floats

from .gyro_track import GyroTrack, knot_before

_SMOOTHING_US = 10_000
STEADY_RAD_S = math.radians(1.5)
STILL_RAD_S = math.radians(6.0)
_SETTLING_US = 400_000
_LONG_AGO_US = -(2**62)

_STATE = np.dtype(
    [
        ("read_us", "i8"),
        ("moved_us", "i8"),
        ("averaged_us", "f8"),
        ("rate", "f8", 3),
        ("level", "f8", 3),
    ]
)


class Stillness:
    """A camera is still from the start, and again once its gyro has kept to one low level for 0.4 s."""

    def __init__(self) -> None:
        self._state = np.zeros(1, _STATE)
        self.reset()

    def reset(self) -> None:
        """Start over on a new clock, as a still camera."""
        self._state[0] = (_LONG_AGO_US, _LONG_AGO_US, 0, 0, 0)

    def update(self, track: GyroTrack, now_us: int) -> bool:
        """Read the track's new samples, and say whether the camera is still."""
        return _update(track.t_us, track.rates, self._state, now_us)

    def take_off(self, bias_rad_s: Floats) -> None:
        """Expect later samples to be lower by this much."""
        self._state["rate"] -= bias_rad_s
        self._state["level"] -= bias_rad_s


@kernel
def _update(t_us: NDArray[np.int64], rates: Floats, states: NDArray[Any], now_us: int) -> bool:
    state = states[0]
    for i in range(knot_before(t_us, state.read_us) + 1, len(t_us) - 1):  # the last knot is no sample
        step_us = min(t_us[i] - state.read_us, _SMOOTHING_US) if state.averaged_us else 1000
        starting = state.averaged_us < _SMOOTHING_US
        state.read_us, state.averaged_us = t_us[i], min(state.averaged_us + step_us, _SMOOTHING_US)
        change = speed = 0.0
        for axis in range(3):
            state.rate[axis] += (rates[i, axis] - state.rate[axis]) * step_us / state.averaged_us
            change += (state.rate[axis] - state.level[axis]) ** 2
            speed += state.rate[axis] ** 2
        changed = change > STEADY_RAD_S**2 and not starting
        if changed or starting:
            state.level[0], state.level[1], state.level[2] = state.rate[0], state.rate[1], state.rate[2]
        if changed or speed > STILL_RAD_S**2:
            state.moved_us = t_us[i]
    return bool(now_us - state.moved_us > _SETTLING_US)
