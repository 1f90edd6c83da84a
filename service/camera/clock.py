"""Window clocks: they say when, on the host's clock, each window is due. They are told the time."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from typing_extensions import override

from evlive.drivers import Window
from evlive.drivers.windows import WindowCutter

from .delivery import DeliveryDelay
from .ring import Arrival

_MAX_LAG_S = 0.25


class DueWindow(NamedTuple):
    """A window, and its times on the host's clock."""

    window: Window
    due_s: float
    """The window's end on the host's monotonic clock. Latency counts from here."""
    ready_s: float
    """When work on it could have begun. Overload counts from here."""


class WindowClock(ABC):
    """Call `pop` until it gives None; then `feed` it if it `wants_packets`, or say that there are none."""

    wants_packets = True
    postponed_s = 0.0
    """How far a replay has fallen behind real time for good."""

    def __init__(self, cutter: WindowCutter) -> None:
        self.cutter = cutter
        self._finished = False

    def feed(self, arrival: Arrival) -> None:
        """Take the next packet from the ring."""
        if self._finished:
            self._finished = False
            self.cutter.start_over()
        self.cutter.feed(arrival.packet)

    def finish(self) -> None:
        """The stream ends here. If more packets come, they are on a new clock."""
        self._finished = True
        self.cutter.finish()

    @abstractmethod
    def pop(self, now_s: float) -> DueWindow | None:
        """The next window, if it is due."""

    @abstractmethod
    def pop_without_packets(self, now_s: float) -> DueWindow | None:
        """The ring is empty: the next window, if it is due all the same."""

    @property
    @abstractmethod
    def alarm_s(self) -> float | None:
        """When to ask again, even if no packet comes."""


class ReplayClock(WindowClock):
    """Paces a recording or a simulation by its own time. With no `speed`, every window is due at once."""

    def __init__(self, cutter: WindowCutter, speed: float | None) -> None:
        super().__init__(cutter)
        self._speed = speed
        self._held: DueWindow | None = None
        self._last_due_s: float | None = None
        self._starved = False
        self._supplied_s = 0.0

    @override
    def pop(self, now_s: float) -> DueWindow | None:
        if self._held is None and (window := self.cutter.pop()):
            self._held, self._starved = self._schedule(window, now_s), False
            self._last_due_s = self._held.due_s
        due = self._held if self._held and self._held.due_s <= now_s else None
        if due:
            self._held = None
        self.wants_packets = self._held is None
        return due

    @override
    def pop_without_packets(self, now_s: float) -> None:
        self._starved = True

    @property
    @override
    def alarm_s(self) -> float | None:
        return self._held.due_s if self._held else None

    def _schedule(self, window: Window, now_s: float) -> DueWindow:
        if self._speed is None:
            return DueWindow(window, now_s, now_s)
        due_s = (now_s if self._last_due_s is None else self._last_due_s) + window.duration_s / self._speed
        if self._starved:
            # Shedding would not help a source that is itself too slow, so the schedule gives way instead.
            self._supplied_s = now_s
            if now_s - due_s > _MAX_LAG_S:
                self.postponed_s += now_s - due_s
                due_s = now_s
        return DueWindow(window, due_s, max(due_s, self._supplied_s))


class LiveClock(WindowClock):
    """Closes a camera's windows by its own time or, in a still scene, when the host finds them overdue."""

    def __init__(self, cutter: WindowCutter) -> None:
        super().__init__(cutter)
        self._delay: DeliveryDelay | None = None
        self._run = cutter.run
        self._arrival: Arrival | None = None
        self._ready_s = 0.0

    @override
    def feed(self, arrival: Arrival) -> None:
        super().feed(arrival)
        packet = arrival.packet
        if self.cutter.source_time_us is None and not len(packet.events) and packet.clock_us is not None:
            self.cutter.advance(packet.clock_us)  # results begin though the scene has been still so far
        self._arrival, self._ready_s = arrival, arrival.at_s

    @override
    def pop(self, now_s: float) -> DueWindow | None:
        if (window := self.cutter.pop()) is None:
            return self.pop(now_s) if self._learn_from_arrival() else None
        if (delay := self._current_delay()) is None:
            return DueWindow(window, self._ready_s, self._ready_s)
        return DueWindow(window, min(delay.offset.host_time_s(window.end_us), self._ready_s), self._ready_s)

    @override
    def pop_without_packets(self, now_s: float) -> DueWindow | None:
        alarm_s = self.alarm_s
        if alarm_s is None or now_s < alarm_s:
            return None
        self._ready_s = alarm_s
        self.cutter.advance(self.cutter.awaited_us)
        return self.pop(now_s)

    @property
    @override
    def alarm_s(self) -> float | None:
        if self._finished or (delay := self._current_delay()) is None:
            return None
        return delay.overdue_s(self.cutter.awaited_us)

    def _current_delay(self) -> DeliveryDelay | None:
        """What was measured before the camera's clock started over says nothing of the new one."""
        return self._delay if self._run == self.cutter.run else None

    def _learn_from_arrival(self) -> bool:
        """Time the last packet, now that the cutter has judged its timestamps. True if that ended the run."""
        arrival, self._arrival = self._arrival, None
        t_us = self.cutter.source_time_us
        if arrival is None or t_us is None:
            return False
        if (delay := self._current_delay()) is None:
            delay = self._delay = DeliveryDelay(t_us, arrival.at_s)
            self._run = self.cutter.run
        elif t_us > delay.offset.latest_us:
            events = arrival.packet.events
            delay.observe(int(events["t"][0]) if len(events) else t_us, t_us, arrival.at_s)
        if delay.has_slipped:
            self._delay = DeliveryDelay(t_us, arrival.at_s)
            if self.cutter.awaited_us - t_us > _MAX_LAG_S * 1e6:
                self.finish()  # the windows ran on meanwhile, and every event would be late from now on
        return self._finished
