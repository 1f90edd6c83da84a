"""Reads a user's model's first output as classes, boxes or keypoints, in sensor pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from evlive.drivers.packets import Floats

from .result import LabelledBox, ScoredLabel
from .settings import CustomSettings

MAX_CLASSES_SENT, MAX_BOXES_SENT = 5, 300
_MAX_CANDIDATES = 3000
_MANY_ROWS = 100
"""So many are boxes rather than classes, unless there are more columns still."""

LAYOUTS = {
    "classes": "[1, classes]",
    "boxes": "[1, 4 + classes, candidates] or [1, 300, 6]",
    "keypoints": "[1, points, 2] or [1, points, 3]",
}


def fits(output: str, shape: Sequence[int | None], labels: Sequence[str] | None) -> bool:
    """Whether a tensor has the layout of that kind of `output`. None is a size that only a run will tell."""
    match output, tuple(shape):
        case "classes", (1 | None, classes):
            return classes is None or (classes == len(labels) if labels else classes > 0)
        case "boxes", (1 | None, rows, columns):
            if rows is None or _is_finished(shape, labels):
                return True
            is_transposed = columns is not None and rows > max(columns, _MANY_ROWS)  # as YOLOv5's is
            return rows == 4 + len(labels) if labels else rows > 4 and not is_transposed
        case "keypoints", (1 | None, _, 2 | 3 | None):
            return True
    return output == "raw"


@dataclass
class OutputReader:
    """`scale` is the sensor's width and height over those of the model's input."""

    labels: Sequence[str] | None
    scale: tuple[float, float]
    gives_logits: bool = False

    def classes(self, tensor: Floats) -> tuple[ScoredLabel, ...]:
        """A model gives probabilities, unless it has ever given a value below 0 or above 1."""
        scores = tensor[0].astype(float)
        self.gives_logits |= bool(scores.min() < 0 or scores.max() > 1)
        if self.gives_logits:
            # One logit is a yes or a no, so it competes with zero.
            scores = np.exp(scores - np.logaddexp.reduce(scores if len(scores) > 1 else [*scores, 0.0]))
        best = np.argsort(-scores, kind="stable")[:MAX_CLASSES_SENT].tolist()
        return tuple(ScoredLabel(self._label(index), round(float(scores[index]), 4)) for index in best)

    def boxes(self, tensor: Floats, settings: CustomSettings) -> tuple[LabelledBox, ...]:
        """The boxes that score enough, less those that a better one with the same label covers."""
        corners, sizes, scores, classes = _candidates(tensor, self.labels)
        likely = np.flatnonzero(scores >= settings.min_score)
        likely = likely[np.argsort(-scores[likely], kind="stable")[:_MAX_CANDIDATES]]
        boxes = np.hstack([corners[likely] * self.scale, sizes[likely] * self.scale]).round(2).tolist()
        scores, classes = scores[likely].tolist(), classes[likely].astype(int).tolist()
        kept = cv2.dnn.NMSBoxesBatched(boxes, scores, classes, 0, settings.max_iou) if boxes else []
        return tuple(
            LabelledBox(self._label(classes[index]), round(scores[index], 4), tuple(boxes[index]))
            for index in sorted(kept)[:MAX_BOXES_SENT]
        )

    def keypoints(self, tensor: Floats) -> tuple[tuple[float, float, float], ...]:
        """A model that gives no scores is taken to be sure."""
        points = (tensor[0, :, :2].astype(float) * self.scale).round(2).tolist()
        scores = tensor[0, :, 2].tolist() if tensor.shape[2] == 3 else [1.0] * len(points)
        return tuple((x, y, round(score, 4)) for (x, y), score in zip(points, scores, strict=True))

    def _label(self, index: int) -> str:
        return self.labels[index] if self.labels and 0 <= index < len(self.labels) else str(index)


def _candidates(tensor: NDArray[Any], labels: Sequence[str] | None) -> tuple[NDArray[Any], ...]:
    """Each one's top left corner, size, score and class."""
    if _is_finished(tensor.shape, labels):
        rows = tensor[0]
        return rows[:, :2], rows[:, 2:4] - rows[:, :2], rows[:, 4], rows[:, 5]
    centres, sizes, scores = np.split(tensor[0].T, [2, 4], axis=1)
    return centres - sizes / 2, sizes, scores.max(axis=1), scores.argmax(axis=1)


def _is_finished(shape: Sequence[int | None], labels: Sequence[str] | None) -> bool:
    """An export with suppression inside has rows of two corners, a score and a class."""
    _, rows, columns = shape
    return columns == 6 and (rows != 4 + len(labels) if labels else (rows or 0) >= _MANY_ROWS)
