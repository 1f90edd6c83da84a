"""Cuts samples into batches, each time in another way."""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from evlive.drivers.packets import Floats, Image
from evlive.models.people.contract import PLANES

from ..loop import DEVICE
from ..scenes.chance import Rng, log_uniform, pick
from .labels import LABEL
from .samples import VALUE_OF_BYTE, Sample

_SHAPES = ((96, 96), (96, 96), (96, 80), (96, 80), (112, 112), (96, 128))
_POSTURE_WEIGHTS = np.array([0.6, 1.3, 1.9, 1.3])  # the last is for none
_MOST_PEOPLE = 6
_SMALLEST_PX, _LEAST_EVENTS = 17, 40  # with less, a person is a smudge like any other


class Batch(NamedTuple):
    """Labels are [images, people, ...], padded with people who are not `present`."""

    planes: Tensor
    boxes: Tensor
    joints: Tensor
    postures: Tensor
    present: Tensor
    wanted: Tensor
    complete: Tensor


class Batches:
    """Draws samples at random, and more often those in which the network last found a false person."""

    def __init__(self, samples: list[Sample], size: int) -> None:
        self._samples, self._size = samples, size
        self._usual = np.array([_usual_weight(sample.people) for sample in samples])
        self._weights = self._usual.copy()
        # Light on detail, so that one can lie over another sample and hide nobody.
        self._overlays = [s for s in samples if s.complete and len(s.packed) < 200 * s.width]
        self._drawn = np.zeros(0, int)

    def draw(self, rng: Rng) -> Batch:
        """A batch of one random shape."""
        bounds = self._weights.cumsum()
        self._drawn = bounds.searchsorted(rng.uniform(0, bounds[-1], self._size))
        height, width = pick(rng, _SHAPES)
        planes, labels = (
            np.empty((self._size, height, width, PLANES), np.float32),
            np.zeros((self._size, _MOST_PEOPLE), LABEL),
        )
        for row, index in enumerate(self._drawn):
            planes[row], people = _crop(rng, self._samples[index], width, height)
            if self._overlays and rng.random() < 0.3:
                overlay, others = _crop(rng, pick(rng, self._overlays), width, height)
                if rng.random() < 0.25:  # what the surface keeps of anything, long after, is nobody
                    overlay[..., 2:] *= rng.uniform(0, 0.01)
                    planes[row] += overlay * (not _overlap(people["box"], others["box"]))
                elif not _overlap(people["box"], others["box"]):
                    planes[row] += overlay
                    people = np.concatenate([people, others])
            labels[row, : len(people)] = people[:_MOST_PEOPLE]
        complete = [self._samples[index].complete for index in self._drawn]
        columns = (
            labels["box"],
            labels["joints"],
            labels["posture"].astype(int),
            labels["box"].any(axis=2),
            labels["wanted"],
            complete,
        )
        images = torch.from_numpy(planes).permute(0, 3, 1, 2)
        return Batch(
            images.to(DEVICE), *(torch.from_numpy(np.array(column)).to(DEVICE) for column in columns)
        )

    def note(self, false_scores: Tensor) -> None:
        """Take the highest false score on each image of the last batch."""
        self._weights[self._drawn] = self._usual[self._drawn] + 4 * false_scores.cpu().numpy() ** 2


def _usual_weight(people: NDArray[np.void]) -> float:
    """Most people stand with their limbs hanging, and a model soon takes that for granted."""
    if not len(wanted := people[people["wanted"]]):
        return 0.7
    joints = wanted["joints"]
    # The torso's two diagonals; from each wrist to its hip; and between the ankles.
    lengths = np.linalg.norm(joints[:, [1, 2, 5, 6, 11]] - joints[:, [8, 7, 7, 8, 12]], axis=2)
    reach = np.nan_to_num(lengths[:, 2:].max(axis=1) / (1 + lengths[:, :2].max(axis=1)))
    return float(np.maximum(_POSTURE_WEIGHTS[wanted["posture"]], (1.4 * reach).clip(max=2)).max())


def _crop(rng: Rng, sample: Sample, width: int, height: int) -> tuple[Image, NDArray[np.void]]:
    stored, people = sample.planes(), sample.people.copy()
    whole, size = np.array(stored.shape[1::-1]), np.array([width, height])
    zoom, center = log_uniform(rng, 0.68, 1.15), rng.uniform(0, whole)
    if people["wanted"].any() and (rng.random() < 0.9 or not sample.complete):
        box = pick(rng, list(people["box"][people["wanted"]]))
        if rng.random() < 0.3:
            zoom = min(2.5, rng.uniform(55, 95) / (box[2:] - box[:2]).max())
        center = (box[:2] + box[2:]) / 2 + rng.normal(0, (0.2, 0.1)) * size / zoom
    elif rng.random() < 0.3:
        zoom, center = rng.uniform(1, 2), rng.uniform(0.3 * whole, 0.7 * whole)
    span = np.minimum(np.rint(size / zoom * (log_uniform(rng, 0.87, 1.15), 1)), whole)
    span = np.rint(np.minimum(span, span[::-1] * size / size[::-1] * 1.2)).astype(int)
    left, top = corner = np.rint(center - span / 2).clip(0, whole - span).astype(int)
    values = cv2.LUT(
        stored[top : top + span[1], left : left + span[0]],
        VALUE_OF_BYTE * np.float32(log_uniform(rng, 0.5, 2)),
    )
    planes = np.asarray(cv2.resize(values, (width, height)), np.float32)
    corners, joints = (
        (points - corner) * size / span for points in (people["box"].reshape(-1, 2, 2), people["joints"])
    )
    if rng.random() < 0.5:
        planes = np.asarray(cv2.flip(planes, 1))
        corners[..., 0], joints[..., 0] = width - corners[:, ::-1, 0], width - joints[..., 0]
    if rng.random() < 0.5:
        planes.reshape(-1)[::2] *= -1

    corners = corners.clip(0, size)
    sides = corners[:, 1] - corners[:, 0]
    seen = people["seen"] & ((joints >= 0) & (joints < size)).all(axis=2)
    shows = seen[:, 0] | (seen[:, [1, 2, 7, 8]].sum(axis=1) >= 2) | np.isnan(joints).all(axis=(1, 2))
    people["wanted"] &= shows & (sides.max(axis=1) >= _SMALLEST_PX)
    counts = [planes[y0:y1, x0:x1, -1].sum() for x0, y0, x1, y1 in corners.reshape(-1, 4).astype(int)]
    people["wanted"] &= np.array(counts) >= _LEAST_EVENTS
    people["box"], people["joints"] = corners.reshape(-1, 4), joints
    return planes, people[sides.min(axis=1) > 1]


def _overlap(boxes: Floats, others: Floats) -> bool:
    low, high = np.maximum(boxes[:, None, :2], others[:, :2]), np.minimum(boxes[:, None, 2:], others[:, 2:])
    return bool((high - low > 4).all(axis=2).any())
