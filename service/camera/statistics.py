"""A camera's counts, which other threads can read without waiting for a window to finish."""

import threading
import time
from collections import Counter
from typing import Any

from evlive.models.results import TASKS

from .scheduler import Step


class Statistics:
    """Fields of `CameraStatus`. An event is counted when its fate is known, so the counts always balance."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._facts: dict[str, Any] = {}
        self._windows = self._windows_skipped = 0
        self._events_stepped = self._events_filtered = self.events_dropped = 0
        self._shed = Counter(dict.fromkeys(TASKS, 0))
        self._last_event_s: float | None = None

    def note(self, **facts: Any) -> None:
        """Set fields that need no counting."""
        with self._lock:
            self._facts.update(facts)

    def count_step(self, step: Step, events_filtered_so_far: int) -> None:
        """Count a window that the pipeline has taken."""
        with self._lock:
            self._events_filtered = events_filtered_so_far
            self._windows += 1
            self._windows_skipped += step.windows_skipped
            self.events_dropped += step.events_dropped
            self._events_stepped += len(step.due.window.events)
            for task in step.shed:
                self._shed[task] += 1
            if len(step.due.window.events):
                self._last_event_s = step.due.due_s

    def count_dropped(self, events: int) -> None:
        """Count events that the source could not deliver."""
        with self._lock:
            self.events_dropped += events

    def fields(self, events_overwritten: int) -> dict[str, Any]:
        """All the fields, given how many events the ring has dropped."""
        with self._lock:
            dropped = self.events_dropped + events_overwritten
            age_s = None if self._last_event_s is None else round(time.monotonic() - self._last_event_s, 3)
            return self._facts | {
                "windows": self._windows,
                "windows_skipped": self._windows_skipped,
                "windows_shed": dict(self._shed),
                "events_in": self._events_stepped + dropped,
                "events_used": self._events_stepped - self._events_filtered,
                "events_filtered": self._events_filtered,
                "events_dropped": dropped,
                "last_event_age_s": age_s,
            }
