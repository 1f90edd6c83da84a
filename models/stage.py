"""What a stage does while it runs, and what the pipeline gives it to do that with."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from evlive.drivers.source import Sensor

from .frontend import Observation
from .slow_job import SlowJob, Wait

_Settings = TypeVar("_Settings")
_Part = TypeVar("_Part")


@dataclass(frozen=True)
class Context:
    """What a stage is loaded with."""

    sensor: Sensor
    provider: str
    """The onnxruntime execution provider."""
    ids: Iterator[int]
    """For the things that it finds. They go on counting when the stage is loaded again."""
    new_worker: Callable[[], Executor | None]
    """A thread for one `SlowJob`, or None if slow jobs run on the pipeline's own."""


@dataclass(slots=True)
class Turn:
    """One window's way through the stages."""

    shed: Collection[str] = ()
    wait: Wait = Wait.ALWAYS
    found: dict[str, Any] = field(default_factory=dict)
    """The parts of the stages that have run, by name. A stage that is off has its empty part."""
    switched_on: Collection[str] = ()
    """The stages that run, so that an empty part can be told from a stage that is off."""
    skipped: set[str] = field(default_factory=set)
    errors: dict[str, str] = field(default_factory=dict)

    def may_run(self, task: str) -> bool:
        """False if the task is shed, which the result will then say."""
        if task in self.shed:
            self.skipped.add(task)
        return task not in self.shed

    def attempt(self, task: str, work: Callable[..., object], *arguments: object) -> bool:
        """Do a task's work unless it is shed, and say whether it was done. An error stops no other task."""
        try:
            if self.may_run(task):
                work(*arguments)
                return True
        except Exception as error:  # the model may be the user's own
            self.fail(task, error)
        return False

    def fail(self, task: str, error: Exception) -> None:
        """Note an error for the status."""
        self.errors[task] = str(error).partition("\n")[0] or type(error).__name__
        self.skipped.add(task)


class Stage(ABC, Generic[_Settings, _Part]):
    """One thing that is found out. It is loaded and warmed up on any thread, and then used from one."""

    def __init__(self, settings: _Settings, context: Context) -> None:
        self.settings = settings
        """The pipeline replaces these at a live change, so read them where they are used."""
        self.context = context
        self.jobs: Mapping[str, SlowJob[Any]] = {}
        """Its slow jobs by task, so that the pipeline can report those that are late."""

    @abstractmethod
    def step(self, seen: Observation, turn: Turn) -> _Part:
        """Its part of this window's result. It is called even when its tasks are shed."""

    def finish(self, seen: Observation, turn: Turn) -> None:
        """Work that only later windows need, such as starting a slow job. The result has gone out by now."""

    def reset(self) -> None:
        """Forget the past, because the source's clock has started over. The pipeline resets `jobs`."""

    def warm_up(self, seen: Observation, turn: Turn) -> None:
        """Compile kernels and run each model once on an empty scene, so that no window pays for it."""
