"""Draws shots at random from one split's people and photos."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from evlive.drivers.demo.body_moves import MOVES
from evlive.models.actions.labelling import IDLE, OTHER

from .crossing import ARM_ACTIONS, blended, donor_labels, grafted
from .skeletons import LABELS, Take, load_takes
from .staging import Look, Photos, Shot, backdrop, distraction, empty, stage
from .variations import held, travelling, varied, written

# `other` is the widest class, and the movements of one arm are the easiest to mistake.
_TRAINING_WEIGHTS = np.array(
    [3.0 if label == OTHER else 1.5 if label in ARM_ACTIONS else 1.0 for label in LABELS]
)
_LOOKS: tuple[Look, ...] = ("distinct",) * 7 + ("any",) * 2 + ("silhouette",)


class Studio:
    def __init__(self, data: Path, split: str) -> None:
        self.takes = load_takes(data, split)
        self.places, self._things, self._faces = (
            Photos(data, split, of) for of in ("places", "things", "faces")
        )
        self._kinds: dict[str, dict[str, list[Take]]] = {label: defaultdict(list) for label in LABELS}
        for take in self.takes:
            self._kinds[take.label][take.kind].append(take)

    def training_shot(self, rng: np.random.Generator, width: int, height: int) -> Shot:
        label = LABELS[rng.choice(len(LABELS), p=_TRAINING_WEIGHTS / _TRAINING_WEIGHTS.sum())]
        behind = backdrop(self.places, rng, width, height)
        if label == IDLE and rng.random() < 0.6:
            return empty(behind, 3.0)
        if label == OTHER and rng.random() < 0.28:
            return distraction(behind, self._things, self._faces, rng)
        take = self._training_take(label, rng)
        after = None
        if label != IDLE and rng.random() < 0.15:
            after = self._training_take(LABELS[rng.integers(1, len(LABELS))], rng)
        chance = 0.65 if take.kind.startswith("written") else 0.3
        return stage(travelling(take, rng, chance), behind, rng, _LOOKS[rng.integers(len(_LOOKS))], after)

    def still_shot(self, rng: np.random.Generator, width: int, height: int) -> Shot:
        return stage(self._training_take(IDLE, rng), backdrop(self.places, rng, width, height), rng)

    def _training_take(self, label: str, rng: np.random.Generator) -> Take:
        if label == IDLE:
            return held(self.takes[rng.integers(len(self.takes))], rng)
        if label in MOVES and rng.random() < 0.2:
            take = written(label, rng)
        else:
            take = self._recorded_take(label, rng)
            if rng.random() < 0.5:
                alike = self._kinds[label][take.kind]
                partner = (
                    self._recorded_take(label, rng) if label != OTHER else alike[rng.integers(len(alike))]
                )
                take = blended(take, partner, rng.uniform(-0.3, 0.5))
        if (donors := donor_labels(label)) and rng.random() < 0.5:
            take = grafted(take, self._recorded_take(donors[rng.integers(len(donors))], rng))
        return varied(take, rng)

    def _recorded_take(self, label: str, rng: np.random.Generator) -> Take:
        """Each of the data sets' finer classes is as likely as another."""
        kinds = list(self._kinds[label].values())
        takes = kinds[rng.integers(len(kinds))]
        return takes[rng.integers(len(takes))]

    def exam_takes(self, per_class: int) -> list[Take]:
        """Up to so many different takes of each class, always the same ones. Idle people hold a pose."""
        rng = np.random.default_rng(0)
        shuffled = [self.takes[index] for index in rng.permutation(len(self.takes))]
        chosen = [held(take, rng) for take in shuffled[:per_class]]
        for label in LABELS[1:]:
            chosen += [take for take in shuffled if take.label == label][:per_class]
        return chosen

    def exam_shot(
        self, take: Take, rng: np.random.Generator, size: tuple[int, int], look: Look = "distinct"
    ) -> Shot:
        """The take as it was performed, but for some travel."""
        return stage(travelling(take, rng, 0.3), backdrop(self.places, rng, *size), rng, look)
