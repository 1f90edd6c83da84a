"""A whole run: finds the recordings, hands out their jobs, and reports."""

import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from evlive.drivers.errors import EvliveError, ModelError, SettingsError

from .drafts import Drafts, open_drafts
from .executors import WorkerPool
from .finding import Candidate, Inspection
from .job import Job

logger = logging.getLogger(__name__)

_MAX_NAMED = 5


@dataclass
class RunSummary:
    """How a run's files have fared. All go by their names in the tree."""

    recordings: int = 0
    written: int = 0
    skipped: int = 0
    failed: list[str] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)

    def lines(self, elapsed_s: float) -> list[str]:
        """The lines to log at the end of a run that took `elapsed_s` seconds."""
        counts = f"{self.written} written, {self.skipped} skipped as done, {len(self.failed)} failed"
        if left := self.recordings - self.written - self.skipped - len(self.failed):
            counts += f", {left} left for the next run"
        lines = [f"not taken for recordings: {_some(self.passed_over)}"] if self.passed_over else []
        lines += [f"failed: {_some(self.failed)}"] if self.failed else []
        noun = "recording" if self.recordings == 1 else "recordings"
        return [*lines, f"{self.recordings} {noun} in {elapsed_s:.1f} s: {counts}"]


class Run:
    """`out` is a folder or, with `is_file`, the only output. `show` takes the share that is done."""

    def __init__(
        self, out: Path, is_file: bool, overwrite: bool, workers: WorkerPool, show: Callable[[float], object]
    ) -> None:
        self._out, self._is_file = out.resolve(), is_file
        self._overwrite, self._workers, self._show = overwrite, workers, show
        self.summary = RunSummary()

    def execute(self, candidates: Sequence[Candidate]) -> None:
        """Logs each failure, and the summary. Raises only for a fault that every recording would meet."""
        began_s = time.monotonic()
        if not self._is_file:
            if self._out.is_file():
                raise SettingsError(f"{self._out} is a file; for several recordings, --out names a folder")
            self._out.mkdir(parents=True, exist_ok=True)
        try:
            with ExitStack() as stack:
                drafts = stack.enter_context(open_drafts(self._out.parent if self._is_file else self._out))
                stack.enter_context(self._workers)
                self._make(self._pick_recordings(candidates), drafts)
        except KeyboardInterrupt:
            self._sum_up(began_s)
            raise
        self._sum_up(began_s)

    def _pick_recordings(self, candidates: Sequence[Candidate]) -> list[tuple[Candidate, Inspection]]:
        """The largest come first, so that no worker is left alone with one at the end."""
        inspections = {number: candidate.inspect for number, candidate in enumerate(candidates)}
        found = []
        for number, future in self._workers.run(inspections, lambda: self._show(0)):
            try:
                found.append((candidates[number], future.result()))
            except Exception:  # its job will meet the fault again, and report it
                found.append((candidates[number], Inspection(True, [], 0)))
        recipes = {id(candidate.recipe): candidate.recipe for candidate in candidates}.values()
        belonging = {path for recipe in recipes for path in recipe.files()}
        belonging |= {path for _, inspection in found for path in inspection.companions}
        recordings = []
        for candidate, inspection in found:
            if inspection.is_recording and candidate.path not in belonging:
                recordings.append((candidate, inspection))
            else:
                self.summary.passed_over.append(candidate.name)
        if not recordings:
            others = f", only {_some(self.summary.passed_over)}" if found else ""
            raise SettingsError(
                f"found no recording{others}; `evlive info FILE` says what is wrong with a file"
            )
        self.summary.recordings = len(recordings)
        return sorted(recordings, key=lambda each: (-each[1].size_bytes, each[0].name))

    def _make(self, recordings: list[tuple[Candidate, Inspection]], drafts: Drafts) -> None:
        jobs = {
            number: Job(number, each, inspection.companions, self._output_of(each), self._overwrite, drafts)
            for number, (each, inspection) in enumerate(recordings)
        }
        left_bytes = {number: inspection.size_bytes + 1 for number, (_, inspection) in enumerate(recordings)}
        total_bytes, ended_bytes = sum(left_bytes.values()), 0

        def show_with_jobs_under_way() -> None:
            begun = sum(share * left_bytes.get(number, 0) for number, share in drafts.progress().items())
            self._show((ended_bytes + begun) / total_bytes)

        for number, future in self._workers.run(jobs, show_with_jobs_under_way):
            job = jobs[number]
            try:
                outcome = future.result()
            except ModelError:
                raise
            except Exception as error:
                self.summary.failed.append(job.recording.name)
                kept = f" ({job.output.name} is left as it was)" if job.output.is_file() else ""
                logger.error("%s%s", _about(job.recording, _cause(error)), kept)
            else:
                self.summary.skipped += outcome.was_up_to_date
                self.summary.written += not outcome.was_up_to_date
                for warning in outcome.warnings:
                    logger.warning("%s", _about(job.recording, warning))
            ended_bytes += left_bytes.pop(number)
            self._show(ended_bytes / total_bytes)

    def _output_of(self, recording: Candidate) -> Path:
        return self._out if self._is_file else self._out / f"{recording.name}.{recording.recipe.format}"

    def _sum_up(self, began_s: float) -> None:
        if self.summary.recordings:
            for line in self.summary.lines(time.monotonic() - began_s):
                logger.info("%s", line)


def _cause(error: BaseException) -> str:
    match error:
        case EvliveError():
            return str(error)
        case OSError(strerror=str(reason), filename=path):
            return f"{path}: {reason}" if path else reason
        case BrokenProcessPool():
            return "its worker died, as when memory runs out; try fewer --workers"
        case CancelledError():
            return "the cluster gave it up, or went away"
    return f"{type(error).__name__}: {error}"


def _about(recording: Candidate, message: str) -> str:
    return f"{recording.name}: {message.removeprefix(f'{recording.source}: ')}"


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else ""
    return ", ".join(sorted(names)[:_MAX_NAMED]) + more
