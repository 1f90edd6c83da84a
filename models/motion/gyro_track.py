"""The camera's orientation over time, integrated from its gyro."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Floats

from .rotations import multiply, rotation_matrix


class GyroTrack:
    """Orientations (camera frame to a fixed one) at knots, with straight lines between them.

    Each sample is a knot. After the last one, and into a gap, the camera turns on at its last rate for
    `bridge_us`, and then holds. The last `history` knots are kept, or the last batch if that is longer.
    """

    def __init__(self, history: int) -> None:
        self._history = history
        self._t_us: NDArray[Any] = np.empty(0, np.int64)
        self._rates: NDArray[Any] = np.empty((0, 3))
        self._orientations: NDArray[Any] = np.empty((0, 3, 3))
        self._measured: NDArray[Any] = np.empty(0, np.bool_)
        self._count = 0

    def __len__(self) -> int:
        return self._count

    @property
    def t_us(self) -> NDArray[np.int64]:
        """The knots' times, which rise."""
        return self._t_us[: self._count]

    @property
    def rates(self) -> Floats:
        """Rad/s, without the bias."""
        return self._rates[: self._count]

    @property
    def orientations(self) -> Floats:
        """[knots, 3, 3] rotation matrices."""
        return self._orientations[: self._count]

    def clear(self) -> None:
        """Forget every knot."""
        self._count = 0

    def extend(self, t_us: NDArray[np.int64], rates: Floats, bridge_us: int) -> None:
        """Add finite samples whose times rise on from the last one's."""
        needed = 2 * len(t_us) + 1  # a gap takes a knot of its own
        if self._count + needed > len(self._t_us):
            self._make_room(needed)
        self._count = _extend(
            self._t_us, self._rates, self._orientations, self._measured, self._count, t_us, rates, bridge_us
        )

    def orientation(self, t_us: int) -> Floats:
        """The 3x3 rotation at this time. Before the first knot and after the last, it holds."""
        return _orientation(self.t_us, self._orientations, t_us) if self._count else np.eye(3)

    def rates_between(self, start_us: int, end_us: int) -> Floats:
        """The rates in this span, and one on each side."""
        first, last = np.searchsorted(self.t_us, [start_us, end_us])
        return self.rates[max(0, first - 1) : last + 1]

    def mean_rate(self, start_us: int, end_us: int) -> tuple[float, float, float]:
        """In rad/s, over a span that may hold any number of whole turns. Gaps count as no turn."""
        x, y, z = _mean_rate(self.t_us, self._rates, self._measured, start_us, end_us)
        return round(x, 5), round(y, 5), round(z, 5)

    def covers(self, start_us: int, end_us: int) -> bool:
        """Whether the gyro told how the camera turned throughout this span."""
        return self._count > 0 and _covers(self.t_us, self._measured, start_us, end_us)

    def _make_room(self, needed: int) -> None:
        kept = slice(max(0, self._count - self._history), self._count)
        self._count = kept.stop - kept.start
        self._t_us, self._rates, self._orientations, self._measured = (
            np.concatenate([column[kept], np.empty((self._count + needed, *column.shape[1:]), column.dtype)])
            for column in (self._t_us, self._rates, self._orientations, self._measured)
        )


@kernel
def _extend(
    knots_us: NDArray[np.int64],
    rates: Floats,
    orientations: Floats,
    measured: NDArray[np.bool_],
    count: int,
    new_us: NDArray[np.int64],
    new_rates: Floats,
    bridge_us: int,
) -> int:
    for i in range(len(new_us)):
        # The last knot is a guess. A sample that comes before it takes its place.
        bridged = count > 0 and new_us[i] <= knots_us[count - 1]
        first = count - 1 if bridged else count
        for k in (first, first + 1):
            knots_us[k] = new_us[i] + (k - first) * bridge_us
            measured[k] = k == first
            for axis in range(3):
                rates[k, axis] = new_rates[i, axis]
            half_s = (knots_us[k] - knots_us[k - 1]) * 0.5e-6 if k > 0 and measured[k - 1] else 0.0
            before = max(0, k - 1)
            turn = rotation_matrix(
                half_s * (rates[before, 0] + rates[k, 0]),
                half_s * (rates[before, 1] + rates[k, 1]),
                half_s * (rates[before, 2] + rates[k, 2]),
            )
            multiply(orientations[before] if k > 0 else turn, turn, orientations[k])
        count = first + 2
    return count


@kernel
def knot_before(knots_us: NDArray[np.int64], t_us: int) -> int:
    """The last knot at or before this time, or -1. Compiles far faster than np.searchsorted."""
    low, high = -1, len(knots_us)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if knots_us[middle] <= t_us else (low, middle)
    return low


@kernel
def _orientation(knots_us: NDArray[np.int64], orientations: Floats, t_us: int) -> Floats:
    knot = knot_before(knots_us, t_us)
    before, after = max(knot, 0), min(knot + 1, len(knots_us) - 1)
    share = (t_us - knots_us[before]) / max(1, knots_us[after] - knots_us[before])
    orientation = np.empty((3, 3))
    for row in range(3):
        for column in range(3):
            start = orientations[before, row, column]
            orientation[row, column] = start + share * (orientations[after, row, column] - start)
    return orientation


@kernel
def _mean_rate(
    knots_us: NDArray[np.int64], rates: Floats, measured: NDArray[np.bool_], start_us: int, end_us: int
) -> tuple[float, float, float]:
    x = y = z = 0.0
    for knot in range(max(0, knot_before(knots_us, start_us)), knot_before(knots_us, end_us - 1) + 1):
        if measured[knot]:
            share = (min(knots_us[knot + 1], end_us) - max(knots_us[knot], start_us)) / (
                2 * (end_us - start_us)
            )
            x += share * (rates[knot, 0] + rates[knot + 1, 0])
            y += share * (rates[knot, 1] + rates[knot + 1, 1])
            z += share * (rates[knot, 2] + rates[knot + 1, 2])
    return x, y, z


@kernel
def _covers(knots_us: NDArray[np.int64], measured: NDArray[np.bool_], start_us: int, end_us: int) -> bool:
    last = knot_before(knots_us, end_us - 1)
    for knot in range(max(0, knot_before(knots_us, start_us)), last + 1):
        if not measured[knot]:
            return False
    return last >= 0
