"""Turns a window into a result. The daemon, `evlive process` and the evaluations all run this."""

import itertools
import logging
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from typing import Any, NamedTuple

import numpy as np

from evlive.drivers.packets import Image, Packet, make_events
from evlive.drivers.source import Sensor
from evlive.drivers.windows import Window, cut_windows

from .actions import ActionRecognizer
from .denoise import NoiseFilter, NoiseStatus
from .faces import FaceStage
from .frontend import FrontEnd
from .motion import Remap, StabilizationStatus
from .results import SHEDDING_ORDER, Result, Stage
from .settings import PipelineSettings
from .slow_job import SlowJob
from .surfaces import Surface, SurfaceStatus
from .surfaces.surface import METHODS

logger = logging.getLogger(__name__)

_ACTION_DELAY_S = 0.1


class PipelineStatus(NamedTuple):
    noise: NoiseStatus
    stabilization: StabilizationStatus
    surface: SurfaceStatus
    misses: dict[str, int]
    """How often the detector and the action model were not ready in time."""
    model_errors: dict[str, str]
    """The last error of each stage that has had one."""


class Pipeline:
    """Has no clock, so the same windows always give the same results. Use it from one thread.

    The detector and the action model run on `worker`, if there is one, and otherwise within `step`.
    """

    def __init__(
        self, sensor: Sensor, settings: PipelineSettings | None = None, *, worker: Executor | None = None
    ) -> None:
        self.sensor = sensor
        self.settings = settings = settings or PipelineSettings()
        self._worker = worker
        self._face_ids = itertools.count(1)
        self._model_errors: dict[str, str] = {}
        self._to_sensor: Remap | None = None
        self._front_end = FrontEnd(sensor, settings.denoise, settings.stabilization)
        self._faces = self._load_faces(settings)
        self._actions = self._load_actions(settings, self._front_end)
        self._action_job: SlowJob[Any] = self._schedule_actions()
        self._clear()

    @property
    def action_labels(self) -> tuple[str, ...]:
        return tuple(self._actions.labels) if self._actions else ()

    @property
    def events_filtered(self) -> int:
        return self._front_end.events_filtered

    def run(self, packets: Iterable[Packet]) -> Iterator[Result]:
        """A result for every window of a source."""
        return map(self.step, cut_windows(packets, self.settings.rate_hz))

    def step(
        self,
        window: Window,
        *,
        shed: tuple[Stage, ...] = (),
        wait: bool = True,
        on_result: Callable[[Result], None] | None = None,
    ) -> Result:
        """Take the next window, less the stages in `shed`. Without `wait`, late slow jobs are missed.

        `on_result` is given the result early: before the work that only later windows need.
        """
        if window.restarted:
            self._clear()
        view = self._front_end.step(window)
        self._surface.follow(view, window.duration_s)
        self._to_sensor = view.to_sensor

        skipped = set(shed)
        faces, actions, planes = self._faces, self._actions, self._surface.planes
        if faces:
            if view.moved:
                faces.move(view.moved)
            noise_hz = self._front_end.noise_left_hz
            self._attempt("detector", skipped, faces.detect, window, planes, wait)
            self._attempt("landmarks", skipped, faces.tracker.update, window, view, planes, noise_hz)
        if actions:
            self._attempt("action", skipped, self._collect_action, actions, window, wait)
        may_decide = "action" not in skipped

        skipped.update(stage for stage, job in self._jobs() if job.overdue)
        result = Result(
            seq=window.index,
            t_us=window.end_us,
            events=len(window.events),
            stabilized=view.stabilized,
            skipped=tuple(stage for stage in SHEDDING_ORDER if stage in skipped),
            faces=faces.tracker.faces(view.to_sensor, window.end_us) if faces else (),
            action=actions.current(window.end_us) if actions else None,
        )
        if on_result:
            on_result(result)
        if actions:
            actions.observe(window, view)
            if may_decide and self._action_job.is_due(window):
                self._action_job.start(window, actions.job())
        return result

    def configure(self, settings: PipelineSettings) -> None:
        """Change settings between two steps, keeping what state it can. An error changes nothing."""
        old, front_end, faces, actions = self.settings, self._front_end, self._faces, self._actions
        new_canvas = settings.stabilization != old.stabilization
        if new_canvas:
            front_end = FrontEnd(self.sensor, settings.denoise, settings.stabilization)
            front_end.noise_filter, front_end.events_filtered = (
                self._front_end.noise_filter,
                self._front_end.events_filtered,
            )
        if _face_models(settings) != _face_models(old):
            faces = self._load_faces(settings)
        if new_canvas or (settings.action, settings.provider) != (old.action, old.provider):
            self._actions = self._load_actions(settings, front_end)

        self.settings, self._front_end, self._faces = settings, front_end, faces
        front_end.denoise = settings.denoise
        if faces:
            faces.tracker.settings = settings.faces
        if self._actions is not actions:
            self._action_job = self._schedule_actions()
        if new_canvas:
            self._clear()
        self._surface.configure(settings.surface)

    def warm_up(self) -> None:
        """Compile the kernels and run each model once, so that no window pays for it."""
        events = make_events([0], 0, 0, 1)
        NoiseFilter(8, 8).apply(events, 0, 1_000_000)
        self._front_end.camera.warm_up()
        for method in METHODS:
            Surface(32, 32, method=method).advance(events, 0.01)
        if self._faces:
            self._attempt("detector", set(), self._faces.warm_up_detector, self._surface.planes)
            self._attempt("landmarks", set(), self._faces.warm_up_landmarks, self._surface.planes)
        if self._actions:
            self._attempt("action", set(), self._actions.warm_up)

    def surface_image(self) -> Image:
        """A copy of the signed surface, as the sensor faces now."""
        if self._to_sensor is None:
            return np.zeros((self.sensor.height, self.sensor.width), np.float32)
        return self._to_sensor.image(self._surface.planes[0])

    def status(self) -> PipelineStatus:
        return PipelineStatus(
            noise=self._front_end.noise_filter.status,
            stabilization=self._front_end.camera.status(),
            surface=self._surface.status(),
            misses={stage: job.misses for stage, job in self._jobs()},
            model_errors=dict(self._model_errors),
        )

    def _collect_action(self, actions: ActionRecognizer, window: Window, wait: bool) -> None:
        if (answer := self._action_job.collect(window, wait)) is not None:
            actions.accept(answer)

    def _attempt(
        self, stage: Stage, skipped: set[Stage], work: Callable[..., None], *arguments: object
    ) -> None:
        """A model may be the user's own, and its failure must not stop the other stages."""
        if stage in skipped:
            return
        try:
            work(*arguments)
        except Exception as error:
            message = str(error).partition("\n")[0] or type(error).__name__
            if stage not in self._model_errors:
                logger.warning("the %s stage failed: %s", stage, message)
            self._model_errors[stage] = message
            skipped.add(stage)

    def _jobs(self) -> Iterator[tuple[Stage, SlowJob[Any]]]:
        if self._faces:
            yield "detector", self._faces.job
        if self._actions:
            yield "action", self._action_job

    def _clear(self) -> None:
        camera = self._front_end.camera
        self._surface = Surface(camera.width, camera.height, unsigned=True, **dict(self.settings.surface))
        self._to_sensor = None
        self._action_job.reset()
        for stage in (self._faces, self._actions):
            if stage:
                stage.reset()

    def _load_faces(self, settings: PipelineSettings) -> FaceStage | None:
        if not settings.faces.enabled:
            return None
        return FaceStage(self.sensor, settings.faces, settings.provider, self._face_ids, self._worker)

    def _load_actions(self, settings: PipelineSettings, front_end: FrontEnd) -> ActionRecognizer | None:
        if not settings.action.enabled:
            return None
        return ActionRecognizer(
            front_end.camera.width, front_end.camera.height, settings.action, settings.provider
        )

    def _schedule_actions(self) -> SlowJob[Any]:
        return SlowJob(self._actions.period_s if self._actions else 1.0, _ACTION_DELAY_S, self._worker)


def _face_models(settings: PipelineSettings) -> tuple[object, ...]:
    return settings.faces.enabled, settings.faces.detector, settings.faces.landmarks, settings.provider
