"""What to give up when windows are late: the action model, the detector, landmarks, windows, events."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from evlive.drivers.packets import join_events, join_imu
from evlive.models.results import SHEDDING_ORDER, Stage

from .clock import DueWindow

_MIN_STRIDE_S = 0.02
"""Each further stride of lateness gives up one more thing. Less would react to the scheduler's jitter."""
_MERGED_STEP_S = 0.1
"""A merged window keeps as many events as the pipeline can take in this time."""
_MIN_EVENT_BUDGET, _MAX_EVENT_BUDGET = 100_000, 4_000_000
_MAX_MERGED_SPAN_US = 1_000_000


class Work(NamedTuple):
    due: DueWindow
    shed: tuple[Stage, ...] = ()
    windows_skipped: int = 0
    events_dropped: int = 0


class Shedder:
    """Gives up work in step with lateness, so it takes the work up again as soon as it has caught up."""

    def __init__(self) -> None:
        self._event_budget = _MAX_EVENT_BUDGET

    def plan(self, due: DueWindow, now_s: float, next_due: Callable[[], DueWindow | None]) -> Work:
        """Decide what to do with a window. Merging takes the others that are due from `next_due`."""
        strides = max(0, int((now_s - due.ready_s) / max(_MIN_STRIDE_S, due.window.duration_s / 2)))
        if strides <= len(SHEDDING_ORDER):
            return Work(due, SHEDDING_ORDER[:strides])
        return self._merge(due, next_due)

    def learn(self, events: int, took_s: float) -> None:
        """Note how long a step took. Small steps say nothing about the cost of an event."""
        if events >= _MIN_EVENT_BUDGET:
            affordable = int(events * _MERGED_STEP_S / max(took_s, 1e-6))
            self._event_budget = min(max(affordable, _MIN_EVENT_BUDGET), _MAX_EVENT_BUDGET)

    def _merge(self, first: DueWindow, next_due: Callable[[], DueWindow | None]) -> Work:
        kept = deque([first.window])
        last, restarted = first, first.window.restarted
        events_kept = events_due = len(first.window.events)
        for last in iter(next_due, None):
            window = last.window
            restarted |= window.restarted
            events_kept += len(window.events)
            events_due += len(window.events)
            while kept and (
                window.restarted
                or events_kept - len(kept[0].events) >= self._event_budget
                or window.end_us - kept[0].start_us > _MAX_MERGED_SPAN_US
            ):
                events_kept -= len(kept.popleft().events)
            kept.append(window)
        events = join_events([window.events for window in kept])[-self._event_budget :]
        imu = join_imu([window.imu for window in kept])
        merged = replace(last.window, start_us=kept[0].start_us, events=events, imu=imu, restarted=restarted)
        skipped = merged.index - first.window.index
        return Work(last._replace(window=merged), SHEDDING_ORDER, skipped, events_due - len(events))
