"""Finds people in two looks: one at the whole image, and a closer, mirrored one at each candidate.

Somebody whose place is known needs only the closer look.
"""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from evlive.drivers.packets import Floats, Image

from ..network import SHIPPED_WEIGHTS, Network
from ..tracking.boxes import Box, intersection, iou
from .contract import BOX, JOINTS, SCORE, PeopleContract

PLAIN_SCORE = 0.85
"""Somebody who scores this is plain to see."""

_CANDIDATE_SCORE, _NEWCOMER_SCORE = 0.22, 0.4
_FOLLOWED_IOU = 0.4
_CLOSER_LOOKS = 3
_LEAST_SIDE_PX = 64
_CLOSE_PX, _CLOSE_SHARE = 96, 0.8  # the second look's side, and how much of it the person fills
_MOST_ZOOM = 2.5
_SAME_PERSON = 0.11  # the mean distance between two trunks, in body sizes
_TRUNK = np.eye(13)[[[0, 0], [1, 2], [7, 8]]].mean(axis=1)  # the head, and the middles of shoulders and hips
_LIMBS = np.eye(3)[np.repeat([0, 1, 2], (1, 6, 6))]  # which joints belong to the head, the arms and the legs
_OTHER_SIDE = np.array([0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11])


class Detector:
    """Runs a people model. Any thread may call it."""

    def __init__(self, path: Path | None, provider: str) -> None:
        self._network = Network(path or SHIPPED_WEIGHTS / "people.onnx", PeopleContract, provider)

    def search(self, image: Image, most: int, known: Sequence[Box] = ()) -> list[Floats]:
        """A row of the contract for each of `most` people or fewer, in pixels of the [y, x, plane] image.

        Faint candidates are kept only where they touch a `known` person's box.
        """
        size = np.array(image.shape[1::-1])
        rows = self._look(image, np.zeros(2, int), size, self._network.contract.height_px / size[1], False)
        people: list[Floats] = []
        while len(rows := rows[rows[:, SCORE] >= _CANDIDATE_SCORE]) and len(people) < most:
            first = _merged(rows, rows[0])
            rows = rows[~(_is_same(rows, rows[0]) | _is_same(rows, first))]
            if first[SCORE] >= _NEWCOMER_SCORE or any(intersection(_box(first), box) for box in known):
                people.append(first)
        for index in reversed(range(len(people))):
            # In a crowd, those who are plain to see go without.
            if people[index][SCORE] < PLAIN_SCORE or len(people) - index <= _CLOSER_LOOKS:
                people[index] = self._confirm(image, people[index])
        people = sorted(map(_with_left_first, people), key=lambda row: -row[SCORE])
        # Two candidates may have turned out to be one person.
        return [row for i, row in enumerate(people) if not (i and _is_same(np.array(people[:i]), row).any())]

    def follow(self, image: Image, known: Sequence[Box]) -> list[Floats] | None:
        """A row for the person in each of the `known` boxes, or None unless all of them are plain to see."""
        people = []
        for box in known:
            rows, _ = self._look_closer(image, box)
            plain = rows[rows[:, SCORE] >= PLAIN_SCORE]
            best = next((row for row in plain if iou(_box(row), box) >= _FOLLOWED_IOU), None)
            if best is None:
                return None
            people.append(_with_left_first(_merged(rows, best)))
        return people

    def _confirm(self, image: Image, first: Floats) -> Floats:
        rows, zoom = self._look_closer(image, _box(first))
        alike = rows[_is_same(rows, first, 1.5)]
        if not len(alike):
            return np.concatenate([[0.0], first[1:]])
        second = _merged(rows, alike[0])
        # The closer look is worth more, as far as it is closer.
        share = min(0.5 * zoom, 0.85)
        both = first + share * (_with_sides_like(second[None], first)[0] - first)
        both[SCORE] = np.sqrt(first[SCORE] * second[SCORE])
        return np.asarray(both)

    def _look_closer(self, image: Image, box: Box) -> tuple[Floats, float]:
        """The rows for a box and its surroundings, and how many times those fit into the image's height."""
        (left, top, width, height), size = box, np.array(image.shape[1::-1])
        side = max(max(width, height) / _CLOSE_SHARE, _CLOSE_PX / _MOST_ZOOM)
        across = min(max(width + side / 3, side * _LEAST_SIDE_PX / _CLOSE_PX), side)
        span = np.minimum((round(across), round(side)), size)
        corner = np.rint((left + width / 2, top + height / 2) - span / 2).clip(0, size - span).astype(int)
        return self._look(image, corner, span, _CLOSE_PX / span[1], True), size[1] / span[1]

    def _look(self, image: Image, corner: Floats, span: Floats, zoom: float, mirrored: bool) -> Floats:
        """The model's rows for a part of the image, best first, in the image's pixels."""
        multiple = self._network.contract.side_multiple
        size = multiple * np.rint((span * zoom).clip(_LEAST_SIDE_PX) / multiple).clip(1).astype(int)
        part = cv2.resize(
            image[corner[1] : corner[1] + span[1], corner[0] : corner[0] + span[0]], size.tolist()
        )
        planes = np.array(cv2.split(cv2.flip(part, 1) if mirrored else part), np.float32)
        rows = self._network(planes[None])[0][0].astype(float)
        scale, origin = span / size * (-1 if mirrored else 1, 1), corner + span * (mirrored, 0)
        rows[:, BOX] = np.sort((rows[:, BOX].reshape(-1, 2, 2) * scale + origin), axis=1).reshape(-1, 4)
        rows[:, JOINTS] = (_joints(rows) * (*scale, 1) + (*origin, 0)).reshape(rows[:, JOINTS].shape)
        return np.asarray(rows[np.argsort(-rows[:, SCORE], kind="stable")])


