"""Work that takes longer than a window may."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from enum import Enum, auto
from typing import Generic, TypeVar

from evlive.drivers.windows import Window

from .motion import Remap

_Answer = TypeVar("_Answer")
_ROUNDING_US = 2  # window edges are rounded to microseconds
_MAX_MOVES = 32  # an answer that is later than this is misplaced anyway


class Wait(Enum):
    """Which slow jobs a window waits for, if they are late."""

    NEVER = auto()
    BRIEFLY = auto()
    """For the shipped kinds of model, which are quick. A user's own may take any time."""
    ALWAYS = auto()


class SlowJob(Generic[_Answer]):
    """Starts every `period_s` of sensor time and takes effect `delay_s` later, each at the next window's end.

    The answer therefore never depends on how fast the machine is, unless it is late. One run is under way
    at most: while it is, the next does not start. Both times may be changed between windows.
    """

    def __init__(self, period_s: float, delay_s: float, worker: Executor | None, brief: bool = True) -> None:
        self.period_s, self.delay_s = period_s, delay_s
        self.misses = 0
        """Runs that were not ready when due."""
        self.overdue = False
        self.has_failed = False
        """Whether the last run that ended did so with an error."""
        self.canvas_moves: deque[Remap] = deque(maxlen=_MAX_MOVES)
        """For the stage to fill: how its canvas has moved since the run under way began, oldest first."""
        self._worker = worker
        self._awaited = (Wait.ALWAYS, Wait.BRIEFLY) if brief else (Wait.ALWAYS,)
        self._started_us: int | None = None
        self._running: Future[_Answer] | Callable[[], _Answer] | None = None

    def is_due(self, window: Window) -> bool:
        """Whether the next run should start. The first is due after half a period."""
        period_us = round(self.period_s * 1e6) - _ROUNDING_US
        if self._started_us is None:
            self._started_us = window.start_us - period_us // 2
        return self._running is None and window.end_us - self._started_us >= period_us

    def start(self, window: Window, work: Callable[[], _Answer] | None) -> None:
        """With no work, this turn is passed."""
        self._started_us = window.end_us
        self.canvas_moves.clear()
        self._running = self._worker.submit(work) if work and self._worker else work

    def collect(self, window: Window, wait: Wait) -> _Answer | None:
        """The answer, if this is its window. The work's own error is raised here."""
        running = self._running
        if running is None or self._started_us is None:
            return None
        if window.end_us - self._started_us < round(self.delay_s * 1e6) - _ROUNDING_US:
            return None
        if isinstance(running, Future) and not (wait in self._awaited or running.done()):
            self.misses += not self.overdue
            self.overdue = True
            return None
        self._running, self.overdue, self.has_failed = None, False, True
        answer = running.result() if isinstance(running, Future) else running()
        self.has_failed = False
        return answer

    def reset(self) -> None:
        """Give up the run that is under way."""
        if isinstance(self._running, Future):
            self._running.cancel()
        self._started_us, self._running, self.overdue, self.has_failed = None, None, False, False
