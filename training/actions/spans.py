"""Draws labelled spans from footage, as the daemon would see them at some moment."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from evlive.drivers.packets import Floats, Image
from evlive.models.actions.clips import main_mover
from evlive.models.actions.frames import POINTS, SPAN_FRAMES
from evlive.models.actions.labelling import IDLE, OTHER
from evlive.models.actions.recognizer import FEWEST_FRAMES, RECENT_FRAMES
from evlive.models.actions.trails import joint_features

from ..scenes.chance import Rng, log_uniform, pick
from .examples import Example, cut_example
from .footage import ACTIVITY_OF_BYTE, Footage
from .mistracking import mistracked
from .takes import LABELS

_EMPHASIS = {
    **dict.fromkeys(("walk", "jump", "wave", "cross_arms", "push", "punch"), 1.9),
    **dict.fromkeys(("sit_down", "stand_up", "bend", "throw", "kick", "fall", "point", "turn_around"), 1.3),
    **dict.fromkeys(
        ("drink", "phone", "lunge", "stretch", "crawl", "hand_over", "approach", "depart", "get_up"), 0.65
    ),
}
"""What is drawn more often is preferred in doubt."""
_CLEAR_CELLS = 24  # smaller people teach less
_NEAR = 1.85  # in spans of a person's joints
_WALKS = [LABELS.index(label) for label in ("approach", "depart")]
_STIRRING = 0.6  # the activity above which something is taken to move
_NOBODY_SHARE, _UNFOLLOWED_SHARE, _CLUTTERED_SHARE = 0.04, 0.14, 0.12
_LIE_DOWN, _UNCLEAR_FRAMES = LABELS.index("lie_down"), 14


class Spans:
    """Every moment of every person in some footage. Rare labels are drawn more often than they occur."""

    def __init__(self, clips: Sequence[Footage]) -> None:
        self._empty = [clip for clip in clips if not len(clip.joints)]
        self._clips = clips = [clip for clip in clips if len(clip.joints)]
        # All people's frames in a row, with a gap of unknown ones before each person's.
        gap, parts = ((2 * SPAN_FRAMES, 0), (0, 0), (0, 0)), []
        for number, clip in enumerate(clips):
            for person, (own, labels) in enumerate(zip(clip.joints, clip.labels, strict=True)):
                other = clip.joints[1 - person] if len(clip.joints) > 1 else own * np.nan
                frames = np.arange(-2 * SPAN_FRAMES, len(own))
                codes = np.pad([LABELS.index(label) for label in labels], gap[0])
                both = [np.pad(joints, gap, constant_values=np.nan) for joints in (own, other)]
                parts.append((np.stack(both, axis=1), codes, frames, np.full(len(frames), number)))
        self._joints, self._labels, self._frames, self._clip_of = map(
            np.concatenate, zip(*parts, strict=True)
        )
        self._images = np.array([clip.activity.shape[:0:-1] for clip in clips], np.float32)

        apart = np.linalg.norm(np.subtract(*self._joints.mean(axis=2).swapaxes(0, 1)), axis=1)
        sizes = np.nan_to_num(np.ptp(self._joints[:, 0], axis=1).max(axis=1))
        self._near = apart < _NEAR * sizes
        self._labels[np.isin(self._labels, _WALKS) & ~self._near] = LABELS.index("walk")
        usable = np.isfinite(self._joints[:, 0, 0, 0]) & (self._frames >= FEWEST_FRAMES - 1)
        # Lying down begins as sitting down or bending does, and nobody could name it by then.
        usable &= (self._labels != _LIE_DOWN) | (np.roll(self._labels, _UNCLEAR_FRAMES) == _LIE_DOWN)
        counts = np.bincount(self._labels[usable], minlength=len(LABELS)) + 1.0
        worth = counts**-0.4 * [_EMPHASIS.get(label, 1.0) for label in LABELS]
        weights = usable * worth[self._labels] * (sizes / _CLEAR_CELLS).clip(0.3, 1)
        weights *= np.array([1 + 0.5 * clip.shaken for clip in clips])[self._clip_of]
        self._done = weights.cumsum() / weights.sum()
        self.shares = np.bincount(self._labels, weights, len(LABELS)) / weights.sum()
        """How often each label is drawn."""

    def examples(self, rng: Rng, count: int) -> list[Example]:
        """Crops for HSTS. A few have nobody in them, or are cut without knowing where the person is."""
        nobody = rng.binomial(count, _NOBODY_SHARE) if self._empty else 0
        rows = self._draw(rng, count - nobody)
        trails = mistracked(rng, self._joints[rows, 0], self._images[self._clip_of[rows[:, -1]]])
        examples = [self._of_nobody(rng) for _ in range(nobody)]
        for span, trail in zip(rows, trails, strict=True):
            kept = np.flatnonzero(self._frames[span] >= 0)[-pick(rng, (SPAN_FRAMES, RECENT_FRAMES)) :]
            clip = self._clips[self._clip_of[span[-1]]]
            activity = self._spoiled(rng, clip.activity[self._frames[span[kept]]])
            followed = len(clip.joints) > 1 or rng.random() > _UNFOLLOWED_SHARE
            label, joints = LABELS[self._labels[span[-1]]], self._joints[span[kept], 0]
            if followed:
                examples.append(cut_example(activity, trail[kept], label, joints))
            else:
                examples.append(cut_example(main_mover(activity), None, label, joints))
        return examples

    def joint_examples(self, rng: Rng, count: int) -> tuple[Image, NDArray[np.int64]]:
        """The joint model's input, and the labels' indices. Some who are alone are given a bystander."""
        rows = self._draw(rng, count)
        joints, last = self._joints[rows].swapaxes(1, 2), rows[:, -1]
        joints[~self._near[last], 1] = np.nan
        sizes = np.ptp(joints[:, 0, -1], axis=1).max(axis=1)[:, None, None, None] + 1
        places = joints[:, 0, -1:, 7:8]
        strangers = np.roll((joints[:, 0] - places) / sizes, 1, axis=0)
        strangers += rng.normal(0, (0.8, 0.1), (count, 1, 1, 2))
        joined = ~self._near[last] & (rng.random(count) < 0.12)
        joints[joined, 1] = (strangers * sizes + places)[joined]

        trails = np.full((count, 2, SPAN_FRAMES, POINTS, 2), np.nan, np.float32)
        there = np.isfinite(joints[..., 0, 0]).any(axis=2)
        images = self._images[self._clip_of[last]][:, None].repeat(2, axis=1)
        trails[there] = mistracked(rng, joints[there], images[there])
        trails[..., 0] *= rng.choice((-1, 1), (count, 1, 1, 1)) * rng.uniform(0.85, 1.15, (count, 1, 1, 1))
        return joint_features(trails), self._labels[last]

    def _draw(self, rng: Rng, count: int) -> NDArray[np.int64]:
        """[count, SPAN_FRAMES] rows, a little faster or slower. Lying down may be brisk, and no fall."""
        last = np.searchsorted(self._done, rng.random((count, 1)))
        speeds = np.exp(rng.normal(0, 0.12, last.shape).clip(-0.3, 0.3))
        speeds = np.where(self._labels[last] == _LIE_DOWN, rng.uniform(0.9, 1.9, last.shape), speeds)
        return np.asarray(last - np.rint(speeds * np.arange(SPAN_FRAMES)[::-1]).astype(int))

    def _of_nobody(self, rng: Rng) -> Example:
        shaken = rng.random() < 0.35
        clip = pick(rng, [clip for clip in self._empty if clip.shaken == shaken] or self._empty)
        stop = rng.integers(FEWEST_FRAMES, len(clip.activity) + 1)
        stored = clip.activity[:stop][-pick(rng, (SPAN_FRAMES, RECENT_FRAMES)) :]
        activity = _decoded(stored, pick(rng, (1, 1, log_uniform(rng, 0.1, 1))))
        lately = cv2.blur(activity[-10:].max(axis=0), (3, 3))
        label = OTHER if lately.max() > _STIRRING and not clip.shaken else IDLE
        if rng.random() < 0.7:
            return cut_example(main_mover(activity), None, label)
        # A thing that has been taken for a person.
        middle, height = np.array(cv2.minMaxLoc(lately)[3]) + rng.normal(0, 4, 2), rng.uniform(15, 55)
        trail: Floats = np.zeros((len(activity), POINTS, 2))
        trail[:, -2:] = middle + np.outer((-0.5, 0.5), (0.4 * height, height))
        return cut_example(activity, trail, label)

    def _spoiled(self, rng: Rng, stored: NDArray[np.uint8]) -> Image:
        """Fainter or brighter, and perhaps with the clutter of a scene in which nobody was."""
        if self._empty and rng.random() < _CLUTTERED_SHARE:
            clutter = pick(rng, self._empty)
            frames, rows, columns = shape = np.minimum(stored.shape, clutter.activity.shape)
            t, y, x = rng.integers(np.subtract(clutter.activity.shape, shape) + 1)
            part = clutter.activity[t : t + frames, y : y + rows, x : x + columns]
            own = stored[:frames, :rows, :columns]
            np.maximum(own, part if clutter.shaken else part // 3, out=own)
        return _decoded(stored, log_uniform(rng, 0.35, 1.15))


def _decoded(stored: NDArray[np.uint8], gain: float = 1.0) -> Image:
    return np.asarray(
        cv2.LUT(stored.reshape(len(stored), -1), ACTIVITY_OF_BYTE * np.float32(gain)), np.float32
    ).reshape(stored.shape)