def left_first(joints: Floats) -> NDArray[np.int64]:
    """The order of [13, 2 or 3] joints that puts first the arm, and the leg, that lie further left."""
    upper_x = joints[1:, 0].reshape(2, 3, 2)[:, :2].sum(axis=1)
    return np.where(
        np.repeat([False, *(upper_x[:, 0] > upper_x[:, 1])], (1, 6, 6)), _OTHER_SIDE, np.arange(13)
    )


def _with_left_first(row: Floats) -> Floats:
    joints = _joints(row)
    return np.concatenate([row[: JOINTS.start], joints[left_first(joints)].ravel()])


def _box(row: Floats) -> Box:
    x0, y0, x1, y1 = row[BOX].tolist()
    return x0, y0, x1 - x0, y1 - y0


def _joints(rows: Floats) -> Floats:
    return rows[..., JOINTS].reshape(*rows.shape[:-1], len(_OTHER_SIDE), 3)


def _with_sides_like(rows: Floats, model: Floats) -> Floats:
    """The rows, with left and right exchanged for the limbs that then lie closer to the model's."""
    joints, wanted = _joints(rows), _joints(model)[:, :2]
    crossed = joints[:, _OTHER_SIDE]
    gains = (abs(joints[..., :2] - wanted) - abs(crossed[..., :2] - wanted)).sum(axis=2) @ _LIMBS @ _LIMBS.T
    ordered = np.where(gains[..., None] > 0, crossed, joints)
    return np.concatenate([rows[:, : JOINTS.start], ordered.reshape(len(rows), -1)], axis=1)


def _is_same(rows: Floats, row: Floats, tolerance: float = 1.0) -> NDArray[np.bool_]:
    """By their heads and the middles of their shoulders and hips. The boxes of two who embrace are alike."""
    apart, (x0, y0, x1, y1) = _TRUNK @ _joints(rows - row), row[BOX].tolist()
    distances = np.hypot(apart[..., 0], apart[..., 1]).sum(axis=1) / len(_TRUNK)
    return np.asarray(distances <= tolerance * _SAME_PERSON * max(x1 - x0, y1 - y0, 1))


def _merged(rows: Floats, best: Floats) -> Floats:
    """The mean of the rows on the same person as `best`, with its score."""
    alike = _with_sides_like(rows[_is_same(rows, best)], best)
    weights = alike[:, SCORE] ** 2 + 1e-9
    mean: Floats = weights @ alike / weights.sum()
    mean[SCORE] = best[SCORE]
    return mean
