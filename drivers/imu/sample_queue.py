"""Holds IMU samples until the window that they belong to closes."""

from bisect import bisect_left
from collections import deque

import numpy as np

from ..packets import ImuSamples, join_imu
from ..timeline import CLOCK_RESTART_US

_STALE_US = 500_000
_MAX_RUNS = 1024


class ImuQueue:
    """Runs of evenly timed samples. It judges no time: the windows' time is right, and a run far from it is
    passed over, so that it blocks nothing.

    Beyond `_MAX_RUNS` runs that no window wants, the oldest are forgotten.
    """

    def __init__(self) -> None:
        self._runs: deque[ImuSamples] = deque()
        self._taken_until_us: int | None = None

    def add(self, samples: ImuSamples) -> None:
        """Take the source's next samples."""
        while len(self._runs) > _MAX_RUNS:
            self._runs.popleft()
        if len(samples) == 1:  # the usual batch of a live camera
            self._runs.append(samples)
        elif len(samples):
            times = samples["t"]
            breaks = (abs(times[1:] - times[:-1]) > CLOCK_RESTART_US).nonzero()[0]
            self._runs.extend(np.split(samples, breaks + 1) if len(breaks) else [samples])

    def reaches(self, end_us: int) -> bool:
        """Whether a sample at or just after `end_us` has come."""
        return self._has_taken(end_us) or any(
            int(run["t"][0]) <= end_us + CLOCK_RESTART_US and end_us <= int(run["t"][-1])
            for run in self._runs
        )

    def take(self, start_us: int, end_us: int, *, afresh: bool) -> ImuSamples:
        """Hand over the samples up to the first at or after `end_us`. `afresh`: the windows start here."""
        if afresh:
            self._taken_until_us = None
            self._drop_before(start_us - _STALE_US, end_us)
        parts = []
        while not self._has_taken(end_us) and self._seek(start_us - _STALE_US, end_us + CLOCK_RESTART_US):
            run = self._runs.popleft()
            count = _count_before(run, end_us) + 1
            if count < len(run):
                self._runs.appendleft(run[count:])
            parts.append(run[:count])
            self._taken_until_us = int(run["t"][min(count, len(run)) - 1])
        return join_imu(parts)

    def _has_taken(self, end_us: int) -> bool:
        return self._taken_until_us is not None and self._taken_until_us >= end_us

    def _seek(self, earliest_us: int, latest_us: int) -> bool:
        """Bring the first run that begins in this span to the front, if there is one."""
        for position, run in enumerate(self._runs):
            if earliest_us <= int(run["t"][0]) <= latest_us:
                for _ in range(position):
                    self._runs.popleft()
                return True
        return False

    def _drop_before(self, earliest_us: int, end_us: int) -> None:
        """Trim the run that leads up to the window, which may have begun long before it."""
        for position, run in enumerate(self._runs):
            if int(run["t"][0]) <= end_us and earliest_us <= int(run["t"][-1]):
                self._runs[position] = run[_count_before(run, earliest_us) :]
                return


def _count_before(run: ImuSamples, t_us: int) -> int:
    # np.searchsorted would copy the whole column, which makes one long packet quadratic.
    return bisect_left(run["t"], t_us)
