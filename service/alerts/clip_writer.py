"""Writes the windows around a moment to an AEDAT4 file, while they are still coming."""

import asyncio
from collections.abc import Awaitable, Callable

from evlive.drivers.packets import join_events, join_imu
from evlive.drivers.recording.growing_file import RecordingFile
from evlive.models.results import Result

from ..camera import Report
from .history import History

_BATCH_EVENTS, _BATCH_WINDOWS = 1 << 15, 240
"""Small, since the disk's thread holds the interpreter while it copies a batch."""
_PAUSE_S = 0.2
_VIDEO_PERIOD_US = 30_000
_NO_MEMORY = "the memory for clips was full; raise clip_memory_megabytes"


class ClipWriter:
    """Around the latest window. It lives on the event loop, and reads the history at the disk's pace."""

    def __init__(self, history: History, before_s: float, after_s: float) -> None:
        assert history.latest
        self._history, self._epoch = history, history.latest.epoch
        self.moment_us = history.latest.window.end_us
        self._start_us, self._end_us = (self.moment_us + round(1e6 * side) for side in (-before_s, after_s))
        self.cursor = min(history.number_at(self._start_us, self._epoch), history.end - 1)
        """The number of the next report to write."""
        self.problems: list[str] = []
        """Why it is not whole."""
        self.results: list[Result] = []
        """Enough of them to draw the video."""
        self.first_us: int | None = None
        self._last: Report | None = None
        self._stop: tuple[int, str] | None = None
        self._is_done = False
        lost = history.crowded_out
        if lost and lost.epoch == self._epoch and lost.window.end_us > self._start_us:
            self._note(f"it begins late: {_NO_MEMORY}")
        elif next(history.since(self.cursor)).window.start_us > self._start_us:
            self._note("it begins late: the source had only just started")

    def cut(self, why: str) -> None:
        """No more windows will come for it. Those that have come are still written."""
        self._stop = self._stop or (self._history.end, why)

    @property
    def span_s(self) -> tuple[float, float]:
        """How much it holds before the moment, and after."""
        if self.first_us is None or self._last is None:
            return 0.0, 0.0
        return (self.moment_us - self.first_us) / 1e6, (self._last.window.end_us - self.moment_us) / 1e6

    async def save(
        self, file: RecordingFile, on_disk: Callable[[Callable[[], None]], Awaitable[None]]
    ) -> None:
        """Raises `OSError` if the file cannot be made. Later faults are `problems`."""
        await on_disk(lambda: file.create(next_free_name=False))
        try:
            try:
                await self._fill(file, on_disk)
            finally:
                await on_disk(file.finish)
        except OSError as error:
            self._note(f"writing failed: {error.strerror}")

    async def _fill(
        self, file: RecordingFile, on_disk: Callable[[Callable[[], None]], Awaitable[None]]
    ) -> None:
        def append() -> None:
            windows = [report.window for report in batch]
            file.append(
                join_events([each.events for each in windows]), join_imu([each.imu for each in windows])
            )

        while not (self._is_done or file.is_full):
            if batch := self._take():
                await on_disk(append)
            if self.cursor >= self._history.end and not (self._is_done or self._stop):
                await asyncio.sleep(_PAUSE_S)
        if file.is_full:
            self._note("it ends early: it would not fit in clips_megabytes")

    def _take(self) -> list[Report]:
        if self.cursor < self._history.first:
            self.cursor = self._history.first
            self._note(f"some of it is missing: {_NO_MEMORY}")
        batch: list[Report] = []
        events, reports = 0, self._history.since(self.cursor)
        while not self._is_done and events < _BATCH_EVENTS and len(batch) < _BATCH_WINDOWS:
            if self._stop and self.cursor >= self._stop[0]:
                self._end_early(self._stop[1])
            elif (report := next(reports, None)) is None:
                break
            elif report.epoch != self._epoch:
                self._end_early("the source's clock started over")
            else:
                if self._last is None or report.window.start_us < self._end_us:
                    self._keep(report)
                    batch.append(report)
                    events += len(report.window.events)
                self._is_done = report.window.end_us >= self._end_us
        return batch

    def _keep(self, report: Report) -> None:
        if self._last is None:
            self.first_us = report.window.start_us
        elif report.events_dropped > self._last.events_dropped:
            self._note("some events were dropped on their way from the camera")
        if not self.results or report.result.t_us - self.results[-1].t_us >= _VIDEO_PERIOD_US:
            self.results.append(report.result)
        self._last = report
        self.cursor += 1

    def _end_early(self, why: str) -> None:
        self._is_done = True
        self._note(f"it ends early: {why}")

    def _note(self, problem: str) -> None:
        if problem not in self.problems:
            self.problems.append(problem)
