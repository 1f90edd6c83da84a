"""Compares reported people with labelled ones."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from evlive.drivers.packets import Floats
from evlive.models.people import Person
from evlive.models.people.detector import left_first
from evlive.models.people.result import POSTURES
from evlive.models.tracking.boxes import Box, iou

from .labels import Labels

MATCH_IOU = 0.5
_EXCUSED_IOU = 0.3
_JOINT_TOLERANCE = 0.2  # of the torso


def box_of(corners: Floats) -> Box:
    """From x0, y0, x1, y1, measured from the image's corner, to a result's box."""
    x0, y0, x1, y1 = corners.tolist()
    return x0 - 0.5, y0 - 0.5, x1 - x0, y1 - y0


def share(flags: Sequence[bool]) -> float | None:
    """None if there are none."""
    return round(float(np.mean(flags)), 4) if len(flags) else None


@dataclass
class Scores:
    """Gathers moments. The torso is the longer diagonal from a shoulder to a hip."""

    _claims: list[tuple[float, bool]] = field(default_factory=list)
    _found: list[bool] = field(default_factory=list)
    _joints: list[bool] = field(default_factory=list)
    _postures: list[bool] = field(default_factory=list)

    def add(self, people: Sequence[Person], labels: Labels) -> None:
        """Score one moment."""
        unfound, excused = list(labels[labels["wanted"]]), labels["box"][~labels["wanted"]]
        for person in sorted(people, key=lambda person: -person.score):
            overlaps = [iou(person.box, box_of(label["box"])) for label in unfound]
            if overlaps and max(overlaps) >= MATCH_IOU:
                self._claims.append((person.score, True))
                self._compare(person, unfound.pop(int(np.argmax(overlaps))))
            elif not any(iou(person.box, box_of(box)) >= _EXCUSED_IOU for box in excused):
                self._claims.append((person.score, False))
        self._found += [False] * len(unfound)

    def summary(self) -> dict[str, float | None]:
        """Joints and postures are those of the people who were found."""
        right = np.array(
            [is_right for _, is_right in sorted(self._claims, key=lambda claim: -claim[0])], bool
        )
        precision = np.maximum.accumulate((np.cumsum(right) / np.arange(1, len(right) + 1))[::-1])[::-1]
        return {
            "people": len(self._found),
            "ap50": round(float(precision[right].sum()) / len(self._found), 4) if self._found else None,
            "recall": share(self._found),
            "precision": share(right.tolist()),
            "joints_right": share(self._joints),
            "postures_right": share(self._postures),
        }

    def _compare(self, person: Person, label: np.void) -> None:
        self._found.append(True)
        if label["posture"] >= 0:
            self._postures.append(person.posture == POSTURES[label["posture"]])
        order = left_first(label["joints"])
        joints, seen = label["joints"][order] - 0.5, label["seen"][order]
        torso_px = np.linalg.norm(joints[[1, 2]] - joints[[8, 7]], axis=1).max()
        if np.isfinite(torso_px):
            errors_px = np.linalg.norm(np.array(person.joints)[:, :2] - joints, axis=1)
            self._joints += (errors_px[seen] <= _JOINT_TOLERANCE * torso_px).tolist()
