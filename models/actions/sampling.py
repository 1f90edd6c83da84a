"""Iterative greedy sampling (IGS): picks the few frames of a span that say the most."""

from collections.abc import Sequence

import numpy as np

from .activity import Activity

_RELEVANCE, _QUALITY, _UNIFORMITY, _DIVERSITY = 1.0, 0.3, 1.0, 0.5


def greedy_keyframes(frames: Sequence[Activity], count: int) -> list[int]:
    """The indices of `count` keyframes, in order. Some repeat if there are too few frames.

    A frame's own worth is its relevance and quality. After the first pick, frames also score for being far
    from the picked ones in time (uniformity) and in looks (diversity).
    """
    relevance = np.sqrt([frame.relevance for frame in frames])
    quality = np.array([frame.quality for frame in frames])
    worth = _RELEVANCE * relevance / (relevance.max() + 1e-6) + _QUALITY * quality / (quality.max() + 1e-6)
    thumbnails = np.array([frame.thumbnail for frame in frames])
    unlikeness = 1 - thumbnails @ thumbnails.T
    index = np.arange(len(frames))
    apartness = np.minimum(abs(index - index[:, None]) / max(1, len(frames) / count), 1)

    picks = [int(worth.argmax())]
    while len(picks) < min(count, len(frames)):
        score = (
            worth + _UNIFORMITY * apartness[picks].min(axis=0) + _DIVERSITY * unlikeness[picks].min(axis=0)
        )
        score[picks] = -np.inf
        picks.append(int(score.argmax()))
    return sorted(np.resize(picks, count).tolist())


def uniform_keyframes(frames: Sequence[Activity], count: int) -> list[int]:
    """Evenly spaced frames: what IGS is measured against."""
    return [int((index + 0.5) * len(frames) / count) for index in range(count)]
