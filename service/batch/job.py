"""The work on one recording. It is the same on this machine and on a cluster."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from evlive.drivers import SettingsError, Source, Window, open_source
from evlive.models import Pipeline, PipelineSettings
from evlive.models.frontend import FrontEnd

from ..messages import VERSION
from .drafts import Drafts
from .finding import Candidate
from .formats import result_writer
from .receipts import Receipt

_PROGRESS_PERIOD_S = 0.25
_MAX_WARNINGS = 20


class Outcome(NamedTuple):
    """How a job that did not fail has ended."""

    was_up_to_date: bool
    """An earlier run had made the output."""
    warnings: list[str]


@dataclass(frozen=True)
class Job:
    """Calling it makes the output, or raises and leaves what was there."""

    number: int
    recording: Candidate
    companions: list[Path]
    output: Path
    overwrite: bool
    drafts: Drafts

    def __call__(self) -> Outcome:
        """Make the output, unless it is up to date.

        Raises:
            EvliveError: The recording, a model or a setting is at fault, or another file is in the way.
            OSError: The output cannot be written.
        """
        recipe, path = self.recording.recipe, self.recording.path
        if recipe.version != VERSION:
            raise SettingsError(f"a worker has evlive {VERSION}; install {recipe.version} there")
        self.drafts.check_reachable()
        inputs = [path, *self.companions, *recipe.files()]
        if self.output.exists() and any(each.exists() and self.output.samefile(each) for each in inputs):
            raise SettingsError(f"{self.output} is the source itself, or read with it; choose another name")
        receipt = Receipt(self.output, path, self.recording.name, inputs, recipe)
        if not self.overwrite:
            if receipt.is_done():
                return Outcome(True, [])
            receipt.check_replaceable()
        draft = self.drafts.new_path()
        try:
            with _warnings_of_this_thread() as warnings:
                self._write(draft)
            if not self.overwrite:
                receipt.check_replaceable()  # on a disk that ignores case, A.raw may have come before a.raw
            receipt.deliver(draft)
        finally:
            draft.unlink(missing_ok=True)
            self.drafts.forget(self.number)
        return Outcome(False, warnings)

    def _write(self, draft: Path) -> None:
        recipe = self.recording.recipe
        with open_source(self.recording.source, recipe.source) as source:
            if isinstance(recipe.pipeline, PipelineSettings):
                pipeline = Pipeline(source.sensor, recipe.pipeline)
                with draft.open("wb") as file, result_writer(file, recipe, self.recording.name) as write:
                    for window in self._windows(source):
                        write(pipeline.step(window), window.epoch)
            else:
                from .surfaces import write_surfaces

                front_end = FrontEnd(source.sensor, recipe.pipeline)
                write_surfaces(draft, map(front_end.step, self._windows(source)), source.sensor, recipe)

    def _windows(self, source: Source) -> Iterator[Window]:
        recipe, noted_s = self.recording.recipe, time.monotonic()
        for window in recipe.windows(source):
            yield window
            if (now_s := time.monotonic()) - noted_s > _PROGRESS_PERIOD_S:
                share = max(source.progress or 0.0, window.index / recipe.windows_wanted)
                self.drafts.note_progress(self.number, share)
                noted_s = now_s


@contextmanager
def _warnings_of_this_thread() -> Iterator[list[str]]:
    """They go back with the outcome, so that the user sees them, and sees which recording they are about."""
    warnings: list[str] = []
    thread = threading.get_ident()

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.thread == thread and len(warnings) < _MAX_WARNINGS:
                warnings.append(record.getMessage())

    logger, collector = logging.getLogger("evlive"), Collector(logging.WARNING)
    logger.addHandler(collector)
    try:
        yield warnings
    finally:
        logger.removeHandler(collector)
