"""A Kalman filter for how the camera turns, which expects as much shake as it has lately seen."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Floats

from .turn_fit import FittedTurn

ANGLE, RATE, ACCELERATION, JERK, HINDSIGHT = 0, 3, 6, 9, 12
"""Where each vector starts in the mean. The angle is what the owner has not yet taken into its orientation.
Hindsight is how far out the angle has since proved to be at the moment of `look_back_to_now`."""
_SIZE = 15

FILTER_DTYPE = np.dtype(
    [
        ("mean", "f8", _SIZE),
        ("covariance", "f8", (_SIZE, _SIZE)),
        ("recent_rate", "f8", 3),
        ("acceleration_power", "f8", 3),
        ("free", "f8", 3),
    ]
)

# The acceleration is modelled as noise through a damped spring, tuned to the middle of a hand's shake.
_SHAKE_RAD_S = 40.0
_DAMPING_S = 0.03
_NOISE_PER_POWER = 3e5
_POWER_SHARED = 0.007  # an axis that has been quiet may join the others' shake
_POWER_PER_RATE = 12.0  # a turning axis may change its rate, however steady it has been
_LEAST_POWER = 0.006
_RECENT_S, _POWER_MEMORY_S = 0.02, 0.15
_FIRST_DOUBT, _FIRST_ACCELERATION_PER_RATE = 0.15, 5.0


def start_filter(first: FittedTurn) -> NDArray[Any]:
    """An array of one filter at the start of a fitted turn, with the doubt that remains at its end."""
    filters, span_s = np.zeros(1, FILTER_DTYPE), (first.end_us - first.start_us) / 1e6
    rate, acceleration = math.hypot(*first.rate_rad_s), math.hypot(*first.acceleration_rad_s2)
    doubt = _FIRST_DOUBT * (rate + acceleration * span_s)
    acceleration += _FIRST_ACCELERATION_PER_RATE * rate
    filters["mean"][0, RATE:JERK] = *first.rate_rad_s, *first.acceleration_rad_s2
    spreads = np.outer([0, doubt, acceleration, acceleration * _SHAKE_RAD_S, 0], first.shown)
    filters["covariance"] = np.diag(spreads.ravel() ** 2)
    filters["acceleration_power"], filters["free"] = acceleration**2 / 3, first.shown
    return filters


@kernel
def look_back_to_now(state: Any) -> None:
    """From here on, keep correcting the present angle as well: a fixed-point smoother."""
    for axis in range(3):
        for i in range(_SIZE):
            state.covariance[HINDSIGHT + axis, i] = state.covariance[ANGLE + axis, i]
        for i in range(_SIZE):
            state.covariance[i, HINDSIGHT + axis] = state.covariance[i, ANGLE + axis]


@kernel
def coast(state: Any, dt_s: float) -> None:
    """Move on in time at a steady acceleration, with no loss of certainty."""
    for axis in range(3):
        state.mean[ANGLE + axis] += dt_s * (
            state.mean[RATE + axis] + dt_s / 2 * state.mean[ACCELERATION + axis]
        )
        state.mean[RATE + axis] += dt_s * state.mean[ACCELERATION + axis]
        state.recent_rate[axis] = state.mean[RATE + axis]


@kernel
def predict(state: Any, dt_s: float) -> None:
    """Move on in time."""
    mean, covariance, power = state.mean, state.covariance, state.acceleration_power
    for axis in range(3):
        _move_on(mean[axis::3], dt_s)
        for i in range(_SIZE):
            _move_on(covariance[axis::3, i], dt_s)
    shared = _LEAST_POWER
    for axis in range(3):
        for i in range(_SIZE):
            _move_on(covariance[i, axis::3], dt_s)
        change = mean[RATE + axis] - state.recent_rate[axis]
        state.recent_rate[axis] += change * dt_s / _RECENT_S
        # The filter's own noise must not count as shake, or it would feed on itself.
        seen = (change**2 - covariance[RATE + axis, RATE + axis]) / _RECENT_S**2
        power[axis] = max(0.0, power[axis] + (seen - power[axis]) * dt_s / _POWER_MEMORY_S)
        shared += _POWER_SHARED * (power[axis] + 2 * _POWER_PER_RATE * state.recent_rate[axis] ** 2)
    for axis in range(3):
        expected = power[axis] + _POWER_PER_RATE * state.recent_rate[axis] ** 2 + shared
        covariance[JERK + axis, JERK + axis] += state.free[axis] * _NOISE_PER_POWER * expected * dt_s


@kernel
def correct(state: Any, evidence: Floats) -> None:
    """Take in a likelihood of the angle, which must be zero in the mean.

    `evidence` is [3, 4], and is used up: the information matrix, then the gradient of the log-likelihood.
    Gaussian elimination turns it into three independent measurements.
    """
    mean, covariance, reach = state.mean, state.covariance, np.empty(_SIZE)
    for k in range(3):
        row = evidence[k]
        if not row[k] > 1e-6:
            continue
        for i in range(_SIZE):
            reach[i] = covariance[i, 0] * row[0] + covariance[i, 1] * row[1] + covariance[i, 2] * row[2]
        variance = row[k] + reach[0] * row[0] + reach[1] * row[1] + reach[2] * row[2]
        surprise = row[3] - mean[0] * row[0] - mean[1] * row[1] - mean[2] * row[2]
        for i in range(_SIZE):
            mean[i] += reach[i] * surprise / variance
            for j in range(i + 1):
                covariance[j, i] = covariance[i, j] = covariance[i, j] - reach[i] * reach[j] / variance
        for below in range(k + 1, 3):
            share = evidence[below, k] / row[k]
            for j in range(4):
                evidence[below, j] -= share * row[j]


@kernel
def _move_on(values: Floats, dt_s: float) -> None:
    angle, rate, acceleration, jerk = values[0], values[1], values[2], values[3]
    values[0] = angle + dt_s * (rate + dt_s / 2 * (acceleration + dt_s / 3 * jerk))
    values[1] = rate + dt_s * (acceleration + dt_s / 2 * jerk)
    values[2] = acceleration + dt_s * jerk
    values[3] = jerk - dt_s * (jerk / _DAMPING_S + _SHAKE_RAD_S**2 * acceleration)
