"""What a stage says about itself. Clients import this, so it loads no compiler and no model."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Protocol, TypeAlias

from pydantic import BaseModel, ConfigDict

Point: TypeAlias = tuple[float, float]
Box: TypeAlias = tuple[float, float, float, float]
"""Left, top, width and height."""
Change: TypeAlias = dict[str, Any]
"""News, such as a face that has appeared. Its `type` says which."""


class StageSettings(BaseModel):
    """The base of a stage's table of settings. The stage is loaded with its `Field(frozen=True)` fields,
    such as a model's path; the others can change while it runs.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    enabled: bool = True


class Shed(IntEnum):
    """When a task is given up under overload. Once the last have gone, windows are merged."""

    FIRST = 1
    SECOND = 2
    LAST = 3


class Pen(Protocol):
    """Draws on a picture of the surface, in pixels of the upright image."""

    def box(self, box: Box, label: str) -> None:
        """Draw a labelled rectangle."""

    def point(self, point: Point) -> None:
        """Draw a dot."""

    def line(self, start: Point, end: Point) -> None:
        """Draw a straight line."""

    def caption(self, text: str) -> None:
        """Write a line of text on the picture."""


@dataclass(frozen=True, eq=False)
class Declaration:
    """All that the pipeline and the service know of a stage. A `part` is the stage's field of a result."""

    stage: str
    """`module:Class` of its `Stage`, which is imported only if it is switched on."""
    tasks: Mapping[str, Shed]
    """The pieces of its work that can be shed, or fail, one by one."""
    settings: Any = StageSettings
    """The type of its settings: a `StageSettings`, or a dict of them by name."""
    needs: tuple[str, ...] = ()
    """The stages that run before it, whose parts it reads."""
    draw: Callable[[Any, Pen], None] = lambda part, pen: None
    describe: Callable[[Any], Iterable[str]] = lambda part: ()
    """Short phrases for `evlive watch`."""
    changes: Callable[[Any, Any], Iterable[Change]] = lambda before, after: ()
    names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Fields of the stream's `hello`, such as the names of a face's landmarks."""


def comings_and_goings(noun: str, before: Sequence[Any], after: Sequence[Any]) -> Iterator[Change]:
    """`NOUN_left` and `NOUN_appeared` changes, for a part that lists things with an `id`."""
    ids_before, ids_after = ({thing.id for thing in things} for things in (before, after))
    for gone in sorted(ids_before - ids_after):
        yield {"type": f"{noun}_left", "id": gone}
    for thing in after:
        if thing.id not in ids_before:
            yield {"type": f"{noun}_appeared", "id": thing.id, noun: thing}
