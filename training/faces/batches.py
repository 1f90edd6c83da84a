"""Random crops of the snapshots, with what the networks should say about them."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from evlive.drivers.errors import ModelError
from evlive.drivers.packets import Floats, Image
from evlive.models.faces.contracts import DetectorContract, LandmarkContract
from evlive.models.faces.crops import crop_into
from evlive.models.faces.geometry import MIRRORED_ORDER, box_of
from evlive.models.tracking.boxes import Box, iou

from .snapshots import LEVELS_PER_EVENT, Snapshot

Place = tuple[int, float, float, float]
"""A snapshot's number, and the centre and longer side of a face that may be there."""

_MAX_FACES = 8
_NO_FACE_IOU = 0.25
_MIN_LOOKALIKE_PX = 14


class Sampler:
    """Draws the batches of both networks, and remembers the places that fooled them."""

    def __init__(self, snapshots: list[Snapshot], seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.snapshots = snapshots
        self.boxes = [[box_of(points) for points in snapshot.labels["points"]] for snapshot in snapshots]
        self.faces = [
            (number, int(index))
            for number, snapshot in enumerate(snapshots)
            for index in np.flatnonzero(~snapshot.labels["ignored"])
        ]
        if not self.faces:
            raise ModelError("no labelled face shows on the surface; check the labels' times and coordinates")
        self.lookalikes: deque[Place] = deque(maxlen=8000)
        """Places that a network took for a face. The oldest are forgotten."""

    def landmark_batch(self, contract: LandmarkContract, size: int) -> tuple[list[Image], list[Place]]:
        """The arguments of `LandmarkNet.loss`, and each crop's place. Points are shares of a crop."""
        crops = np.empty((size, 2, contract.crop_px, contract.crop_px), np.float32)
        points = np.zeros((size, 9, 2), np.float32)
        weights, is_face, pose_weights = np.zeros((3, size), np.float32)
        poses = np.zeros((size, 3), np.float32)
        # Most crops are as well placed as a tracked face's, and some as badly as a detection's.
        errors = self.rng.standard_normal((size, 3)) * self.rng.choice(
            [0.04, 0.12], (size, 1), p=[0.65, 0.35]
        )
        places = []
        for row, (right, down, larger) in enumerate(errors.clip(-0.28, 0.28).tolist()):
            if row < 0.68 * size:
                number, index = self.faces[self.rng.integers(len(self.faces))]
                _, x, y, side = place_of(number, self.boxes[number][index])
                label = self.snapshots[number].labels[index]
                points[row], weights[row], is_face[row] = label["points"], label["landmark_weight"], 1
                poses[row], pose_weights[row] = label["pose_deg"], label["pose_weight"]
            else:
                number, x, y, side = self._faceless_place()
            places.append((number, x + right * side, y + down * side, side * np.exp(larger)))
            self._crop(crops[row], places[-1], contract.face_share)
        geometry = np.array(places, np.float32)[:, None, 1:]
        points = (points - geometry[:, :, :2]) / geometry[:, :, 2:] * np.float32(
            contract.face_share
        ) + np.float32(0.5)
        mirrored = self._vary(crops) & (is_face > 0)
        points[mirrored] = points[mirrored][:, MIRRORED_ORDER] * (-1, 1) + (1, 0)
        poses[mirrored] *= np.array([-1, 1, -1], np.float32)
        return [crops, points, weights, is_face, poses, pose_weights], places

    def detector_batch(
        self, contract: DetectorContract, crop_px: int, size: int
    ) -> tuple[Image, Image, NDArray[np.bool_], NDArray[np.bool_]]:
        """Crops, their faces' centres and sizes, which faces must be found, and which may be."""
        crops = np.empty((size, 2, crop_px, crop_px), np.float32)
        faces = np.zeros((size, _MAX_FACES, 4), np.float32)
        visible = np.zeros((size, _MAX_FACES), bool)
        for row in range(size):
            if row < 0.6 * size:
                number, index = self.faces[self.rng.integers(len(self.faces))]
                _, x, y, side = place_of(number, self.boxes[number][index])
            else:
                number, x, y, side = self._faceless_place()
            step_px = side / contract.min_face_px / 2 ** self.rng.uniform(-0.1, contract.octaves + 0.1)
            x, y = (x, y) + self.rng.uniform(-0.25, 0.25, 2) * crop_px * step_px
            self._crop(crops[row], (number, x, y, crop_px * step_px), 1.0)
            for index, (left, top, width, height) in enumerate(self.boxes[number][:_MAX_FACES]):
                faces[row, index] = (
                    np.array([left + width / 2 - x, top + height / 2 - y, width, height]) / step_px
                )
                visible[row, index] = not self.snapshots[number].labels[index]["ignored"]
        faces[self._vary(crops), :, 0] *= -1
        octave = np.log2(faces[:, :, 2:].max(axis=2).clip(1e-3) / contract.min_face_px)
        beyond = np.maximum(-octave, octave - contract.octaves)
        inside = (np.abs(faces[:, :, :2]) + 0.3 * faces[:, :, 2:] < crop_px / 2).all(axis=2)
        faces[:, :, :2] += crop_px / 2
        return crops, faces, visible & inside & (beyond < 0.11), beyond < 0.9

    def remember_lookalike(self, place: Place) -> None:
        """Show this place again as a negative, unless a face is there or it is tiny."""
        if place[3] >= _MIN_LOOKALIKE_PX and self._is_faceless(place):
            self.lookalikes.append(place)

    def _faceless_place(self) -> Place:
        """A lookalike, or somewhere busy."""
        if len(self.lookalikes) > 500 and self.rng.random() < 0.8:
            return self.lookalikes[self.rng.integers(len(self.lookalikes))]
        while True:
            number = int(self.rng.integers(len(self.snapshots)))
            activity = self.snapshots[number].planes[1]
            y, x = self.rng.integers(activity.shape, size=(self.rng.integers(1, 12), 2)).T
            busiest = activity[y, x].argmax()
            side = 24 * (min(activity.shape) / 24) ** (self.rng.random() ** 1.5)
            if self._is_faceless(place := (number, float(x[busiest]), float(y[busiest]), side)):
                return place

    def _is_faceless(self, place: Place) -> bool:
        number, x, y, side = place
        box = (x - 0.4 * side, y - 0.5 * side, 0.8 * side, side)
        return all(iou(box, face) < _NO_FACE_IOU for face in self.boxes[number])

    def _crop(self, crop: Image, place: Place, face_share: float) -> None:
        number, x, y, side = place
        span_px = float(side / face_share)
        planes: Floats = self.snapshots[number].planes  # type: ignore[assignment]
        crop_into(crop, planes, float(x - span_px / 2), float(y - span_px / 2), span_px / crop.shape[2])

    def _vary(self, crops: Image) -> NDArray[np.bool_]:
        """Change gain and sign, blank some parts, and mirror half of the crops. Returns which those are."""
        count, _, _, side = crops.shape
        gains = (
            np.exp(self.rng.normal(0, 0.4, (count, 1)) + self.rng.normal(0, 0.1, (count, 2)))
            / LEVELS_PER_EVENT
        )
        gains[:, 0] *= self.rng.choice([-1, 1], count, p=[0.15, 0.85])  # some sensors swap the polarities
        crops *= gains.astype(np.float32)[:, :, None, None]
        for row in np.flatnonzero(self.rng.random(count) < 0.15):
            (left, top), (width, height) = (
                self.rng.integers(side, size=2),
                self.rng.integers(side // 8, side // 3, 2),
            )
            crops[row, :, top : top + height, left : left + width] *= self.rng.uniform(0, 0.3)
        mirrored = np.asarray(self.rng.random(count) < 0.5)
        crops[mirrored] = crops[mirrored, :, :, ::-1]
        return mirrored


def place_of(number: int, box: Box) -> Place:
    """The place of a box in snapshot `number`."""
    left, top, width, height = box
    return number, left + width / 2, top + height / 2, max(width, height)
