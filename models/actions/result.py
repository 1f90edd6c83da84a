"""An action, as a result gives it."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Action:
    """What is being done, and how sure the model is of it."""

    label: str
    score: float
    t_us: int
    """The end of the span that the label describes."""


@dataclass(frozen=True, slots=True)
class PersonAction(Action):
    """What one person is doing."""

    partner_id: int | None
    """The person whom it is done with, or aimed at."""
