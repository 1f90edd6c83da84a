"""Sets aside the gyro samples that cannot be trusted, and counts them."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Floats

from ..status import ImuFaults

_BRIDGE_US = 10_000
_BRIDGE_PERIODS = 3.5
_LOWEST_RANGE_RAD_S = math.radians(125)  # gyros' ranges are this, doubled up to five times
_HIGHEST_RANGE_DEG_S = 4100.0

_STATE = np.dtype(
    [
        *((name, "i8") for name in ("gaps", "duplicates", "invalid", "saturated")),
        ("started", "i8"),
        ("previous_us", "i8"),
        ("newest_us", "i8"),
        ("period_us", "f8"),
        ("previous", "f8", 3),
        ("peak", "f8", 3),
        ("repeats", "i8", 3),
        ("varied", "i8", 3),
    ]
)


class GyroScreen:
    """Passes finite, unsaturated samples in rising time order."""

    def __init__(self, range_deg_s: float | None = None) -> None:
        self.range_deg_s = range_deg_s
        self._state = np.zeros(1, _STATE)
        self._period_us = self._state["period_us"]

    @property
    def faults(self) -> ImuFaults:
        """The counts of the samples that were set aside so far."""
        return ImuFaults(*self._state[0].item()[:4])

    @property
    def bridge_us(self) -> int:
        """The longest time without a sample that is no gap."""
        return int(_bridge_us(self._period_us[0]))

    def restart(self) -> None:
        """Expect a new clock. The counts go on."""
        self._state["started"] = 0

    def keep(self, t_us: NDArray[np.int64], gyro: Floats) -> int:
        """Move the good samples to the front of both arrays, and say how many they are."""
        limit_rad_s = math.radians(0.995 * (self.range_deg_s or _HIGHEST_RANGE_DEG_S))
        return _keep(t_us, gyro, self._state, limit_rad_s)


@kernel
def _bridge_us(period_us: float) -> float:
    return max(_BRIDGE_US, _BRIDGE_PERIODS * period_us)


@kernel
def _keep(t_us: NDArray[np.int64], gyro: Floats, states: NDArray[Any], limit_rad_s: float) -> int:
    state, kept = states[0], 0
    for i in range(len(t_us)):
        if not _in_sequence(t_us[i], state):
            continue
        # Reordered arithmetic folds math.isfinite to true.
        if not abs(gyro[i, 0] + gyro[i, 1] + gyro[i, 2]) < math.inf:
            state.invalid += 1
        elif _saturated(gyro[i], state, limit_rad_s):
            state.saturated += 1
        else:
            t_us[kept] = t_us[i]
            gyro[kept, 0], gyro[kept, 1], gyro[kept, 2] = gyro[i, 0], gyro[i, 1], gyro[i, 2]
            kept += 1
    return kept


@kernel
def _in_sequence(t_us: int, state: Any) -> bool:
    if state.started:
        if t_us <= state.newest_us:
            state.duplicates += 1
            return False
        step_us = t_us - state.previous_us
        state.previous_us = t_us
        if step_us > 0:
            state.period_us = state.period_us or step_us
            bridge_us = _bridge_us(state.period_us)
            state.period_us += 0.05 * (min(step_us, bridge_us) - state.period_us)
            if step_us > bridge_us:
                # Were this one wild time stamp, trusting it would put all later samples out of order.
                state.gaps += 1
                return False
    state.started, state.previous_us, state.newest_us = 1, t_us, t_us
    return True


@kernel
def _saturated(rate: Floats, state: Any, limit_rad_s: float) -> bool:
    """An axis is saturated if it sticks at the highest value it ever gave, and that is a usual range."""
    saturated = False
    for axis in range(3):
        size = abs(rate[axis])
        if size >= limit_rad_s:
            return True
        state.repeats[axis] = state.repeats[axis] + 1 if rate[axis] == state.previous[axis] else 0
        state.varied[axis] += state.repeats[axis] == 0
        state.previous[axis], state.peak[axis] = rate[axis], max(size, state.peak[axis])
        if state.repeats[axis] >= 2 and state.varied[axis] > 2 and size > 0.97 * state.peak[axis]:
            doublings = math.log2(size / _LOWEST_RANGE_RAD_S)
            saturated |= doublings > -0.5 and abs(doublings - round(doublings)) < 0.04
    return saturated
