"""Compares results with labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from evlive.models.faces import Face
from evlive.models.faces.geometry import LANDMARKS, box_of
from evlive.models.tracking.boxes import iou

from .labels import Label

_MATCH_IOU = 0.5
_IGNORED_IOU = 0.3
LARGE_FACE_PX = 64


@dataclass
class Scores:
    """Gathers moments; NME is the mean landmark distance over the longer side of the true box."""

    moments: int = 0
    moments_with_false_face: int = 0
    _claims: list[tuple[float, bool]] = field(default_factory=list)
    _truths: list[tuple[float, bool, float]] = field(default_factory=list)
    """Each true face's size, whether it was found, and its landmark error or NaN."""

    def add(self, faces: Sequence[Face], labels: Sequence[Label]) -> None:
        """Score one moment."""
        unfound = [label for label in labels if not label.ignored]
        false_faces = 0
        for face in sorted(faces, key=lambda face: -face.score):
            overlaps = [iou(face.box, box_of(label.points)) for label in unfound]
            if overlaps and max(overlaps) >= _MATCH_IOU:
                label = unfound.pop(int(np.argmax(overlaps)))
                size_px = max(box_of(label.points)[2:])
                error = np.linalg.norm(face.landmarks - label.points[:LANDMARKS], axis=1).mean() / size_px
                self._claims.append((face.score, True))
                self._truths.append((size_px, True, error if label.landmark_weight else np.nan))
            elif not any(
                label.ignored and iou(face.box, box_of(label.points)) >= _IGNORED_IOU for label in labels
            ):
                self._claims.append((face.score, False))
                false_faces += 1
        self._truths += [(max(box_of(label.points)[2:]), False, np.nan) for label in unfound]
        self.moments += 1
        self.moments_with_false_face += false_faces > 0

    def summary(self) -> dict[str, float | None]:
        """The figures so far. One that has no cases is None."""
        size_px, found, error = np.array(self._truths).reshape(-1, 3).T
        large = size_px >= LARGE_FACE_PX
        return {
            "faces": len(size_px),
            "map50": self._average_precision(),
            "recall_large": _mean(found[large]),
            "recall_small": _mean(found[~large]),
            "nme_large": _mean(error[large]),
            "nme_small": _mean(error[~large]),
            "false_face_share": round(self.moments_with_false_face / self.moments, 4)
            if self.moments
            else None,
        }

    def _average_precision(self) -> float | None:
        """The area under the whole precision-recall curve, with precision made monotonic."""
        if not self._truths:
            return None
        right = np.array(
            [is_right for _, is_right in sorted(self._claims, key=lambda claim: -claim[0])], bool
        )
        precision = np.cumsum(right) / np.arange(1, len(right) + 1)
        return round(float(np.maximum.accumulate(precision[::-1])[::-1][right].sum()) / len(self._truths), 4)


def _mean(values: np.ndarray) -> float | None:
    known = values[~np.isnan(values)]
    return round(float(known.mean()), 4) if len(known) else None
