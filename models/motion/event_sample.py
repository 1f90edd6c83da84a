"""Thins a stream of events, so that what is asked of them has a bounded cost."""

import numpy as np

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import EVENT_DTYPE, Events
from evlive.drivers.windows import Window

SAMPLE_HZ = 600_000


class RecentEvents:
    """An even sample of each window, at most `SAMPLE_HZ` events a second, in strict time order.

    It holds the last window and at least `history` events before it. Older ones are dropped.
    """

    def __init__(self, history: int) -> None:
        self._history = history
        self.clear()

    def clear(self) -> None:
        """Forget the events, for a clock that starts over."""
        # The buffer's size decides when old events go, so a new clock must not inherit it.
        self._events, self._count = np.empty(0, EVENT_DTYPE), 0

    def add(self, window: Window) -> None:
        """Take the next window."""
        count = min(len(window.events), int(SAMPLE_HZ * window.duration_s))
        if self._count + count > len(self._events):
            kept = self._events[max(0, self._count - self._history) : self._count]
            if 2 * (len(kept) + count) > len(self._events):
                self._events = np.empty(2 * (self._history + count), EVENT_DTYPE)
            self._count = len(kept)
            self._events[: len(kept)].view(np.uint8)[:] = kept.view(np.uint8)
        sample = self._events[self._count : self._count + count]
        _pick(window.events, sample)
        _put_in_order(sample, window.start_us, window.end_us)
        self._count += count

    def between(self, start_us: int, end_us: int) -> Events:
        """A view of those in a half-open span, which is good until the next `add`."""
        events = self._events[: self._count]
        return events[_count_before(events, start_us) : _count_before(events, end_us)]


def thin(events: Events, most: int) -> Events:
    """A copy of up to so many of the events, evenly spaced."""
    sample = np.empty(min(most, len(events)), EVENT_DTYPE)
    _pick(events, sample)
    return sample


@kernel
def _pick(events: Events, sample: Events) -> None:
    stride = len(events) / max(1, len(sample))
    for i in range(len(sample)):
        sample[i] = events[np.uint64(i * stride)]


@kernel
def _put_in_order(sample: Events, start_us: int, end_us: int) -> None:
    """A late event takes the time of the one before it."""
    for event in sample:
        event.t = start_us = min(max(event.t, start_us), end_us - 1)


@kernel
def _count_before(events: Events, t_us: int) -> int:
    low, high = 0, len(events)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if events[middle].t < t_us else (low, middle)
    return low
