"""The stage that runs the user's own models, each at its own rate and on its own thread."""

from functools import partial

from typing_extensions import override

from ..frontend import Observation
from ..slow_job import SlowJob
from ..stage import Context, Stage, Turn
from .model import CustomModel
from .result import Answer
from .settings import CustomSettings

_MAX_DELAY_S = 0.25


class CustomStage(Stage[dict[str, CustomSettings], dict[str, Answer | None]]):
    """A model's answer stays, with its own time, until the next. It is None before the first, and after an
    error. A model does not run again until new events have come.
    """

    def __init__(self, settings: dict[str, CustomSettings], context: Context) -> None:
        super().__init__(settings, context)
        self._models = {
            name: CustomModel(table, context.sensor, context.provider) for name, table in settings.items()
        }
        self.jobs = {_task(name): SlowJob(1, 1, context.new_worker(), brief=False) for name in settings}
        self.reset()

    @override
    def reset(self) -> None:
        self._answers: dict[str, Answer | None] = dict.fromkeys(self._models)
        self._outdated = set(self._models)
        self._may_start = False

    @override
    def step(self, seen: Observation, turn: Turn) -> dict[str, Answer | None]:
        if len(seen.view.events):
            self._outdated = set(self._models)
        for name, table in self.settings.items():
            job = self.jobs[_task(name)]
            job.period_s, job.delay_s = 1 / table.rate_hz, min(1 / table.rate_hz, _MAX_DELAY_S)
            try:
                if answer := job.collect(seen.window, turn.wait):
                    self._answers[name] = answer
            except Exception as error:  # onnxruntime's errors share no narrower base
                self._answers[name] = None
                turn.fail(_task(name), error)
            job.has_failed &= table.enabled
        self._may_start = turn.may_run("custom")
        return {name: answer for name, answer in self._answers.items() if self.settings[name].enabled}

    @override
    def finish(self, seen: Observation, turn: Turn) -> None:
        if not self._may_start:
            return
        surface = None
        for name, table in self.settings.items():
            job = self.jobs[_task(name)]
            if table.enabled and name in self._outdated and job.is_due(seen.window):
                surface = seen.surface_image() if surface is None else surface
                job.start(seen.window, partial(self._models[name], surface, seen.window.end_us, table))
                self._outdated.remove(name)


def _task(name: str) -> str:
    return f"custom.{name}"
