"""The ring buffer between a source's reader and its pipeline."""

import threading
from collections import deque
from typing import Generic, NamedTuple, TypeVar

from evlive.drivers import Packet

_Notice = TypeVar("_Notice")


class Arrival(NamedTuple):
    """A packet in the ring."""

    packet: Packet
    at_s: float
    """When the reader got it, on the host's monotonic clock."""


class Ring(Generic[_Notice]):
    """Packets, and notices about their source, in order. One thread puts and one takes.

    When it is full, `put` waits, which suits a file, and `overwrite` drops the oldest packets and counts
    their events, which suits a camera. Notices and the newest packet are never dropped.
    """

    def __init__(self, max_events: int, max_items: int) -> None:
        self.events_dropped = 0
        self._max_events, self._max_items = max_events, max_items
        self._items: deque[Arrival | _Notice] = deque()
        self._events = 0
        self._closed = self._woken = False
        self._awaiting_items = False
        lock = threading.Lock()
        self._room, self._news = threading.Condition(lock), threading.Condition(lock)

    def put(self, item: Arrival | _Notice) -> None:
        """Add an item, and then wait until the ring has room for more."""
        with self._room:
            self._append(item)
            self._room.wait_for(lambda: self._closed or not self._is_overfull())

    def overwrite(self, item: Arrival | _Notice) -> None:
        """Add an item, dropping the oldest packets if the ring is full."""
        with self._room:
            self._append(item)
            notices = []
            while self._is_overfull() and len(self._items) > 1:
                oldest = self._items.popleft()
                self._events -= _count_events(oldest)
                if isinstance(oldest, Arrival):
                    self.events_dropped += len(oldest.packet.events) + oldest.packet.events_dropped
                else:
                    notices.append(oldest)
            self._items.extendleft(reversed(notices))

    def take(self) -> Arrival | _Notice | None:
        """The oldest item, or None at once if there is none."""
        with self._room:
            if not self._items:
                return None
            item = self._items.popleft()
            self._events -= _count_events(item)
            self._room.notify()
            return item

    def wait(self, timeout_s: float | None, *, for_items: bool) -> None:
        """Sleep until the timeout, a `wake`, or, if asked for, an item."""
        with self._news:
            if not (self._woken or (for_items and self._items)):
                self._awaiting_items = for_items
                self._news.wait(timeout_s)
            self._woken = self._awaiting_items = False

    def wake(self) -> None:
        """End the present `wait`, or else the next."""
        with self._news:
            self._woken = True
            self._news.notify()

    def close(self) -> None:
        """Release both threads; from now on `put` does not wait."""
        with self._room:
            self._closed = True
            self._room.notify()
        self.wake()

    def _append(self, item: Arrival | _Notice) -> None:
        self._items.append(item)
        self._events += _count_events(item)
        if self._awaiting_items:
            self._news.notify()

    def _is_overfull(self) -> bool:
        return self._events > self._max_events or len(self._items) > self._max_items


def _count_events(item: object) -> int:
    return len(item.packet.events) if isinstance(item, Arrival) else 0
