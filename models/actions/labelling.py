"""Turns a series of decisions into a label that does not flicker."""

import math
from collections.abc import Sequence

import numpy as np

from evlive.drivers.packets import Floats

from .result import Action

IDLE, OTHER, FALL, LIE_DOWN = "idle", "other", "fall", "lie_down"

_MEMORY_S = 0.3
_KEEP_SHARE = 0.3
"""A label stays while it has this share of the score that it needed to take over."""
_DOUBT_US = 1_000_000
"""An action is unclear as it begins. It is not known for this long, before it is `other`."""
_DELIBERATE_US = 500_000
"""Lying down ends just as a fall does. Someone who has been at it for this long is not falling."""


class SteadyLabel:
    """Averages decisions over a short time, and makes it harder for a label to come than to stay."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.action: Action | None = None
        """None until a label has won, and for a while when the last one has faded."""
        self._labels = list(labels)
        # With no evidence every label is as likely, so one early decision does not settle it.
        self._scores = np.full(len(labels), 1 / len(labels))
        self._t_us: int | None = None
        self._label: str | None = None
        self._since_us = 0

    def update(self, probabilities: Floats, t_us: int, min_score: float) -> None:
        """Take a decision on the span that ends at `t_us`. A label needs `min_score` to take over."""
        if self._label == LIE_DOWN and t_us - self._since_us > _DELIBERATE_US:
            falling = probabilities * np.equal(self._labels, FALL)
            probabilities = probabilities - falling + falling.sum() * np.equal(self._labels, LIE_DOWN)
        self._since_us = t_us if self._t_us is None else self._since_us
        kept = 0.5 if self._t_us is None else math.exp((self._t_us - t_us) / 1e6 / _MEMORY_S)
        self._scores, self._t_us = kept * self._scores + (1 - kept) * probabilities, t_us
        if (label := self._choose(t_us, min_score)) != self._label:
            self._label, self._since_us = label, t_us
        self.action = Action(label, self._score(label), t_us) if label and label in self._labels else None

    def _choose(self, t_us: int, min_score: float) -> str | None:
        best = self._labels[self._scores.argmax()]
        if self._score(best) >= min_score:
            return best
        if self._label is None:
            return OTHER if t_us - self._since_us >= _DOUBT_US and best != IDLE else None
        is_kept = self._label == OTHER or self._score(self._label) >= _KEEP_SHARE * min_score
        return self._label if is_kept else None

    def _score(self, label: str) -> float:
        return float(self._scores[self._labels.index(label)]) if label in self._labels else 0.0
