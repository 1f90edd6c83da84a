"""How sure the model has been of one thing."""

import math

from .parameters import TrackerParameters


class Confidence:
    """A thing's smoothed score, and whether it has been high for long enough to be trusted."""

    def __init__(self, score: float) -> None:
        self.score = score
        """The recent scores' mean."""
        self.proven = False
        """New events have shown it better than they show lookalikes, so it is believed when it fades."""
        self._proof_s = 0.0

    def follow(self, score: float, dt_s: float, parameters: TrackerParameters) -> None:
        """Take a score that rests on no new events, and so proves nothing."""
        self.score += (score - self.score) * -math.expm1(-dt_s / parameters.score_memory_s)

    def weigh(self, score: float, dt_s: float, parameters: TrackerParameters) -> None:
        """Take the score of `dt_s` of new events."""
        self.follow(score, dt_s, parameters)
        if not self.proven:
            lookalike = _log_odds(parameters.sure_score) + parameters.lookalike_log_odds
            self._proof_s = max(0.0, self._proof_s + (_log_odds(score) - lookalike) * dt_s)
            self.proven = self._proof_s >= parameters.proof_s


def _log_odds(score: float) -> float:
    return math.log((score + 1e-4) / (1 - score + 1e-4))
