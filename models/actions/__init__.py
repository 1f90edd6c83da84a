"""Recognises what each person is doing, from compensated events."""

from collections.abc import Iterator

from ..declaration import Change, Declaration, Pen, Shed
from .result import Action, PersonAction
from .settings import ActionSettings

__all__ = ["ACTION", "Action", "ActionSettings", "PersonAction"]


def _describe(action: Action | None) -> Iterator[str]:
    if action:
        yield f"{action.label} {action.score:.0%}"


def _draw(action: Action | None, pen: Pen) -> None:
    for text in _describe(action):
        pen.caption(text)


def _changes(before: Action | None, after: Action | None) -> Iterator[Change]:
    previous, label = (action.label if action else None for action in (before, after))
    if label != previous:
        yield {"type": "action_changed", "action": after, "previous": previous}


ACTION = Declaration(
    stage=f"{__name__}.stage:ActionStage",
    tasks={"action": Shed.FIRST},
    settings=ActionSettings,
    needs=("faces", "people"),
    draw=_draw,
    describe=_describe,
    changes=_changes,
)
