"""Keeps a steady label for each person, and works out the scene's from theirs."""

from collections.abc import Collection, Sequence

import numpy as np

from evlive.drivers.packets import Floats

from ..people import Person
from .labelling import IDLE, OTHER, SteadyLabel
from .recognizer import ActionContract, Decision
from .result import Action, PersonAction


def body_of(person: Person) -> Floats:
    """The joints, then the box's top left and bottom right."""
    left, top, width, height = person.box
    return np.array([*(joint[:2] for joint in person.joints), (left, top), (left + width, top + height)])


class Cast:
    """Whoever was in the last decision. Somebody who is missing from one is forgotten."""

    def __init__(self, contract: ActionContract) -> None:
        self.t_us = 0
        """The end of the last decision's span."""
        self._contract = contract
        self._labels: dict[int, SteadyLabel] = {}
        self._partners: dict[int, int | None] = {}
        self._rest = SteadyLabel(contract.labels)
        self._stirring = SteadyLabel((IDLE, OTHER))

    def update(self, decision: Decision, min_score: float) -> None:
        """Take a decision. A label needs `min_score` to take over."""
        labels, self.t_us = self._contract.labels, decision.t_us
        self._labels = {person: self._labels.get(person) or SteadyLabel(labels) for person in decision.people}
        self._partners = {person: opinion.partner_id for person, opinion in decision.people.items()}
        for person, opinion in decision.people.items():
            self._labels[person].update(opinion.probabilities, decision.t_us, min_score)
        self._rest.update(decision.rest, decision.t_us, min_score)
        # Doubt that is spread over all labels is no sign of movement.
        idle = np.equal(labels, IDLE)
        rivals = np.array([decision.rest[idle].sum(), decision.rest[~idle].max()])
        self._stirring.update(rivals / rivals.sum(), decision.t_us, min_score)

    def of_person(self, person: int, present: Collection[int]) -> PersonAction | None:
        """A person's action. Only one of those `present` can be their partner."""
        if person not in self._labels or not (action := self._labels[person].action):
            return None
        partner = self._partners[person]
        shared = partner in present and action.label in (*self._contract.paired, *self._contract.aimed)
        return PersonAction(action.label, action.score, action.t_us, partner if shared else None)

    def of_scene(self, people: Sequence[Person]) -> Action | None:
        """That of the largest person who does something with a name. Or else `other`, or else `idle`."""
        by_size = sorted(people, key=lambda person: -person.box[2] * person.box[3])
        actions = [
            action for action in (*(person.action for person in by_size), self._stirring.action) if action
        ]
        best = min(actions, key=lambda action: {OTHER: 1, IDLE: 2}.get(action.label, 0), default=None)
        if best is None or (best.label == IDLE and not all(person.action for person in people)):
            return None
        return Action(best.label, best.score, best.t_us)

    def of_whatever_moves(self) -> Action | None:
        """The scene's action, where people are not looked for."""
        return self._rest.action
