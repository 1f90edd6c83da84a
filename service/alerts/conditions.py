"""What a rule asks of one result."""

from collections.abc import Iterable

import cv2
import numpy as np

from evlive.models.actions.labelling import IDLE
from evlive.models.declaration import Box, Point
from evlive.models.faces import Face
from evlive.models.people import Person
from evlive.models.results import Result
from evlive.models.settings import PipelineSettings

from .rules import Rule

_EDGE_PX = 2
"""Feet that the image's edge cuts off are still in a zone that reaches the edge."""
_CLOSED_EYES = 0.3


def stages_needed(rule: Rule) -> set[str]:
    """The stages without which the rule cannot be judged."""
    needs = {"action": rule.action, "people": _is_about_people(rule), "faces": rule.eyes_closed}
    return {stage for stage, is_needed in needs.items() if is_needed}


def holds(rule: Rule, result: Result) -> bool | None:
    """None if the result cannot tell. The action, the posture and the eyes must be those of one person."""
    if rule.action and not _is_about_people(rule):
        return _is_done(rule.action, result)
    if not _is_about_people(rule):
        unseen = [None for person in result.people if person.face_id is None]
        return _any_of(map(_has_eyes_closed, [*result.faces, *unseen]))
    present = [person for person in result.people if _is_in(rule.zone, person.box)]
    if len(present) < (rule.people_at_least or 1):
        return False
    return _any_of(_fits(rule, person, result) for person in present)


def is_on(stage: str, settings: PipelineSettings) -> bool:
    """Whether a stage gives what rules need of it."""
    return bool(getattr(settings, stage).enabled) and (stage != "faces" or settings.faces.eyes)


def _is_about_people(rule: Rule) -> bool:
    """An action alone may be the whole scene's, and closed eyes alone need only a face."""
    return bool(rule.posture or rule.people_at_least or rule.zone or (rule.action and rule.eyes_closed))


def _any_of(verdicts: Iterable[bool | None]) -> bool | None:
    given = set(verdicts)
    return True if True in given else None if None in given else False


def _has_eyes_closed(face: Face | None) -> bool | None:
    return max(face.eyes_open) < _CLOSED_EYES if face and face.eyes_open else None


def _is_done(label: str, result: Result) -> bool | None:
    """One person who rests does not make the scene idle."""
    if label != IDLE and any(one.action and one.action.label == label for one in result.people):
        return True
    return result.action.label == label if result.action else None


def _fits(rule: Rule, person: Person, result: Result) -> bool | None:
    verdicts: list[bool | None] = []
    if rule.posture:
        verdicts.append(person.posture == rule.posture if person.posture else None)
    if rule.action:
        # A model of whole scenes gives nobody an action of their own.
        action = person.action if any(one.action for one in result.people) else result.action
        verdicts.append(action.label == rule.action if action else None)
    if rule.eyes_closed:
        verdicts.append(
            _has_eyes_closed(next((face for face in result.faces if face.id == person.face_id), None))
        )
    return False if False in verdicts else None if None in verdicts else True


def _is_in(zone: tuple[Point, ...] | None, box: Box) -> bool:
    """By the box's middle, or by the point that it stands on."""
    if zone is None:
        return True
    left, top, width, height = box
    outline = np.array(zone, np.float32)
    rows = (top + height / 2, top + height - _EDGE_PX)
    return any(cv2.pointPolygonTest(outline, (left + width / 2, y), False) >= 0 for y in rows)
