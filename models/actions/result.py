"""An action, as a result gives it."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Action:
    """What is being done, and how sure the model is of it."""

    label: str
    score: float
    t_us: int
    """The end of the span that the label describes."""
