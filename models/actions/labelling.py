"""Turns a series of decisions into a label that does not flicker."""

import math
from collections.abc import Sequence

import numpy as np

from evlive.drivers.packets import Floats

from ..results import Action

IDLE, OTHER = "idle", "other"

_MEMORY_S = 0.4
_KEEP_SHARE = 0.3
"""A label stays while it has this share of the score that it needed to take over."""


class SteadyLabel:
    """Averages decisions over a short time, and makes it harder for a label to come than to stay."""

    def __init__(self, labels: Sequence[str], min_score: float) -> None:
        self.action: Action | None = None
        self._labels, self._min_score = list(labels), min_score
        # With no evidence every label is as likely, so one early decision does not settle it.
        self._scores = np.full(len(labels), 1 / len(labels))
        self._t_us: int | None = None
        self._label = IDLE

    def update(self, probabilities: Floats, t_us: int) -> None:
        kept = 0.5 if self._t_us is None else math.exp((self._t_us - t_us) / 1e6 / _MEMORY_S)
        self._scores, self._t_us = kept * self._scores + (1 - kept) * probabilities, t_us
        self._label = label = self._choose()
        self.action = Action(label, self._score(label), t_us) if label in self._labels else None

    def _choose(self) -> str:
        best = self._labels[self._scores.argmax()]
        if self._score(best) >= self._min_score:
            return best
        # An action is unclear as it begins, and should not pass through `other` on its way from `idle`.
        share = _KEEP_SHARE if self._label != IDLE else _KEEP_SHARE / 10
        return self._label if self._score(self._label) >= share * self._min_score else OTHER

    def _score(self, label: str) -> float:
        return float(self._scores[self._labels.index(label)]) if label in self._labels else 0.0
