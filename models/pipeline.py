"""Turns a window into a result. The daemon, `evlive process` and the evaluations all run this."""

import itertools
import logging
import pkgutil
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from evlive.drivers.packets import Image, Packet
from evlive.drivers.source import Sensor
from evlive.drivers.windows import Window, cut_windows

from .frontend import FrontEnd, Observation, observe_nothing
from .results import STAGES, TASKS, Findings, Result, parts
from .settings import PipelineSettings
from .slow_job import SlowJob, Wait
from .stage import Context, Stage, Turn
from .status import NoiseStatus, StabilizationStatus, SurfaceStatus
from .surfaces import Surface

logger = logging.getLogger(__name__)

Stages: TypeAlias = dict[str, Stage[Any, Any]]


class PipelineStatus(NamedTuple):
    """The state of the front end, and how the stages have fared."""

    noise: NoiseStatus
    stabilization: StabilizationStatus
    surface: SurfaceStatus
    action_labels: tuple[str, ...]
    misses: dict[str, int]
    """How often each slow job was not ready in time."""
    model_errors: dict[str, str]
    """The last error of each task that has had one."""


class Pipeline:
    """Has no clock, so the same windows always give the same results. Use it from one thread.

    Each slow job runs on a thread from `new_worker` or, without one, within `step`. A second source, or the
    same one again, gives the results that a new pipeline would. A model that cannot be used raises
    `ModelError`.
    """

    def __init__(
        self,
        sensor: Sensor,
        settings: PipelineSettings | None = None,
        *,
        new_worker: Callable[[], Executor | None] = lambda: None,
    ) -> None:
        self.sensor = sensor
        self.settings = settings or PipelineSettings()
        self._new_worker = new_worker
        self._run: object = None
        self._stages: Stages
        self._seen: Observation | None
        self._unfinished: Turn | None
        self._failed_after_result: set[str]
        self._start_afresh()

    @property
    def events_filtered(self) -> int:
        """How many events the noise filter has removed so far."""
        return self._front_end.events_filtered

    def run(self, source: Iterable[Packet]) -> Iterator[Result]:
        """A result for every window of a source. Starting another run ends this one with `RuntimeError`."""
        if (sensor := getattr(source, "sensor", self.sensor)) != self.sensor:
            raise ValueError(f"this pipeline was made for {self.sensor}, but the source has {sensor}")
        self._run = run = object()
        for window in cut_windows(source, self.settings.rate_hz):
            if self._run is not run:
                raise RuntimeError("a pipeline follows one source at a time; make one for each source")
            yield self.step(window)

    def step(self, window: Window, *, shed: Collection[str] = (), wait: Wait = Wait.ALWAYS) -> Result:
        """Take the next window, less the tasks in `shed`. A late slow job that is not awaited is missed."""
        self.finish()
        if window.restarted:
            self._reset()
        elif self._seen and window.index <= self._seen.window.index:
            self._start_afresh()
        seen = self._seen = self._front_end.step(window)
        turn = self._unfinished = Turn(shed, wait, parts(Findings()), self._stages)
        turn.skipped.update(self._failed_after_result)
        for name, stage in self._stages.items():
            try:
                turn.found[name] = stage.step(seen, turn)
            except Exception as error:
                turn.fail(name, error)
        turn.skipped.update(task for task, job in self._jobs() if job.overdue or job.has_failed)
        self._note_errors(turn)
        return Result(
            seq=window.index,
            t_us=window.end_us,
            events=len(window.events),
            stabilized=seen.view.stabilized,
            rotation_rad_s=seen.view.rotation_rad_s,
            skipped=tuple(sorted(turn.skipped, key=lambda task: (TASKS.get(task, 0), task))),
            **turn.found,
        )

    def finish(self) -> None:
        """Do the last window's work that only later windows need. The next `step` would otherwise do it.

        A task that fails here is in the next result's `skipped`.
        """
        turn, self._unfinished = self._unfinished, None
        if turn and self._seen:
            failed_before = set(turn.errors)
            for name, stage in self._stages.items():
                try:
                    stage.finish(self._seen, turn)
                except Exception as error:
                    turn.fail(name, error)
            self._failed_after_result = turn.errors.keys() - failed_before
            self._note_errors(turn)

    def prepare(self, settings: PipelineSettings) -> Stages:
        """Load and warm up the models that `configure` will need. Another thread may call this."""
        stages = self._load(settings, self._replaced_by(settings))
        self._warm_up(stages, settings)
        Surface.warm_up(settings.surface)
        return stages

    def configure(self, settings: PipelineSettings, prepared: Stages | None = None) -> None:
        """Change settings between two windows, keeping what they do not touch. An error changes nothing."""
        loaded = self._load(settings, self._replaced_by(settings)) if prepared is None else prepared
        self.finish()
        self._front_end.configure(settings)
        stages = self._stages | loaded
        self._stages = {name: stages[name] for name in _switched_on(settings)}
        for name, stage in self._stages.items():
            stage.settings = getattr(settings, name)
        self.settings = settings

    def warm_up(self, *, motion: bool = True) -> None:
        """Compile the kernels and run each model once, so that no window pays for it.

        Without `motion`, the kernels that undo a rotation are left out. They take half of the time.
        """
        self._front_end.warm_up(motion=motion)
        self._warm_up(self._stages, self.settings)

    def surface_image(self) -> Image:
        """A copy of the signed surface, as the sensor faces now."""
        if self._seen is None:
            return np.zeros((self.sensor.height, self.sensor.width), np.float32)
        return self._seen.surface_image()

    def status(self) -> PipelineStatus:
        """The state after the last window."""
        return PipelineStatus(
            noise=self._front_end.noise_filter.status,
            stabilization=self._front_end.camera.status(),
            surface=self._front_end.surface.status(),
            action_labels=getattr(self._stages.get("action"), "labels", ()),
            misses={task: job.misses for task, job in self._jobs()},
            model_errors=dict(self._model_errors),
        )

    def _start_afresh(self) -> None:
        self._ids = {name: itertools.count(1) for name in STAGES}
        self._front_end = FrontEnd(self.sensor, self.settings)
        self._stages = self._load(self.settings, _switched_on(self.settings))
        self._model_errors: dict[str, str] = {}
        self._failed_after_result = set()
        self._seen = self._unfinished = None

    def _reset(self) -> None:
        for _, job in self._jobs():
            job.reset()
        for stage in self._stages.values():
            stage.reset()

    def _replaced_by(self, settings: PipelineSettings) -> list[str]:
        """The stages that are newly switched on, or whose models differ."""
        return [
            name
            for name in _switched_on(settings)
            if name not in self._stages or _models(settings, name) != _models(self.settings, name)
        ]

    def _load(self, settings: PipelineSettings, names: list[str]) -> Stages:
        return {
            name: pkgutil.resolve_name(STAGES[name].stage)(
                getattr(settings, name),
                Context(self.sensor, settings.provider, self._ids[name], self._new_worker),
            )
            for name in names
        }

    def _warm_up(self, stages: Stages, settings: PipelineSettings) -> None:
        if not stages:
            return
        turn, seen = Turn(), observe_nothing(self.sensor, settings)
        for name, stage in stages.items():
            turn.attempt(name, stage.warm_up, seen, turn)
        self._note_errors(turn)

    def _note_errors(self, turn: Turn) -> None:
        for task, message in turn.errors.items():
            if task not in self._model_errors:
                logger.warning("the %s stage failed: %s", task, message)
            self._model_errors[task] = message

    def _jobs(self) -> Iterator[tuple[str, SlowJob[Any]]]:
        return (job for stage in self._stages.values() for job in stage.jobs.items())


def _tables(settings: PipelineSettings, stage: str) -> Mapping[str, Any]:
    table = getattr(settings, stage)
    return table if isinstance(table, Mapping) else {stage: table}


def _switched_on(settings: PipelineSettings) -> list[str]:
    return [name for name in STAGES if any(table.enabled for table in _tables(settings, name).values())]


def _models(settings: PipelineSettings, stage: str) -> dict[str, list[object]]:
    """The settings that a stage's models are loaded with."""
    return {
        name: [settings.provider, *(value for key, value in table if type(table).model_fields[key].frozen)]
        for name, table in _tables(settings, stage).items()
    }
