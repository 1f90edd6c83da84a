"""What the pipeline finds in a window. Positions are pixels of the upright image at the window's end."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from graphlib import TopologicalSorter
from typing import Annotated, Any, get_args

from pydantic import Field

from .actions import ACTION, Action
from .custom import CUSTOM, Answer
from .declaration import Declaration, Shed
from .faces import FACES, Face
from .people import PEOPLE, Person


@dataclass(frozen=True, kw_only=True)
class Findings:
    """The list of stages, a line each: its name, its part of a result, and that part while it is off."""

    faces: Annotated[tuple[Face, ...], FACES] = ()
    people: Annotated[tuple[Person, ...], PEOPLE] = ()
    action: Annotated[Action | None, ACTION] = None
    custom: Annotated[dict[str, Answer | None], CUSTOM] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class _WindowFacts:
    seq: Annotated[int, Field(description="Counts windows, and never goes back while the daemon runs.")]
    t_us: Annotated[int, Field(description="The window's end, in the source's own time.")]
    events: Annotated[int, Field(description="Events in the window, before the noise filter.")]
    stabilized: Annotated[bool, Field(description="Whether the camera's rotation was undone.")]
    rotation_rad_s: Annotated[
        tuple[float, float, float] | None,
        Field(description="The camera's mean angular velocity as it was undone, or null if none was."),
    ] = None
    skipped: Annotated[tuple[str, ...], Field(description="The tasks that were shed, are late or failed.")]


@dataclass(frozen=True, kw_only=True)
class Result(Findings, _WindowFacts):
    """One window, and what each stage found in it."""


def _stages_in_running_order() -> dict[str, Declaration]:
    declared = {part.name: get_args(part.type)[1] for part in fields(Findings)}
    order = TopologicalSorter({name: stage.needs for name, stage in declared.items()}).static_order()
    return {name: declared[name] for name in order}


STAGES = _stages_in_running_order()
TASKS: dict[str, Shed] = dict(
    sorted((task for stage in STAGES.values() for task in stage.tasks.items()), key=lambda task: task[1])
)
"""Every stage's tasks, in the order of shedding."""
_STAGE_OF = {task: name for name, stage in STAGES.items() for task in (name, *stage.tasks)}


def stages_of(tasks: Iterable[str]) -> set[str]:
    """The stages that the names in a result's `skipped` belong to."""
    return {_STAGE_OF[task.partition(".")[0]] for task in tasks}


def parts(findings: Findings) -> dict[str, Any]:
    """Each stage's part of a result, by the stage's name."""
    return {name: getattr(findings, name) for name in STAGES}
