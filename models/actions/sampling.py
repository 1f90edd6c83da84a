"""Iterative greedy sampling (IGS): picks the few frames of a span that say the most."""

import cv2
import numpy as np

from evlive.drivers.packets import Image

_RELEVANCE, _QUALITY, _UNIFORMITY, _DIVERSITY = 1.0, 0.3, 1.0, 0.5
_THUMBNAIL_CELLS = 4


def greedy_keyframes(activity: Image, count: int) -> list[int]:
    """The indices of `count` keyframes of [frames, rows, columns], in order. Some repeat if frames are few.

    A frame's own worth is how much moved (relevance) and how sharply that stands out (quality). After the
    first pick, frames also score for being far from the picked ones in time (uniformity) and in looks
    (diversity).
    """
    frames, shrink = len(activity), 1 / _THUMBNAIL_CELLS
    rows, columns = (side - side % _THUMBNAIL_CELLS for side in activity.shape[1:])
    strip = activity[:, :rows, :columns].reshape(-1, columns)
    thumbnails = cv2.resize(strip, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA).reshape(
        frames, -1
    )
    energy = np.einsum("ij,ij->i", *[strip.reshape(frames, -1)] * 2)
    relevance, quality = np.sqrt(energy), energy / (thumbnails.sum(axis=1) * _THUMBNAIL_CELLS**2 + 1e-3)
    worth = _RELEVANCE * relevance / (relevance.max() + 1e-6) + _QUALITY * quality / (quality.max() + 1e-6)
    thumbnails = thumbnails / (np.linalg.norm(thumbnails, axis=1, keepdims=True) + 1e-6)
    unlikeness = 1 - thumbnails @ thumbnails.T
    index = np.arange(frames)
    apartness = np.minimum(abs(index - index[:, None]) / max(1, frames / count), 1)

    picks = [int(worth.argmax())]
    while len(picks) < min(count, frames):
        score = (
            worth + _UNIFORMITY * apartness[picks].min(axis=0) + _DIVERSITY * unlikeness[picks].min(axis=0)
        )
        score[picks] = -np.inf
        picks.append(int(score.argmax()))
    return sorted(np.resize(picks, count).tolist())
