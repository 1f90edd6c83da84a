"""Times from a counter that overflows, such as 32 bits of microseconds after 71.6 minutes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_LATEST_ARRIVAL_TICKS = 1_000_000


class ClockUnwrapper:
    """Makes one stream's times run on across the overflows of a signed or unsigned counter.

    Args:
        bits: The counter's width.
        longest_pause: The share of its range that may pass between the times on both sides of an overflow.
    """

    def __init__(self, bits: int = 32, longest_pause: float = 1 / 4) -> None:
        self._period = 1 << bits
        self._least_fall = self._period * (1 - longest_pause)
        self._least_rise = self._period - min(_LATEST_ARRIVAL_TICKS, self._period >> 6)
        self._previous: float | None = None
        self._offset = 0

    @classmethod
    def for_column(cls, dtype: np.dtype[Any]) -> "ClockUnwrapper":
        """For a table's times. A wide column may hold a 32-bit counter too, but needs a closer match."""
        if dtype.kind in "iu" and dtype.itemsize in (2, 4):
            return cls(8 * dtype.itemsize)
        return cls(32, longest_pause=1 / 64)

    def __call__(self, counts: NDArray[Any]) -> NDArray[Any]:
        """The next times, in the counter's ticks. Until the first overflow, this is `counts` itself."""
        if not len(counts):
            return counts
        previous = float(counts[0]) if self._previous is None else self._previous
        self._previous = float(counts[-1])
        if not max(float(counts.max()), previous) - min(float(counts.min()), previous) > self._least_fall:
            return counts + np.int64(self._offset) if self._offset else counts
        values = np.concatenate([[previous], counts])
        fits = (values >= -self._period / 2) & (values < self._period)
        steps = np.diff(np.where(fits, values, np.nan))
        # A rise is a late event from just before the overflow.
        overflows = (steps < -self._least_fall).astype(np.int64) - (steps > self._least_rise)
        offsets = self._offset + overflows.cumsum() * self._period
        self._offset = int(offsets[-1])
        return counts + offsets if offsets.any() else counts
