"""People: where they are, their joints and their posture."""

from collections.abc import Iterator
from functools import partial

from ..declaration import Declaration, Pen, Shed, comings_and_goings
from .result import BONES, JOINT_NAMES, Person
from .settings import PeopleSettings

__all__ = ["PEOPLE", "PeopleSettings", "Person"]

_LEAST_DRAWN_SCORE = 0.3


def _state(person: Person) -> str:
    return " ".join(filter(None, (person.posture, person.action.label if person.action else None)))


def _draw(people: tuple[Person, ...], pen: Pen) -> None:
    for person in people:
        pen.box(person.box, f"#{person.id} {_state(person)}".rstrip())
        for start, end in ((person.joints[i], person.joints[j]) for i, j in BONES):
            if min(start[2], end[2]) >= _LEAST_DRAWN_SCORE:
                pen.line(start[:2], end[:2])


def _describe(people: tuple[Person, ...]) -> Iterator[str]:
    for person in people:
        left, top, width, height = person.box
        place = f"{width:.0f}x{height:.0f} at {left:.0f},{top:.0f}"
        yield f"person {person.id}: {place} {_state(person)}".rstrip()


PEOPLE = Declaration(
    stage=f"{__name__}.stage:PeopleStage",
    tasks={"people": Shed.SECOND},
    settings=PeopleSettings,
    needs=("faces",),
    draw=_draw,
    describe=_describe,
    changes=partial(comings_and_goings, "person"),
    names={"joint_names": JOINT_NAMES},
)
