"""A camera's last seconds, from which clips are cut."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from evlive.models.custom.result import RawAnswer
from evlive.models.results import Result

from ..camera import Report

_REPORT_BYTES = 4096
"""About what a window and its result take beside their events."""


class _Entry(NamedTuple):
    report: Report
    size_bytes: int


class History:
    """Reports, numbered from 0, which share their arrays with the pipeline. It is all that clips hold.

    Beyond `max_bytes` the oldest go, even if a clip has yet to read them.
    """

    def __init__(self, keep_s: float, max_bytes: int) -> None:
        self.first = 0
        """The number of the oldest report that is left."""
        self.crowded_out: Report | None = None
        """The last one that went for want of memory."""
        self._keep_us, self._max_bytes = keep_s * 1e6, max_bytes
        self._entries: deque[_Entry] = deque()
        self._bytes = 0

    @property
    def end(self) -> int:
        """The number that the next report will get."""
        return self.first + len(self._entries)

    @property
    def latest(self) -> Report | None:
        """The newest report, if there is one."""
        return self._entries[-1].report if self._entries else None

    def add(self, report: Report, needed_from: int) -> None:
        """Reports from the number `needed_from` on are kept beyond their time, while there is room."""
        window, entries = report.window, self._entries
        if report.result.custom:
            report = report._replace(result=_without_raw_answers(report.result))
        entries.append(_Entry(report, window.events.nbytes + window.imu.nbytes + _REPORT_BYTES))
        self._bytes += entries[-1].size_bytes
        while len(entries) > 1:
            oldest = entries[0].report
            is_old = oldest.epoch != report.epoch or window.end_us - oldest.window.end_us > self._keep_us
            if not (is_old and self.first < needed_from):
                if self._bytes <= self._max_bytes:
                    break
                self.crowded_out = oldest
            self._bytes -= entries.popleft().size_bytes
            self.first += 1

    def number_at(self, t_us: int, epoch: int) -> int:
        """That of the first report that ends after this time, or else `end`."""
        number = self.end
        for report, _ in reversed(self._entries):
            if report.epoch != epoch or report.window.end_us <= t_us:
                break
            number -= 1
        return number

    def since(self, number: int) -> Iterator[Report]:
        """The reports from this number on. Use them before the next is added."""
        return (entry.report for entry in islice(self._entries, number - self.first, None))


def _without_raw_answers(result: Result) -> Result:
    """No video shows them, and each may take half a megabyte."""
    answers = result.custom.items()
    return replace(result, custom={name: each for name, each in answers if not isinstance(each, RawAnswer)})
