"""Decides which window is next, and what to give up if it is late: tasks, then windows, then events.

It has no thread and is told the time.
"""

from collections import deque
from dataclasses import replace
from typing import NamedTuple

from evlive.drivers.packets import join_events, join_imu
from evlive.models.declaration import Shed
from evlive.models.results import TASKS

from .clock import DueWindow, WindowClock

_MIN_STRIDE_S = 0.02
"""Each further stride of lateness gives up one more thing. Less would react to the system's jitter."""
_MERGED_STEP_S = 0.1
"""A merged window keeps as many events as the pipeline can take in this time."""
_MIN_EVENT_BUDGET, _MAX_EVENT_BUDGET = 100_000, 4_000_000
_MAX_MERGED_SPAN_US = 1_000_000


class Step(NamedTuple):
    """One window for the pipeline, and what was given up on the way."""

    due: DueWindow
    shed: tuple[str, ...] = ()
    windows_skipped: int = 0
    events_dropped: int = 0


class Scheduler:
    """Feed its `clock` for as long as it `needs_packet`, and then ask for the `next_step`.

    It gives up work in step with lateness, so it takes the work up again as soon as it has caught up.
    """

    def __init__(self, clock: WindowClock) -> None:
        self.clock = clock
        self._event_budget = _MAX_EVENT_BUDGET
        self._backlog: _Backlog | None = None

    def needs_packet(self, now_s: float) -> bool:
        """False once the next step is settled, or the clock is ahead of `now_s`."""
        while not self._is_settled(now_s):
            if not self._add(self.clock.pop(now_s)):
                return self.clock.wants_packets
        return False

    def next_step(self, now_s: float) -> Step | None:
        """The step that is due. If there is none, ask again at the clock's `alarm_s` or with a new packet."""
        while self.needs_packet(now_s) and self._add(self.clock.pop_without_packets(now_s)):
            pass
        backlog, self._backlog = self._backlog, None
        if backlog is None:
            return None
        strides = _strides_late(backlog.first, now_s)
        shed = tuple(task for task, place in TASKS.items() if place <= strides)
        return backlog.merge(shed) if strides > Shed.LAST else Step(backlog.first, shed)

    def learn(self, events: int, took_s: float) -> None:
        """Note how long a step took. Small steps say nothing about the cost of an event."""
        if events >= _MIN_EVENT_BUDGET:
            affordable = int(events * _MERGED_STEP_S / max(took_s, 1e-6))
            self._event_budget = min(max(affordable, _MIN_EVENT_BUDGET), _MAX_EVENT_BUDGET)

    def _is_settled(self, now_s: float) -> bool:
        """A window that is too late waits for all the others that are due, to be merged with them."""
        return self._backlog is not None and _strides_late(self._backlog.first, now_s) <= Shed.LAST

    def _add(self, due: DueWindow | None) -> bool:
        if due:
            self._backlog = self._backlog or _Backlog(due, self._event_budget)
            self._backlog.add(due)
        return due is not None


def _strides_late(due: DueWindow, now_s: float) -> int:
    return int((now_s - due.ready_s) / max(_MIN_STRIDE_S, due.window.duration_s / 2))


class _Backlog:
    """Windows that are due. Beyond the budget of events, or a second, the oldest are dropped and counted."""

    def __init__(self, first: DueWindow, event_budget: int) -> None:
        self.first = first
        self._event_budget = event_budget
        self._kept: deque[DueWindow] = deque()
        self._events_kept = self._events_due = 0
        self._restarted = False

    def add(self, due: DueWindow) -> None:
        window, kept = due.window, self._kept
        self._restarted |= window.restarted
        self._events_kept += len(window.events)
        self._events_due += len(window.events)
        while kept and (
            window.restarted
            or self._events_kept - len(kept[0].window.events) >= self._event_budget
            or window.end_us - kept[0].window.start_us > _MAX_MERGED_SPAN_US
        ):
            self._events_kept -= len(kept.popleft().window.events)
        kept.append(due)

    def merge(self, shed: tuple[str, ...]) -> Step:
        windows = [due.window for due in self._kept]
        merged = replace(
            windows[-1],
            start_us=windows[0].start_us,
            events=join_events([window.events for window in windows])[-self._event_budget :],
            imu=join_imu([window.imu for window in windows]),
            restarted=self._restarted,
        )
        skipped, dropped = merged.index - self.first.window.index, self._events_due - len(merged.events)
        return Step(self._kept[-1]._replace(window=merged), shed, skipped, dropped)
