"""Keeps a camera's accounts, so that other threads can read its status without waiting for it."""

import threading
import time
from collections import Counter, deque
from typing import Any

from evlive.models.results import SHEDDING_ORDER

from ..messages import CameraStatus, Latency
from .shedding import Work

_LATENCY_SPAN_S = 2.0


class Ledger:
    """An event is entered when its fate is known, so the accounts balance at every moment."""

    def __init__(self, **facts: Any) -> None:
        self._lock = threading.Lock()
        self._facts = facts
        self._windows = self._windows_skipped = 0
        self._events_stepped = self._events_filtered = self._events_dropped = 0
        self._shed = Counter(dict.fromkeys(SHEDDING_ORDER, 0))
        self._last_event_s: float | None = None
        self._latencies: deque[tuple[float, float]] = deque()

    def note(self, **facts: Any) -> None:
        """Set fields of `CameraStatus` that need no reckoning."""
        with self._lock:
            self._facts.update(facts)

    def enter_step(self, work: Work, events_filtered_so_far: int) -> None:
        with self._lock:
            self._events_filtered = events_filtered_so_far
            self._windows += 1
            self._windows_skipped += work.windows_skipped
            self._events_dropped += work.events_dropped
            self._events_stepped += len(work.due.window.events)
            for stage in work.shed:
                self._shed[stage] += 1
            if len(work.due.window.events):
                self._last_event_s = work.due.due_s

    def enter_dropped(self, events: int) -> None:
        with self._lock:
            self._events_dropped += events

    def enter_latency(self, now_s: float, latency_s: float) -> None:
        with self._lock:
            self._latencies.append((now_s, latency_s))
            while self._latencies[0][0] < now_s - _LATENCY_SPAN_S:
                self._latencies.popleft()

    def status(self, events_overwritten: int, **facts: Any) -> CameraStatus:
        with self._lock:
            last_event_s, filtered = self._last_event_s, self._events_filtered
            dropped = self._events_dropped + events_overwritten
            latencies_s = sorted(latency_s for _, latency_s in self._latencies)
            facts |= self._facts | {
                "windows": self._windows,
                "windows_skipped": self._windows_skipped,
                "windows_shed": dict(self._shed),
                "events_in": self._events_stepped + dropped,
                "events_used": self._events_stepped - filtered,
                "events_filtered": filtered,
                "events_dropped": dropped,
            }
        if last_event_s is not None:
            facts["last_event_age_s"] = round(time.monotonic() - last_event_s, 3)
        if latencies_s:
            p50, p99 = (round(1e3 * latencies_s[int(share * len(latencies_s))], 3) for share in (0.5, 0.99))
            facts["latency_ms"] = Latency(p50=p50, p99=p99)
        return CameraStatus(**facts)
